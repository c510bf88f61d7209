#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace tiletune::user {

// Expressions compute in doubles, which have every whole number below this.
inline constexpr double kExactIntegers = 0x1p53;

// The values of the names that an expression may use.
using Variables = std::map<std::string, double, std::less<>>;

// A word, such as 'relu', as a number that can only be compared.
double word_code(std::string_view word);

// What an expression may mention.
struct Scope {
  std::vector<std::string> variables;
  std::vector<std::string> words;
};

// Arithmetic in a description. All errors are InputErrors that begin with `place`.
class Expression {
 public:
  Expression(std::string place, std::string text, const Scope& scope);

  const std::string& text() const { return text_; }
  bool uses(std::string_view variable) const;

  // It is finite.
  double number(const Variables& variables) const;
  int64_t whole_number(const Variables& variables, int64_t least) const;

  // Says that the expression has this value, which is not what is `wanted`.
  [[noreturn]] void refuse(const Variables& variables, double value, std::string_view wanted) const;

 private:
  struct Compiled;

  std::string place_;
  std::string text_;
  std::shared_ptr<Compiled> compiled_;
};

}  // namespace tiletune::user
