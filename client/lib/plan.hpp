#pragma once

#include <tiletune/tiletune.h>

#include "client/lib/launcher_cache.hpp"
#include "client/lib/lookup.hpp"
#include "client/lib/shared_device.hpp"
#include "client/lib/stand_in.hpp"
#include "kernels/space/automatic.hpp"
#include "kernels/space/perfconfig.hpp"

// A problem with its strides and device, and the config to use when its pointers are aligned.
struct tiletune_plan {
  tiletune_plan(const char* device_id, const tiletune::Problem& problem);
  tiletune_plan(const tiletune_plan&) = delete;
  tiletune_plan& operator=(const tiletune_plan&) = delete;
  virtual ~tiletune_plan() = default;

  // Each throws if the plan is for the other operation.
  virtual void launch(const tiletune_gemm_args& args) const;
  virtual void launch(const tiletune_attention_args& args) const;

  // See tiletune_plan_wait.
  virtual void wait() const = 0;

  tiletune::SharedDevice& device;
  std::string problem_text;
  tiletune::Choice choice;
  mutable tiletune::StandIn stand_in;
};

namespace tiletune {

inline constexpr std::string_view kGivenMatch = "given";

// Rows of a gemm, or queries and keys, that fill any GPU.
inline constexpr int64_t kLargeLength = 2048;

std::unique_ptr<tiletune_plan> make_plan(const tiletune_gemm_desc& desc);
std::unique_ptr<tiletune_plan> make_plan(const tiletune_attention_desc& desc);

// The device for a problem that the built-in kernels take.
SharedDevice& device_for(const char* id, const Problem& problem);

// What the plans of every operation do with their launchers.
template <class ProblemType, class Layout, class Operands>
class PlanOf : public tiletune_plan {
 public:
  void wait() const final {
    stand_in.retire();
    own_launcher(aligned_);
  }

 protected:
  PlanOf(const char* device_id, const ProblemType& problem)
      : tiletune_plan(device_id, problem), problem_(problem) {}

  // Makes the plan ready to launch. For `large_problem`, see StandIn::Request.
  void start(const Layout& aligned, const char* given_perfconfig, const ProblemType& large_problem) {
    aligned_ = aligned;
    choice = given_perfconfig != nullptr ? given(given_perfconfig) : best_for(aligned_);
    if (given_perfconfig != nullptr || !choose_stand_in(large_problem)) own_launcher(aligned_);
  }

  void run(const Layout& layout, const Operands& operands, Stream stream) const {
    const bool stands_in = stand_in_launcher_ != nullptr && layout == aligned_ && stand_in.serves(stream);
    device.launch(stands_in ? *stand_in_launcher_ : own_launcher(layout), operands, stream);
  }

  const ProblemType& problem() const { return problem_; }
  const Layout& aligned() const { return aligned_; }

 private:
  Choice given(const char* perfconfig) const {
    const std::string text = canonical_perfconfig(perfconfig, {.op = problem_.op()});
    return {settled_perfconfig(device.device().info().target, problem_, text), std::string(kGivenMatch)};
  }

  Choice best_for(const Layout& layout) const { return look_up(device.device().info(), problem_, layout); }

  bool choose_stand_in(const ProblemType& large_problem) {
    Device& gpu = device.device();
    const auto sources = [&](const std::string& perfconfig) {
      return kernel_sources(gpu.info().target, problem_, perfconfig, aligned_);
    };
    const auto prepare_stand_in = [&](const std::string& perfconfig) {
      const CurrentDevice current(gpu);
      const RelaxedCapture relaxed(gpu);
      stand_in_launcher_ = prepare(gpu, problem_, perfconfig, aligned_);
      return stand_in_launcher_->scratch_bytes();
    };
    return stand_in.choose({problem_, choice.perfconfig, large_problem, sources, prepare_stand_in});
  }

  const Launcher<Operands>& own_launcher(const Layout& layout) const {
    return launchers_.get(device.device(), layout, [&] {
      const bool keeps = choice.match == kGivenMatch || takes_layout(problem_, choice.perfconfig, layout);
      return prepare(device.device(), problem_, keeps ? choice.perfconfig : best_for(layout).perfconfig,
                     layout);
    });
  }

  ProblemType problem_;
  Layout aligned_;
  std::unique_ptr<Launcher<Operands>> stand_in_launcher_;
  mutable LauncherCache<Layout, Operands> launchers_;
};

}  // namespace tiletune
