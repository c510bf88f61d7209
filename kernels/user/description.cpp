#include "kernels/user/description.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernels/runtime/kernel_source.hpp"
#include "kernels/user/field.hpp"
#include "kernels/user/identifiers.hpp"
#include "schemas/ops/named.hpp"

namespace tiletune::user {
namespace {

constexpr size_t kMostCombinations = 100'000;
constexpr size_t kMostArguments = 64;

class DescriptionReader {
 public:
  DescriptionReader(const std::filesystem::path& path, const Field& root) {
    root.allow_keys({"op", "source", "kernel", "types", "sizes", "labels", "parameters", "constraints",
                     "grid", "block", "shared_bytes", "arguments", "reference", "tolerance", "flops",
                     "bytes"});
    result_.file = path;
    read_source(path, root.at("source"));
    read_problem(root);
    read_parameters(root.at("parameters"));
    for (const Field& constraint : items_of(root, "constraints"))
      result_.constraints.push_back(expression(constraint, config_scope_));
    result_.tuned = entry(root, "");
    read_arguments(root.at("arguments"));
    read_reference(root.at("reference"));
    if (needs_tolerance() || root.find("tolerance")) result_.tolerance = tolerance(root.at("tolerance"));
    result_.flops = expression_if_there(root, "flops", problem_scope_);
    result_.bytes = expression_if_there(root, "bytes", problem_scope_);

    const std::string all = compose_source("", root.json().dump() + result_.source.text, {kPreludeFile}).text;
    result_.revision = fmt::format("{:012x}", XXH3_64bits(all.data(), all.size()) >> 16);
  }

  Description take() { return std::move(result_); }

 private:
  static std::vector<Field> items_of(const Field& parent, const std::string& key) {
    const std::optional<Field> list = parent.find(key);
    return list ? list->items() : std::vector<Field>();
  }

  // Gives an error of another part of tiletune the field's name.
  template <class Step>
  static void for_field(const Field& field, const Step& step) try {
    step();
  } catch (const InputError& error) {
    field.refuse(error.what());
  }

  void read_source(const std::filesystem::path& path, const Field& field) {
    std::string name = field.text();
    std::ranges::replace(name, '\\', '/');
    for_field(field, [&] { result_.source = read_source_file(path.parent_path() / name); });
  }

  void declare(const Field& field, const std::string& name) {
    if (!is_c_identifier(name)) field.refuse(excerpt(name) + " is no name: use letters, digits and _");
    const bool is_reserved = name == kTypeName || name == "true" || name == "false";
    if (is_reserved || std::ranges::count(config_scope_.variables, name) > 0)
      field.refuse(fmt::format("the name {} is taken", name));
    config_scope_.variables.push_back(name);
  }

  void declare_flag(const Field& field, const std::string& name) {
    if (name == "t" || name == "op" || name == "weight")
      field.refuse(fmt::format("-{} has a meaning of its own in a problem", name));
    declare(field, name);
  }

  Value value(const Field& field) {
    const auto& json = field.json();
    if (json.is_number()) return {json.dump(), json.get<double>()};
    if (json.is_boolean()) return {json.dump(), json.get<bool>() ? 1.0 : 0.0};
    if (!json.is_string() || !is_c_identifier(field.text()))
      field.refuse("it must be a number, a boolean, or a word of letters, digits and _");
    if (json == "true" || json == "false") field.refuse("write a boolean without quotes");
    config_scope_.words.push_back(field.text());
    return {field.text(), word_code(field.text())};
  }

  Choice choice(const std::string& name, const Field& field) {
    Choice result{name};
    for (const Field& item : field.items()) {
      Value next = value(item);
      if (std::ranges::count(result.values, next.number, &Value::number) > 0)
        item.refuse(next.text + " is given twice");
      result.values.push_back(std::move(next));
    }
    if (result.values.empty()) field.refuse("it has no value");
    return result;
  }

  void read_problem(const Field& root) {
    const Field op = root.at("op");
    const std::string name = op.text();
    for_field(op, [&] { result_.op = named_op(name); });

    config_scope_.variables = {kWarpSizeName, kCusName};
    if (const auto types = root.find("types")) {
      std::vector<std::string_view> names;
      for (const ElementType& type : element_types()) {
        if (!type.in_source.empty()) names.push_back(type.name);
      }
      for (const Field& type : types->items()) type.one_of(names);
      result_.types = choice("t", *types);
      config_scope_.variables.emplace_back(kTypeName);
    }
    for (const Field& size : items_of(root, "sizes")) {
      declare_flag(size, size.text());
      result_.sizes.push_back(size.text());
    }
    if (const auto labels = root.find("labels")) {
      for (const auto& [label, values] : labels->members()) {
        declare_flag(values, label);
        result_.labels.push_back(choice(label, values));
      }
    }
    problem_scope_ = config_scope_;
  }

  void read_parameters(const Field& field) {
    size_t combinations = 1;
    for (const auto& [name, values] : field.members()) {
      declare(values, name);
      result_.parameters.push_back(choice(name, values));
      combinations *= result_.parameters.back().values.size();
      if (combinations > kMostCombinations)
        field.refuse(fmt::format("they have more than {} combinations", kMostCombinations));
    }
    if (result_.parameters.empty()) field.refuse("there is none to tune");
  }

  Expression expression(const Field& field, const Scope& scope) {
    const auto& json = field.json();
    if (!json.is_primitive() || json.is_null())
      field.refuse("it must be a number, or an expression in a string");
    Expression result(field.place(), json.is_string() ? field.text() : json.dump(), scope);
    result_.depends_on_device |= result.uses(kWarpSizeName) || result.uses(kCusName);
    return result;
  }

  std::optional<Expression> expression_if_there(const Field& parent, const std::string& key,
                                                const Scope& scope) {
    const std::optional<Field> field = parent.find(key);
    return field ? std::optional(expression(*field, scope)) : std::nullopt;
  }

  std::vector<Expression> expressions(const Field& field, const Scope& scope, size_t least, size_t most) {
    std::vector<Expression> all;
    for (const Field& item : field.items()) all.push_back(expression(item, scope));
    if (all.size() < least || all.size() > most) {
      field.refuse(least == most ? fmt::format("it must have {} entries", least)
                                 : fmt::format("it must have {} to {} entries", least, most));
    }
    return all;
  }

  std::string kernel_name(const Field& field) const {
    const std::string name(trimmed(field.text()));
    const auto fits = [](char c) {
      return is_identifier_letter(c) || std::string_view(":<>, -").find(c) != std::string::npos;
    };
    if (!is_c_identifier(name.substr(0, 1)) || !std::ranges::all_of(name, fits))
      field.refuse("it must be a kernel's name, such as norm or norm<T, BLOCK>");
    for (const std::string_view used : identifiers_in(template_arguments(name))) {
      if (std::ranges::count(result_.sizes, used) > 0)
        field.refuse(fmt::format(
            "{} is a size, which is not known at compile time; list its values under labels", used));
    }
    return name;
  }

  Entry entry(const Field& field, std::string prefix) {
    return {.field = std::move(prefix),
            .kernel = kernel_name(field.at("kernel")),
            .grid = expressions(field.at("grid"), config_scope_, 1, 3),
            .block = expressions(field.at("block"), config_scope_, 1, 3),
            .shared_bytes = expression_if_there(field, "shared_bytes", config_scope_)};
  }

  Tolerance tolerance(const Field& field) {
    field.allow_keys({"relative", "absolute"});
    return {expression_if_there(field, "relative", problem_scope_),
            expression_if_there(field, "absolute", problem_scope_)};
  }

  // Whether the argument is a float, or else an integer, in some problem.
  bool may_be(const Argument& argument, bool is_float) const {
    if (argument.type != nullptr) return argument.type->is_float() == is_float;
    return std::ranges::any_of(result_.types->values, [&](const Value& type) {
      return find_element_type(type.text)->is_float() == is_float;
    });
  }

  bool needs_tolerance() const {
    return std::ranges::any_of(result_.arguments, [&](const Argument& argument) {
      return argument.is_compared() && !argument.tolerance && may_be(argument, true);
    });
  }

  Fill fill(const Field& field, const Argument& argument) {
    if (!field.json().is_object()) return {.low = expression(field, problem_scope_)};
    if (const auto range = field.find("uniform")) {
      field.allow_keys({"uniform"});
      const std::vector<Expression> ends = expressions(*range, problem_scope_, 2, 2);
      return {.low = ends[0], .high = ends[1]};
    }
    field.allow_keys({"uniform", "start", "step"});
    if (may_be(argument, true)) field.refuse("only integers can have a start and a step");
    return {.low = expression(field.at("start"), problem_scope_),
            .step = expression(field.at("step"), problem_scope_)};
  }

  const ElementType* argument_type(const Field& field) const {
    if (field.text() == kTypeName && !result_.types) field.refuse("T needs the description's \"types\"");
    std::vector<std::string_view> names{kTypeName};
    for (const ElementType& type : element_types()) names.push_back(type.name);
    return find_element_type(names[field.one_of(names)]);
  }

  Argument argument(const Field& field) {
    Argument result{.name = field.at("name").text(), .type = argument_type(field.at("type"))};
    if (!is_c_identifier(result.name)) field.at("name").refuse("use letters, digits and _");
    if (const auto scalar = field.find("value")) {
      field.allow_keys({"name", "type", "value"});
      result.role = Role::scalar;
      result.value = expression(*scalar, config_scope_);
      return result;
    }
    field.allow_keys({"name", "type", "value", "shape", "role", "fill", "tolerance"});
    if (!field.find("shape")) field.refuse("a buffer needs a shape, and a scalar a value");
    constexpr size_t kMostDimensions = 8;
    result.shape = expressions(field.at("shape"), problem_scope_, 1, kMostDimensions);
    if (const auto role = field.find("role"))
      result.role = static_cast<Role>(role->one_of({"in", "out", "inout", "scratch"}));

    const std::optional<Field> contents = field.find("fill");
    if (contents && result.role == Role::out)
      contents->refuse("an output is poisoned; make it inout to fill it");
    if (contents) result.fill = fill(*contents, result);
    if (!contents && result.role != Role::out && may_be(result, false))
      field.refuse("integers need a fill, such as 0 or {\"uniform\": [0, \"rows - 1\"]}");
    if (const auto own = field.find("tolerance")) {
      if (!result.is_compared()) own->refuse("only out and inout buffers are compared");
      result.tolerance = tolerance(*own);
    }
    return result;
  }

  void read_arguments(const Field& field) {
    if (!field.json().is_array()) field.refuse("it must be a list");
    if (field.json().size() > kMostArguments)
      field.refuse(fmt::format("there are more than {}", kMostArguments));
    for (const Field& item : field.items()) result_.arguments.push_back(argument(item));
    if (std::ranges::none_of(result_.arguments, &Argument::is_compared))
      field.refuse("none has the role out or inout, so nothing could be verified");
  }

  void read_reference(const Field& field) {
    if (field.find("kernel")) {
      field.allow_keys({"kernel", "grid", "block", "shared_bytes", "config"});
      result_.reference_kernel = entry(field, "reference.");
    } else {
      field.allow_keys({"kernel", "config"});
      if (!field.find("config")) field.refuse("it needs a kernel or a config");
    }
    result_.reference_values.resize(result_.parameters.size());
    const std::optional<Field> config = field.find("config");
    if (!config) return;
    for (const auto& [name, given] : config->members()) {
      const auto parameter = std::ranges::find(result_.parameters, name, &Choice::name);
      if (parameter == result_.parameters.end()) given.refuse("there is no such parameter");
      const Value* found = parameter->find(value(given).text);
      if (found == nullptr) given.refuse("it is not among the parameter's values");
      result_.reference_values[parameter - result_.parameters.begin()] = found - parameter->values.data();
    }
  }

  Description result_;
  Scope problem_scope_;
  Scope config_scope_;  // Those, and the parameters.
};

}  // namespace

const Value* Choice::find(std::string_view text) const {
  auto found = std::ranges::find(values, text, &Value::text);
  if (found == values.end()) {
    // A number has many spellings, such as 1e-5 and 0.00001.
    const auto number = nlohmann::ordered_json::parse(text, nullptr, false);
    if (number.is_number()) found = std::ranges::find(values, number.dump(), &Value::text);
  }
  return found == values.end() ? nullptr : &*found;
}

Description read_description(const std::filesystem::path& path) {
  if (path.extension() == ".hip" || path.extension() == ".cu")
    throw InputError(path.string() + " is a source; --kernel takes its description in JSON");
  const nlohmann::ordered_json json = parse_json_file(path, read_text_file(path));
  return DescriptionReader(path, Field(json, path)).take();
}

std::vector<Description> read_descriptions(const std::vector<std::string>& paths) {
  std::vector<Description> all;
  for (const std::string& path : paths) {
    Description next = read_description(path);
    if (const auto earlier = std::ranges::find(all, next.op, &Description::op); earlier != all.end())
      throw InputError(fmt::format("{}: op: {} describes {} too", path, earlier->file, to_string(next.op)));
    all.push_back(std::move(next));
  }
  return all;
}

}  // namespace tiletune::user
