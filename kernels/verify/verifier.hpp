#pragma once

#include <functional>
#include <memory>
#include <span>

#include "kernels/verify/tolerance.hpp"
#include "kernels/verify/workspace.hpp"

namespace tiletune {

// A kernel bound to a verifier's operands.
struct Candidate {
  size_t scratch_bytes = 0;
  std::function<void(int copy, const Scratch& scratch, Stream stream)> launch;
  std::vector<std::span<const std::byte>> memory;  // The operands' memory, including all copies.
  // Each refills all copies of a buffer that launches update in place, with one call on the workspace's
  // stream.
  std::vector<std::function<void()>> restores;
};

// One problem's seeded inputs and reference on a device, against which candidates are checked.
class Verifier {
 public:
  Verifier(const Verifier&) = delete;
  Verifier& operator=(const Verifier&) = delete;
  virtual ~Verifier() = default;

  // Compiles and loads what the config needs. The result must not outlive the verifier.
  virtual Candidate bind(std::string_view perfconfig) const = 0;

  // Poisons the output and scratch memory, launches on the first copy of the operands, and checks the result.
  Verdict check(const Candidate& candidate, int launches = 1);

  // How many copies of the operands there are. Consecutive launches use different ones, so caches are cold.
  int copies() const { return copies_; }

 protected:
  Verifier(Workspace& workspace, int copies) : workspace_(workspace), copies_(copies) {}

  Workspace& workspace() const { return workspace_; }

  virtual void make_inputs_and_reference() = 0;
  virtual void poison_outputs() = 0;
  // Also overwrites the results with poison, so that stray_write can find any other write.
  virtual Verdict compare_outputs() = 0;
  virtual std::optional<std::string> stray_write() const = 0;

 private:
  Workspace& workspace_;
  int copies_;
};

}  // namespace tiletune
