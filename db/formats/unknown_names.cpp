#include "db/formats/unknown_names.hpp"

#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "schemas/flag_line.hpp"
#include "schemas/ops/named.hpp"

namespace tiletune {
namespace {

std::set<std::string> plain_names(std::string_view list) {
  std::set<std::string> names;
  for (const std::string_view name : split(list, ',')) names.insert(plain_name(name));
  names.erase("");
  return names;
}

}  // namespace

UnknownNames::UnknownNames(std::string_view skipped, std::string_view carried)
    : skipped_(plain_names(skipped)), carried_(plain_names(carried)) {
  for (const std::string& name : skipped_) {
    if (carried_.contains(name)) throw InputError(excerpt(name) + " cannot be both skipped and carried");
  }
}

bool UnknownNames::skips(std::string_view name) const { return skipped_.contains(plain_name(name)); }
bool UnknownNames::carries(std::string_view name) const { return carried_.contains(plain_name(name)); }

std::string UnknownNames::applied_to(std::string_view line) const {
  if (skipped_.empty() && carried_.empty()) return std::string(line);
  // No key of a named problem is unknown.
  if (is_named_line(line) && !skips("op") && !carries("op")) return std::string(line);
  const std::vector<std::string_view> words = split_words(line);
  std::string applied;
  for (size_t index = 0; index < words.size() && words[index][0] != '#'; ++index) {
    const std::string_view word = words[index];
    const std::string_view flag = is_flag(word) ? word.substr(0, word.find('=')) : "";
    if (carries(flag)) {
      applied.append(kCarriedFlagPrefix).append(word.substr(1)).push_back(' ');
    } else if (!skips(flag)) {
      applied.append(word).push_back(' ');
    } else if (flag == word && index + 1 < words.size() && !is_flag(words[index + 1]) &&
               words[index + 1][0] != '#') {
      ++index;
    }
  }
  return applied;
}

}  // namespace tiletune
