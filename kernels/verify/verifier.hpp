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
  std::vector<std::span<const std::byte>> memory;  // Of the operands, with all their copies.
};

// One problem's seeded inputs and reference on a device, against which candidates are checked.
class Verifier {
 public:
  Verifier(const Verifier&) = delete;
  Verifier& operator=(const Verifier&) = delete;
  virtual ~Verifier() = default;

  // Compiles and loads what the config needs. The result must not outlive the verifier.
  virtual Candidate bind(std::string_view perfconfig) const = 0;

  // Launches on the first copy of the operands, with output and scratch memory poisoned, and judges it.
  Verdict check(const Candidate& candidate, int launches = 1);

  // Of the inputs and output, so that launches in a row each find the caches cold.
  int copies() const { return copies_; }

 protected:
  Verifier(Workspace& workspace, int copies) : workspace_(workspace), copies_(copies) {}

  Workspace& workspace() const { return workspace_; }

  virtual void make_inputs_and_reference() = 0;
  virtual void poison_outputs() = 0;
  // Leaves poison where the results were.
  virtual Verdict compare_outputs() = 0;
  virtual std::optional<std::string> stray_write() const = 0;

 private:
  Workspace& workspace_;
  int copies_;
};

}  // namespace tiletune
