#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tiletune::user {

// Parses JSON that may have comments. Throws InputError for bad syntax, and for a key that is given twice.
nlohmann::ordered_json parse_json_file(const std::string& file, const std::string& text);

// A value in a JSON file, with its place. Each accessor throws an InputError that names that place.
class Field {
 public:
  Field(const nlohmann::ordered_json& json, std::string file, std::string path = "")
      : json_(&json), file_(std::move(file)), path_(std::move(path)) {}

  const nlohmann::ordered_json& json() const { return *json_; }
  // Such as "norm.json: arguments[2].shape".
  std::string place() const { return path_.empty() ? file_ : file_ + ": " + path_; }
  [[noreturn]] void refuse(std::string_view why) const;

  // It must be an object with no other keys.
  void allow_keys(const std::vector<std::string_view>& keys) const;
  std::optional<Field> find(const std::string& key) const;
  Field at(const std::string& key) const;
  std::vector<std::pair<std::string, Field>> members() const;

  // A single value counts as a list of one.
  std::vector<Field> items() const;
  std::string text() const;
  // The position of the text among the choices.
  size_t one_of(const std::vector<std::string_view>& choices) const;

 private:
  Field member(const std::string& key) const;

  const nlohmann::ordered_json* json_;
  std::string file_;
  std::string path_;
};

}  // namespace tiletune::user
