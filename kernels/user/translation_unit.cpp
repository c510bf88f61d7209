#include "kernels/user/translation_unit.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "kernels/user/identifiers.hpp"

namespace tiletune::user {
namespace {

using Constants = std::map<std::string_view, std::string_view>;

Constants constants_of(const Instance& instance, const Config& config) {
  const Description& description = instance.description();
  Constants constants;
  if (instance.type() != nullptr) constants[kTypeName] = instance.type()->in_source;
  for (size_t index = 0; index < description.labels.size(); ++index)
    constants[description.labels[index].name] = instance.labels()[index]->text;
  for (size_t index = 0; index < config.size(); ++index)
    constants[description.parameters[index].name] = config[index]->text;
  return constants;
}

bool is_template_argument(const Entry& entry, std::string_view name) {
  return std::ranges::count(identifiers_in(template_arguments(entry.kernel)), name) > 0;
}

std::string with_constants(std::string_view kernel, const Constants& constants) {
  std::string text;
  size_t copied = 0;
  for (const std::string_view name : identifiers_in(template_arguments(kernel))) {
    if (!constants.contains(name)) continue;
    const size_t start = name.data() - kernel.data();
    text.append(kernel.substr(copied, start - copied)).append(constants.at(name));
    copied = start + name.size();
  }
  return text.append(kernel.substr(copied));
}

// See tiletune_signature in the prelude. `#line` makes the compiler blame the description's fields.
std::string signature_checks(const Instance& instance, const Entry& entry, const std::string& kernel) {
  const std::vector<Argument>& arguments = instance.description().arguments;
  std::string text = fmt::format(
      "#line 1 \"the description's {0}kernel\"\n"
      "using TiletuneKernel = decltype(tiletune_signature::parameters_of(&{1}));\n"
      "#line 1 \"the description's arguments\"\n"
      "static_assert(TiletuneKernel::kCount == {2}, \"arguments: {1} does not take {2}\");\n",
      entry.field, kernel, arguments.size());
  for (size_t index = 0; index < arguments.size(); ++index) {
    const Argument& argument = arguments[index];
    const ElementType& type = instance.type_of(argument);
    const bool is_scalar = argument.role == Role::scalar;
    const int kind = type.is_float() && type.format.bytes >= 4 ? -type.format.bytes : type.format.bytes;
    text += fmt::format(
        "static_assert(TiletuneKernel::kCount != {0} || TiletuneKernel::kKinds[{1}] == {2}, "
        "\"arguments[{1}]: {3} takes no {4} for {5}\");\n",
        arguments.size(), index, is_scalar ? kind : 0, kernel, is_scalar ? type.name : "pointer",
        argument.name);
  }
  return text;
}

}  // namespace

KernelSource translation_unit(const Instance& instance, const Entry& entry, const Config& config) {
  const Description& description = instance.description();
  const Constants constants = constants_of(instance, config);
  const std::string kernel = with_constants(entry.kernel, constants);
  const std::string_view type = instance.type() != nullptr ? instance.type()->name : "";
  const std::string headers =
      fmt::format("#define TILETUNE_F16 {:d}\n#define TILETUNE_BF16 {:d}\n#define TILETUNE_CMATH {:d}\n",
                  description.source.includes_f16 || type == "f16",
                  description.source.includes_bf16 || type == "bf16", description.source.includes_cmath);
  const std::string_view name = entry.kernel;
  KernelSource source = compose_source(std::string(identifiers_in(name.substr(0, name.find('<'))).back()),
                                       headers, {kPreludeFile});
  source.user_kernel = kernel;

  std::string undefines;
  for (const auto& [constant, value] : constants) {
    // A macro would replace the name in the template's own declaration.
    if (is_template_argument(description.tuned, constant) ||
        is_template_argument(instance.reference_entry(), constant))
      continue;
    if (constant == kTypeName) {
      source.text += fmt::format("using {} = {};\n", constant, value);
    } else {
      source.text += fmt::format("#define {} {}\n", constant, value);
      undefines += fmt::format("#undef {}\n", constant);
    }
  }
  source.text += description.source.text + undefines + signature_checks(instance, entry, kernel);
  return source;
}

void require_device_library(const Compiler& compiler) {
  if (compiler.has_device_library()) return;
  throw InputError(fmt::format(
      "--kernel needs a hiprtc that knows this GPU, as {} has no HIP device library here; set ROCM_PATH, "
      "and leave TILETUNE_CLANG unset",
      compiler.version()));
}

}  // namespace tiletune::user
