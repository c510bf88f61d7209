#include "kernels/user/expression.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <muParser.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernels/user/element_type.hpp"

namespace tiletune::user {
namespace {

// NaN where the operands are too large for the result to be exact.
double exact_remainder(double value, double by) {
  return std::abs(value) < kExactIntegers ? std::fmod(value, by) : NAN;
}

double rounded_up_quotient(double value, double by) {
  const double rest = exact_remainder(value, by);
  return (value - rest) / by + (rest * by > 0 ? 1 : 0);
}

double size_of_type(double code) {
  for (const ElementType& type : element_types()) {
    if (word_code(type.name) == code) return type.format.bytes;
  }
  return NAN;
}

void define_language(mu::Parser& parser) {
  // It would reorder `2 * rows / 3`, and lose whole results.
  parser.EnableOptimizer(false);
  parser.ClearConst();
  parser.DefineConst("true", 1);
  parser.DefineConst("false", 0);
  parser.DefineOprt("%", exact_remainder, mu::prMUL_DIV);
  parser.DefineInfixOprt("!", +[](double value) { return value == 0 ? 1.0 : 0.0; });
  parser.DefineFun("ceil_div", rounded_up_quotient);
  parser.DefineFun("sizeof", size_of_type);
  parser.DefineFun("floor", +[](double value) { return std::floor(value); });
  parser.DefineFun("ceil", +[](double value) { return std::ceil(value); });
  parser.DefineFun("log2", +[](double value) { return std::log2(value); });  // Its own is inexact.
}

// muParser would take `BLOCK = 64` for an assignment, which is always true.
bool has_assignment(std::string_view text) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at + 1).starts_with('=') &&
        std::string_view("=<>!").find(text[at]) != std::string::npos) {
      ++at;
    } else if (text[at] == '=') {
      return true;
    }
  }
  return false;
}

std::string with_word_codes(std::string_view text, const Scope& scope) {
  const std::vector<std::string_view> parts = split(text, '\'');
  if (parts.size() % 2 == 0) throw InputError("a quote is not closed");
  std::string plain;
  for (size_t index = 0; index < parts.size(); ++index) {
    const bool is_word = index % 2 == 1;
    if (is_word && std::ranges::count(scope.words, parts[index]) == 0)
      throw InputError(fmt::format("no type, label or parameter has the value {}", excerpt(parts[index])));
    plain += is_word ? fmt::format("({:.1f})", word_code(parts[index])) : std::string(parts[index]);
  }
  return plain;
}

}  // namespace

// Negative and no whole number, so that it is refused as a size.
double word_code(std::string_view word) {
  return -0.5 - static_cast<double>(std::hash<std::string_view>()(word) >> 16);
}

struct Expression::Compiled {
  std::mutex mutex;
  mu::Parser parser;
  Variables used;  // The parser points at these.
};

Expression::Expression(std::string place, std::string text, const Scope& scope)
    : place_(std::move(place)), text_(std::move(text)), compiled_(std::make_shared<Compiled>()) {
  const auto refusal = [this](std::string_view why) {
    return InputError(fmt::format("{}: in {}, {}", place_, excerpt(text_), why));
  };
  mu::Parser& parser = compiled_->parser;
  try {
    if (has_assignment(text_)) throw InputError("= compares nothing; write ==");
    define_language(parser);
    parser.SetExpr(with_word_codes(text_, scope));
    const mu::varmap_type names = parser.GetUsedVar();  // NOLINT(performance-unnecessary-copy-initialization)
    for (const auto& [name, unset] : names) {
      if (std::ranges::count(scope.variables, name) == 0) {
        throw InputError(fmt::format("{} is unknown here; use {}", name, fmt::join(scope.variables, ", ")));
      }
      parser.DefineVar(name, &compiled_->used[name]);
    }
    parser.Eval();
    if (parser.GetNumResults() != 1) throw InputError("a comma stands outside any function");
  } catch (const mu::ParserError& error) {
    throw refusal("there is a syntax error: " + error.GetMsg());
  } catch (const InputError& error) {
    throw refusal(error.what());
  }
}

bool Expression::uses(std::string_view variable) const { return compiled_->used.contains(variable); }

double Expression::number(const Variables& variables) const {
  const std::lock_guard lock(compiled_->mutex);
  for (auto& [name, value] : compiled_->used) value = variables.at(name);
  const double value = compiled_->parser.Eval();
  if (!std::isfinite(value)) refuse(variables, value, "a finite number");
  return value;
}

int64_t Expression::whole_number(const Variables& variables, int64_t least) const {
  const double value = number(variables);
  if (value != std::floor(value))
    refuse(variables, value, "a whole number; ceil_div(a, b) and floor(a / b) round");
  if (value < static_cast<double>(least)) refuse(variables, value, fmt::format("at least {}", least));
  if (std::abs(value) >= kExactIntegers) refuse(variables, value, "below 2^53, to be exact");
  return static_cast<int64_t>(value);
}

void Expression::refuse(const Variables& variables, double value, std::string_view wanted) const {
  std::vector<std::string> inputs;
  for (const auto& [name, unused] : compiled_->used) {
    const double input = variables.at(name);
    const bool is_word = input < -1 && input != std::floor(input);
    if (!is_word) inputs.push_back(fmt::format("{}={}", name, input));
  }
  throw InputError(fmt::format("{}: {} is {}{}{}, and must be {}", place_, excerpt(text_), value,
                               inputs.empty() ? "" : " with ", fmt::join(inputs, ", "), wanted));
}

}  // namespace tiletune::user
