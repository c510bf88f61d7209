#include <algorithm>
#include <cstdio>
#include <cstring>
#include <stdexcept>

#include "base/error.hpp"
#include "client/lib/arguments.hpp"
#include "client/lib/attention_growth.hpp"
#include "client/lib/best.hpp"
#include "client/lib/first_release.hpp"
#include "client/lib/fork_gate.hpp"
#include "client/lib/plan.hpp"
#include "client/lib/sized_struct.hpp"

namespace {

// A fixed buffer, so that recording an error never allocates.
thread_local char last_error[2048];

tiletune_status fail(tiletune_status status, const std::exception& error) {
  std::snprintf(last_error, sizeof(last_error), "%s", error.what());
  return status;
}

template <class Work>
tiletune_status status_of(const Work& work) {
  const tiletune::ForkGate gate;
  try {
    if (!tiletune::was_forked_cleanly())
      throw std::runtime_error(
          "this process was forked in the middle of a call to libtiletune; fork it again");
    work();
    return TILETUNE_OK;
  } catch (const tiletune::InputError& error) {
    return fail(TILETUNE_INVALID_ARGUMENT, error);
  } catch (const tiletune::NoAnswer& error) {
    return fail(TILETUNE_NOT_FOUND, error);
  } catch (const tiletune::OutOfMemory& error) {
    return fail(TILETUNE_OUT_OF_MEMORY, error);
  } catch (const std::bad_alloc& error) {
    return fail(TILETUNE_OUT_OF_MEMORY, error);
  } catch (const std::exception& error) {
    return fail(TILETUNE_FAILED, error);
  }
}

template <class Struct>
Struct read_struct(const Struct* given, std::string_view name) {
  return tiletune::read_sized(given, tiletune::kFirstSize<Struct>, name);
}

template <class Desc>
tiletune_status make(const Desc* desc, tiletune_plan** plan) {
  return status_of([=] {
    if (plan == nullptr) tiletune::refuse("the place for the plan", "is null");
    *plan = nullptr;
    *plan = tiletune::make_plan(read_struct(desc, "desc")).release();
  });
}

const tiletune_plan& checked_plan(const tiletune_plan* plan) {
  if (plan == nullptr) tiletune::refuse("the plan", "is null");
  plan->device.check_process();
  return *plan;
}

template <class Args>
tiletune_status launch(const tiletune_plan* plan, const Args* args) {
  return status_of([=] { checked_plan(plan).launch(read_struct(args, "args")); });
}

}  // namespace

const char* tiletune_version() { return TILETUNE_VERSION; }

const char* tiletune_last_error() { return last_error; }

tiletune_status tiletune_best(const tiletune_query* query, const tiletune_answer** answer) {
  return status_of([=] {
    if (answer == nullptr) tiletune::refuse("the place for the answer", "is null");
    *answer = nullptr;
    *answer = &tiletune::best_answer(read_struct(query, "query"));
  });
}

size_t tiletune_answer_size() { return sizeof(tiletune_answer); }

tiletune_status tiletune_plan_gemm(const tiletune_gemm_desc* desc, tiletune_plan** plan) {
  return make(desc, plan);
}

tiletune_status tiletune_plan_attention(const tiletune_attention_desc* desc, tiletune_plan** plan) {
  return make(desc, plan);
}

tiletune_status tiletune_round_attention(tiletune_attention_desc* desc) {
  return status_of([=] {
    const tiletune_attention_desc own = read_struct(desc, "desc");
    const tiletune::SharedDevice& shared =
        tiletune::device_for(own.device, tiletune::DescribedAttention(own).problem);
    const tiletune_attention_desc rounded = tiletune::rounded_desc(shared.device().info(), own);
    // The caller's struct keeps its size, and may be shorter than ours.
    const size_t size = desc->size;
    std::memcpy(desc, &rounded, std::min(size, sizeof(rounded)));
    desc->size = size;
  });
}

void tiletune_background_compile(int enabled) { tiletune::set_background_compile(enabled != 0); }

tiletune_status tiletune_plan_wait(const tiletune_plan* plan) {
  return status_of([=] { checked_plan(plan).wait(); });
}

tiletune_status tiletune_gemm(const tiletune_plan* plan, const tiletune_gemm_args* args) {
  return launch(plan, args);
}

tiletune_status tiletune_attention(const tiletune_plan* plan, const tiletune_attention_args* args) {
  return launch(plan, args);
}

const char* tiletune_plan_info(const tiletune_plan* plan, const char* name) {
  if (plan == nullptr || name == nullptr) return nullptr;
  const std::string_view wanted = name;
  if (wanted == "problem") return plan->problem_text.c_str();
  if (wanted == "perfconfig") return plan->choice.perfconfig.c_str();
  if (wanted == "match") return plan->choice.match.c_str();
  if (wanted == "stand_in") return plan->stand_in.perfconfig();
  if (wanted == "stale") return plan->choice.stale ? "true" : "false";
  return wanted == "warning" ? plan->choice.warning.c_str() : nullptr;
}

void tiletune_plan_destroy(tiletune_plan* plan) {
  const tiletune::ForkGate gate;
  delete plan;
}
