#include "kernels/user/instance.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "schemas/ops/named.hpp"

namespace tiletune::user {
namespace {

using Extents = std::array<int64_t, 3>;

Extents extents_of(const std::vector<Expression>& expressions, const Variables& variables) {
  Extents extents{1, 1, 1};
  for (size_t axis = 0; axis < expressions.size(); ++axis)
    extents.at(axis) = expressions[axis].whole_number(variables, 1);
  return extents;
}

int64_t shared_bytes_of(const Entry& entry, const Variables& variables) {
  return entry.shared_bytes ? entry.shared_bytes->whole_number(variables, 0) : 0;
}

double element_value(const Expression& expression, const Variables& variables, const ElementType& type) {
  const double value = type.is_float() ? expression.number(variables)
                                       : static_cast<double>(expression.whole_number(variables, INT64_MIN));
  if (!type.holds(value)) expression.refuse(variables, value, fmt::format("in the range of {}", type.name));
  return value;
}

std::string value_list(const Choice& choice) {
  std::vector<std::string_view> texts;
  texts.reserve(choice.values.size());
  for (const Value& value : choice.values) texts.push_back(value.text);
  return joined_with_or(texts);
}

}  // namespace

Instance::Instance(const Description& description, const Problem& problem, Target target)
    : description_(description), target_(std::move(target)) {
  variables_ = {{kWarpSizeName, target_.wave_size}, {kCusName, target_.cus}};
  read_flags(problem);
  for (const Argument& argument : description.arguments) {
    if (argument.role != Role::scalar) buffers_.push_back(plan_buffer(argument));
  }
}

void Instance::read_flags(const Problem& problem) {
  const auto refusal = [&](const std::string& why) { return InputError(description_.file + " " + why); };
  NamedFlags flags = problem.as<NamedProblem>().flags();

  const auto take = [&](const std::string& name) {
    const auto flag = flags.extract(name);
    if (!flag) throw refusal(fmt::format("needs the problem's -{}", name));
    return flag.mapped();
  };
  const auto choose = [&](const Choice& choice) {
    const std::string text = take(choice.name);
    const Value* value = choice.find(text);
    if (value == nullptr)
      throw refusal(fmt::format("takes -{} {}, not {}", choice.name, value_list(choice), excerpt(text)));
    return value;
  };
  if (description_.types) {
    const Value* type = choose(*description_.types);
    type_ = find_element_type(type->text);
    variables_[kTypeName] = type->number;
  }
  for (const Choice& label : description_.labels)
    variables_[label.name] = labels_.emplace_back(choose(label))->number;
  for (const std::string& name : description_.sizes) {
    const std::string text = take(name);
    const std::optional<int64_t> size = to_integer(text);
    if (!size) throw refusal(fmt::format("takes a whole number for -{}, not {}", name, excerpt(text)));
    if (std::abs(static_cast<double>(*size)) >= kExactIntegers)
      throw refusal(fmt::format("takes a whole number below 2^53 for -{}, not {}", name, excerpt(text)));
    variables_[name] = static_cast<double>(*size);
  }
  if (!flags.empty()) throw refusal(fmt::format("has no size or label -{}", flags.begin()->first));
}

const ElementType& Instance::type_of(const Argument& argument) const {
  return argument.type != nullptr ? *argument.type : *type_;
}

BufferPlan Instance::plan_buffer(const Argument& argument) const {
  BufferPlan plan{&argument, &type_of(argument)};
  for (const Expression& expression : argument.shape) {
    const int64_t extent = plan.shape.emplace_back(expression.whole_number(variables_, 1));
    if (static_cast<double>(plan.count) * static_cast<double>(extent) >= kExactIntegers)
      expression.refuse(variables_, static_cast<double>(extent),
                        "small enough for a buffer of under 2^53 elements");
    plan.count *= extent;
  }
  plan.pattern = pattern_of(argument, plan.count);
  if (argument.is_compared() && (argument.tolerance || plan.type->is_float())) {
    const Tolerance& tolerance = argument.tolerance ? *argument.tolerance : description_.tolerance;
    plan.relative = figure(tolerance.relative).value_or(0);
    plan.absolute = figure(tolerance.absolute).value_or(0);
  }
  return plan;
}

elements::Pattern Instance::pattern_of(const Argument& argument, int64_t count) const {
  const Fill& fill = argument.fill;
  const ElementType& type = type_of(argument);
  const double low = fill.low ? element_value(*fill.low, variables_, type) : -1;
  const double high = fill.high ? element_value(*fill.high, variables_, type) : (fill.low ? low : 1);
  if (high < low) fill.high->refuse(variables_, high, fmt::format("at least {}", low));
  elements::Pattern pattern{.seed = verify::random_bits(0, &argument - description_.arguments.data())};
  if (type.is_float()) {
    pattern.low = low;
    pattern.span = static_cast<float>(high - low);
    if (!std::isfinite(pattern.span)) fill.high->refuse(variables_, high, "nearer to the range's other end");
    return pattern;
  }
  pattern.first = static_cast<int64_t>(low);
  pattern.choices = static_cast<int64_t>(high) - pattern.first + 1;
  if (fill.step) {
    pattern.step = fill.step->whole_number(variables_, INT64_MIN);
    const auto step = static_cast<double>(pattern.step);
    if (!type.holds(low + step * static_cast<double>(count - 1)))
      fill.step->refuse(variables_, step,
                        fmt::format("small enough for {} elements of {}", count, type.name));
  }
  return pattern;
}

std::optional<double> Instance::figure(const std::optional<Expression>& expression) const {
  if (!expression) return std::nullopt;
  const double value = expression->number(variables_);
  if (value < 0) expression->refuse(variables_, value, "at least 0");
  return value;
}

double Instance::buffer_bytes() const {
  double sum = 0;
  for (const BufferPlan& buffer : buffers_) sum += static_cast<double>(buffer.bytes());
  return sum;
}

Config Instance::config_at(const std::vector<size_t>& indices) const {
  Config config;
  for (const Choice& parameter : description_.parameters)
    config.push_back(&parameter.values[indices[config.size()]]);
  return config;
}

Variables Instance::variables_with(const Config& config) const {
  Variables variables = variables_;
  for (size_t index = 0; index < config.size(); ++index)
    variables[description_.parameters[index].name] = config[index]->number;
  return variables;
}

std::string Instance::to_string(const Config& config) const {
  std::string text;
  for (size_t index = 0; index < config.size(); ++index)
    text += fmt::format("{}{}={}", index == 0 ? "" : ",", description_.parameters[index].name,
                        config[index]->text);
  return text;
}

Config Instance::parse_config(std::string_view text) const {
  const std::vector<Choice>& parameters = description_.parameters;
  Config config(parameters.size());
  for (const std::string_view item : split(text, ',')) {
    const std::vector<std::string_view> sides = split(item, '=');
    const auto parameter = std::ranges::find(parameters, sides.front(), &Choice::name);
    if (sides.size() != 2 || parameter == parameters.end())
      throw InputError(fmt::format("{} sets no parameter of {}", excerpt(item), description_.file));
    const Value*& value = config[parameter - parameters.begin()];
    if (value != nullptr) throw InputError(fmt::format("the config sets {} twice", parameter->name));
    value = parameter->find(sides[1]);
    if (value == nullptr)
      throw InputError(
          fmt::format("{} is {}, not {}", parameter->name, value_list(*parameter), excerpt(sides[1])));
  }
  if (const auto unset = std::ranges::find(config, nullptr); unset != config.end())
    throw InputError(fmt::format("the config does not set {}", parameters[unset - config.begin()].name));
  return config;
}

std::optional<std::string> Instance::why_beyond_device(const Entry& entry, const Variables& variables) const {
  constexpr int kMostThreads = 1024;
  const bool is_nvidia = target_.vendor == Vendor::nvidia;
  const Extents block = extents_of(entry.block, variables);
  const Extents grid = extents_of(entry.grid, variables);
  const int64_t shared_bytes = shared_bytes_of(entry, variables);
  const auto too_large = [&](const char* field, const Extents& extents) {
    return fmt::format("{}{} is {}, which is too large for {}", entry.field, field, fmt::join(extents, " x "),
                       target_.arch);
  };
  if (std::ranges::max(block) > kMostThreads || block[0] * block[1] * block[2] > kMostThreads ||
      (is_nvidia && block[2] > 64))
    return too_large("block", block);
  for (size_t axis = 0; axis < grid.size(); ++axis) {
    // HIP counts each axis's threads in 32 bits.
    const int64_t most = is_nvidia ? (axis == 0 ? INT32_MAX : UINT16_MAX) : UINT32_MAX / block.at(axis);
    if (grid.at(axis) > most) return too_large("grid", grid);
  }
  if (shared_bytes <= target_.shared_bytes) return std::nullopt;
  return fmt::format("{}shared_bytes is {}, and {} has {}", entry.field, shared_bytes, target_.arch,
                     target_.shared_bytes);
}

std::optional<std::string> Instance::why_inapplicable(const Config& config) const {
  const Variables variables = variables_with(config);
  for (const Expression& constraint : description_.constraints) {
    if (constraint.number(variables) == 0) return "it breaks the constraint " + constraint.text();
  }
  return why_beyond_device(description_.tuned, variables);
}

const Entry& Instance::reference_entry() const {
  return description_.reference_kernel ? *description_.reference_kernel : description_.tuned;
}

Config Instance::reference_config() const { return config_at(description_.reference_values); }

std::optional<std::string> Instance::why_no_reference() const {
  const Config config = reference_config();
  const std::optional<std::string> why = description_.reference_kernel
                                             ? why_beyond_device(reference_entry(), variables_with(config))
                                             : why_inapplicable(config);
  if (why) return "the reference cannot run this problem: " + *why;
  launch_plan(reference_entry(), config);  // For its errors.
  return std::nullopt;
}

std::vector<std::string> Instance::space(size_t most) const {
  std::vector<std::string> configs;
  if (why_no_reference()) return configs;
  const std::vector<Choice>& parameters = description_.parameters;
  std::vector<size_t> indices(parameters.size());
  for (size_t turning = indices.size(); turning > 0 && configs.size() < most;) {
    if (const Config config = config_at(indices); !why_inapplicable(config)) {
      launch_plan(description_.tuned, config);  // For its errors, which are not one config's.
      configs.push_back(to_string(config));
    }
    // The next combination, as on an odometer.
    for (turning = indices.size();
         turning > 0 && ++indices[turning - 1] == parameters[turning - 1].values.size(); --turning)
      indices[turning - 1] = 0;
  }
  return configs;
}

std::string Instance::why_no_config() const {
  if (auto why = why_no_reference()) return std::move(*why);
  const Config first = config_at(std::vector<size_t>(description_.parameters.size()));
  return fmt::format("no config applies; of {}, {}", to_string(first), why_inapplicable(first).value_or(""));
}

LaunchPlan Instance::launch_plan(const Entry& entry, const Config& config) const {
  const Variables variables = variables_with(config);
  const Extents grid = extents_of(entry.grid, variables);
  const Extents block = extents_of(entry.block, variables);
  const auto narrow = [](int64_t value) { return static_cast<unsigned>(value); };
  LaunchPlan plan{{.grid_x = narrow(grid[0]),
                   .grid_y = narrow(grid[1]),
                   .grid_z = narrow(grid[2]),
                   .threads = narrow(block[0]),
                   .shared_bytes = narrow(shared_bytes_of(entry, variables)),
                   .threads_y = narrow(block[1]),
                   .threads_z = narrow(block[2])}};
  for (const Argument& argument : description_.arguments) {
    const ElementType& type = type_of(argument);
    plan.scalars.push_back(argument.value ? type.encode(element_value(*argument.value, variables, type)) : 0);
  }
  return plan;
}

void check_without_device(const Description& description, const Problem& problem) {
  // Any GPU would give the same errors, and its limits only leave configs out.
  if (description.depends_on_device) return;
  const Instance instance(description, problem, {.vendor = Vendor::amd, .shared_bytes = INT32_MAX});
  instance.flops();
  instance.bytes();
  constexpr size_t kConfigsTried = 256;
  instance.space(kConfigsTried);
}

}  // namespace tiletune::user
