#include "schemas/ops/named.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "base/error.hpp"
#include "base/text.hpp"
#include "schemas/operation.hpp"

namespace tiletune {
namespace {

constexpr std::string_view kNameFlag = "-op";
// A list may give these beside a problem.
constexpr std::array<std::string_view, 2> kListKeys{"weight", "perf_priority"};

// All problems of an operation need the same attributes, whatever their keys, so there is a fixed number.
constexpr size_t kSizeAttributes = 16;
constexpr size_t kLabelAttributes = 16;
constexpr double kLabelWeight = 3;
// Sizes under other keys cannot be compared, so such a problem is farther than all that have the same keys.
constexpr double kOtherKeysWeight = 10'000;

void check_identifier(std::string_view what, std::string_view text) {
  if (text.size() > kLongestNamedKey)
    throw InputError(
        fmt::format("the {} {} is longer than {} characters", what, excerpt(text), kLongestNamedKey));
  if (!is_identifier(text)) {
    throw InputError(
        fmt::format("the {} {} must start with a letter or _, and have only letters, digits, _ and dots",
                    what, excerpt(text)));
  }
}

void check_named_flag(std::string_view key, std::string_view value) {
  check_identifier("key", key);
  if (key == kNameFlag.substr(1) || std::ranges::count(kListKeys, key) > 0)
    throw InputError(fmt::format("-{} is reserved, and cannot be a key of a named problem", key));
  if (value.empty()) throw InputError(fmt::format("-{} has no value", key));
  if (value.size() > kLongestNamedValue)
    throw InputError(fmt::format("the value of -{} is longer than {} characters", key, kLongestNamedValue));
  if (std::ranges::any_of(value, [](char c) { return c <= ' ' || c > '~'; })) {
    throw InputError(
        fmt::format("the value of -{} must be printable ASCII without spaces, not {}", key, excerpt(value)));
  }
}

// A kernel's argument may well be called `weight`. Its type must not vanish from the problem unnoticed.
void check_list_value(std::string_view key, std::string_view value) {
  if (to_real(value) && is_digit(value.front())) return;
  throw InputError(fmt::format("-{} is no part of a problem, and must be a number, not {}; use another key",
                               key, excerpt(value)));
}

// Holds the name for as long as the operation that refers to it.
struct OwnName {
  std::string own_name;
};

class NamedOperation final : private OwnName, public OperationOf<NamedProblem> {
 public:
  explicit NamedOperation(std::string_view name)
      : OwnName{std::string(name)}, OperationOf({.name = own_name, .is_named = true}) {}

 private:
  // Its lines have a syntax of their own. See `parse_named_line`.
  bool recognizes(const FlagLine& /*line*/) const override { return false; }
  std::vector<Problem> parse(ProblemLine& /*line*/) const override {
    throw std::logic_error("a named problem is not read from a ProblemLine");
  }

  std::string text_of(const NamedProblem& problem) const override {
    std::string text = fmt::format("{} {}", kNameFlag, own_name);
    for (const auto& [key, value] : problem.flags()) text.append(" -").append(key).append(" ").append(value);
    return text;
  }

  DataType input_type_of(const NamedProblem& problem) const override {
    return named_type(problem.value("t").value_or(""));
  }

  // This gives a problem its twin. Other types stay as written, as only the user knows what they mean.
  void replace_types(NamedProblem& problem, const TypeMap& replace) const override {
    std::optional<NamedFlags> changed;
    for (const auto& [key, value] : problem.flags()) {
      for (const DataType type : {DataType::f16, DataType::bf16}) {
        const DataType other = value == to_string(type) ? replace(type) : type;
        if (other == type) continue;
        if (!changed) changed = problem.flags();
        changed->at(key) = to_string(other);
      }
    }
    if (changed) problem = NamedProblem(own_name, std::move(*changed));
  }

  // Only its runner knows. See StatedWork.
  Work work_of(const NamedProblem& /*problem*/) const override { return {}; }

  // Sizes go in the order of their keys. A label's place follows from its key alone, so that one more label
  // moves no other. Sizes that find no place count as labels.
  Attributes attributes_of(const NamedProblem& problem) const override {
    Attributes attributes;
    attributes.reserve(kSizeAttributes + kLabelAttributes + 1);
    std::string size_keys;
    std::array<std::string, kLabelAttributes> labels;
    for (const auto& [key, value] : problem.flags()) {
      if (const auto size = problem.size(key); size && attributes.size() < kSizeAttributes) {
        attributes.push_back(size_attribute("size", *size, 1, Attribute::kFixedByLayer));
        size_keys.append(key).push_back(' ');
      } else {
        labels.at(static_cast<size_t>(label_of(key)) % labels.size()) += fmt::format("{} {} ", key, value);
      }
    }
    attributes.resize(kSizeAttributes, size_attribute("size", 0, 1));
    for (const std::string& label : labels)
      attributes.push_back(label_attribute("label", label_of(label), kLabelWeight));
    attributes.push_back(label_attribute("keys", label_of(size_keys), kOtherKeysWeight,
                                         Attribute::kFixedByLayer | Attribute::kNamesSizes));
    return attributes;
  }
};

}  // namespace

NamedProblem::NamedProblem(std::string_view name, NamedFlags flags)
    : op_(named_op(name)), flags_(std::move(flags)) {
  if (flags_.size() > kMostNamedFlags) {
    throw InputError(fmt::format("a named problem takes at most {} flags, and this has {}", kMostNamedFlags,
                                 flags_.size()));
  }
  for (const auto& [key, value] : flags_) check_named_flag(key, value);
}

std::optional<std::string_view> NamedProblem::value(std::string_view key) const {
  const auto found = flags_.find(key);
  return found != flags_.end() ? std::optional<std::string_view>(found->second) : std::nullopt;
}

std::optional<int64_t> NamedProblem::size(std::string_view key) const {
  const auto text = value(key);
  return text && is_digit(text->front()) ? to_integer(*text) : std::nullopt;
}

bool is_identifier(std::string_view text) {
  const auto may_start = [](char c) { return c == '_' || (lower_case(c) >= 'a' && lower_case(c) <= 'z'); };
  return !text.empty() && text.size() <= kLongestNamedKey && may_start(text.front()) &&
         std::ranges::all_of(text, [&](char c) { return may_start(c) || is_digit(c) || c == '.'; });
}

Op named_op(std::string_view name) {
  check_identifier("name", name);
  for (const Op& op : operations()) {
    if (!same_letters(name, to_string(op))) continue;
    throw InputError(
        fmt::format("-op cannot be {}: tiletune has that operation. Choose another name, or write a {} "
                    "problem without -op",
                    excerpt(name), to_string(op)));
  }
  return Op(std::make_shared<const NamedOperation>(name));
}

bool is_named_line(std::string_view line) {
  if (line.find(kNameFlag) == std::string_view::npos) return false;
  for (const std::string_view word : split_words(line)) {
    if (word.front() == '#') break;
    if (word.substr(0, word.find('=')) == kNameFlag) return true;
  }
  return false;
}

NamedProblem parse_named_line(std::string_view line) {
  const std::vector<std::string_view> words = split_words(line);
  NamedFlags flags;
  for (size_t next = 0; next < words.size() && words[next].front() != '#'; next += 2) {
    const std::string_view flag = words[next];
    if (flag.front() != '-' || flag.find('=') != std::string_view::npos) {
      throw InputError(
          fmt::format("a named problem is written in pairs, as in -op NAME -key value, and {} is not a key",
                      excerpt(flag)));
    }
    if (next + 1 == words.size()) throw InputError(fmt::format("{} has no value", excerpt(flag)));
    if (!flags.emplace(flag.substr(1), words[next + 1]).second)
      throw InputError(fmt::format("{} is given twice", excerpt(flag)));
  }
  const auto name = flags.extract(std::string(kNameFlag.substr(1)));
  if (!name) throw InputError("-op stands where a value belongs; the flag before it has none");
  for (const std::string_view key : kListKeys) {
    if (const auto given = flags.extract(std::string(key))) check_list_value(key, given.mapped());
  }
  return {name.mapped(), std::move(flags)};
}

// `fp8` and `bf8` would stand for the device's own encodings, and a named problem's text is never changed.
DataType named_type(std::string_view value) {
  const DataType type = find_data_type(value).value_or(DataType::other);
  return type == DataType::fp8 || type == DataType::bf8 ? DataType::other : type;
}

}  // namespace tiletune
