#include "kernels/user/field.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tiletune::user {

nlohmann::ordered_json parse_json_file(const std::string& file, const std::string& text) try {
  using Json = nlohmann::ordered_json;
  constexpr int kDeepest = 16;
  std::vector<std::set<std::string>> keys;  // Of each object that is open.
  const auto check = [&](int depth, Json::parse_event_t event, Json& parsed) {
    if (depth > kDeepest) throw InputError(file + ": it is nested too deeply");
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(parsed.get<std::string>()).second)
      throw InputError(fmt::format("{}: {} is given twice", file, excerpt(parsed.get<std::string>())));
    return true;
  };
  return Json::parse(text, check, /*allow_exceptions=*/true, /*ignore_comments=*/true);
} catch (const nlohmann::json::exception& error) {
  const std::string_view what = error.what();
  throw InputError(fmt::format("{}: {}", file, what.substr(what.find(' ') + 1)));  // Without the error's ID.
}

void Field::refuse(std::string_view why) const { throw InputError(fmt::format("{}: {}", place(), why)); }

Field Field::member(const std::string& key) const {
  static const nlohmann::ordered_json kAbsent;
  if (!json_->is_object()) refuse("it must be an object");
  return {json_->contains(key) ? json_->at(key) : kAbsent, file_, path_.empty() ? key : path_ + "." + key};
}

void Field::allow_keys(const std::vector<std::string_view>& keys) const {
  for (const auto& [key, value] : members()) {
    if (std::ranges::count(keys, key) == 0)
      value.refuse("there is no such field; use " + joined_with_or(keys));
  }
}

std::optional<Field> Field::find(const std::string& key) const {
  Field found = member(key);
  return found.json().is_null() ? std::nullopt : std::optional(std::move(found));
}

Field Field::at(const std::string& key) const {
  Field found = member(key);
  if (found.json().is_null()) found.refuse("it is missing");
  return found;
}

std::vector<std::pair<std::string, Field>> Field::members() const {
  if (!json_->is_object()) refuse("it must be an object");
  std::vector<std::pair<std::string, Field>> all;
  for (const auto& item : json_->items()) all.emplace_back(item.key(), member(item.key()));
  return all;
}

std::vector<Field> Field::items() const {
  if (!json_->is_array()) return {*this};
  std::vector<Field> all;
  for (const auto& item : *json_) all.emplace_back(item, file_, fmt::format("{}[{}]", path_, all.size()));
  return all;
}

std::string Field::text() const {
  if (!json_->is_string()) refuse("it must be a string");
  return *json_;
}

size_t Field::one_of(const std::vector<std::string_view>& choices) const {
  const auto found = std::ranges::find(choices, text());
  if (found == choices.end()) refuse(fmt::format("{} is not {}", excerpt(text()), joined_with_or(choices)));
  return found - choices.begin();
}

}  // namespace tiletune::user
