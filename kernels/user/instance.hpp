#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/runtime/device.hpp"
#include "kernels/user/description.hpp"

namespace tiletune::user {

// A buffer argument's sizes and contents, for one problem.
struct BufferPlan {
  const Argument* argument;
  const ElementType* type;
  std::vector<int64_t> shape;
  int64_t count = 1;
  elements::Pattern pattern{};
  double relative = 0;
  double absolute = 0;

  int64_t bytes() const { return count * type->format.bytes; }
};

struct LaunchPlan {
  LaunchShape shape;
  std::vector<elements::Code> scalars;  // One for each argument. A buffer's is 0.
};

// A description applied to one problem and device. The description must outlive it. Every function throws
// InputError for a mistake in the description that shows only with these sizes.
class Instance {
 public:
  // Also throws if the problem's flags are not the description's.
  Instance(const Description& description, const Problem& problem, Target target);

  const Description& description() const { return description_; }
  const std::vector<BufferPlan>& buffers() const { return buffers_; }
  double buffer_bytes() const;
  // As the description gives them.
  std::optional<double> flops() const { return figure(description_.flops); }
  std::optional<double> bytes() const { return figure(description_.bytes); }
  const ElementType& type_of(const Argument& argument) const;
  // Null if the description has no types.
  const ElementType* type() const { return type_; }
  // The value of each label, in their order.
  const std::vector<const Value*>& labels() const { return labels_; }

  // The first `most` configs that apply. The default is first, if it applies.
  std::vector<std::string> space(size_t most = SIZE_MAX) const;
  // Why the problem has no config at all, if `space` is empty.
  std::string why_no_config() const;
  std::optional<std::string> why_inapplicable(const Config& config) const;
  Config parse_config(std::string_view text) const;
  std::string to_string(const Config& config) const;

  const Entry& reference_entry() const;
  Config reference_config() const;
  LaunchPlan launch_plan(const Entry& entry, const Config& config) const;

 private:
  void read_flags(const Problem& problem);
  BufferPlan plan_buffer(const Argument& argument) const;
  elements::Pattern pattern_of(const Argument& argument, int64_t count) const;
  std::optional<double> figure(const std::optional<Expression>& expression) const;
  Config config_at(const std::vector<size_t>& indices) const;
  Variables variables_with(const Config& config) const;
  std::optional<std::string> why_beyond_device(const Entry& entry, const Variables& variables) const;
  std::optional<std::string> why_no_reference() const;

  const Description& description_;
  Target target_;
  const ElementType* type_ = nullptr;
  std::vector<const Value*> labels_;
  Variables variables_;
  std::vector<BufferPlan> buffers_;
};

// Throws what an Instance would on any device, for its first configs.
void check_without_device(const Description& description, const Problem& problem);

}  // namespace tiletune::user
