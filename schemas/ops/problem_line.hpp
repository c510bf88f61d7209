#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "schemas/flag_line.hpp"
#include "schemas/problem.hpp"

// What the operations' parsers share.
namespace tiletune {

using TypePair = std::pair<DataType, DataType>;

// "f16", or two 8-bit floats as in "fp8_bf8". The flag is for messages.
TypePair parse_type_pair(std::string_view flag, std::string_view text);

// Replaces each problem by one copy per value.
template <class P, class Values, class Setter>
void vary(std::vector<P>& problems, const Values& values, Setter set) {
  std::vector<P> varied;
  for (const P& problem : problems) {
    for (const auto& value : values) {
      varied.push_back(problem);
      set(varied.back(), value);
    }
  }
  problems = std::move(varied);
}

// A line being parsed. If it expands, an omitted type or transpose stands for every value.
class ProblemLine : public FlagLine {
 public:
  ProblemLine(std::string_view line, bool expands, std::string_view arch)
      : FlagLine(line),
        expands_(expands),
        has_arch_(!arch.empty()),
        arch_(arch_named(canonical_arch(arch))) {}

  bool expands() const { return expands_; }
  bool has_arch() const { return has_arch_; }
  const Arch& arch() const { return arch_; }

  std::optional<DataType> optional_type(std::string_view flag);
  // That of -t, or else each of `every`.
  std::vector<TypePair> input_types(const std::vector<DataType>& every);
  std::vector<bool> transposes(std::string_view flag, bool usual = false);

  template <class P>
  void vary_transpose(std::vector<P>& problems, std::string_view flag, bool P::* member, bool usual = false) {
    vary(problems, transposes(flag, usual), [&](P& problem, bool value) { problem.*member = value; });
  }

 private:
  bool expands_;
  bool has_arch_;
  const Arch& arch_;
};

}  // namespace tiletune
