#include "db/formats/io/json_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

constexpr std::string_view kMarkdownFence = "```";

bool opens_comment(std::string_view text) {
  return text.starts_with('#') || text.starts_with("//") || text.starts_with("/*");
}

std::vector<ElementLines> element_lines(std::string_view text, const std::string& name) {
  constexpr int kDeepest = 64;
  constexpr int kInnerDepth = 3;
  std::vector<ElementLines> lines;
  int64_t line = 1;
  int depth = 0;
  bool in_string = false;
  bool expects_element = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\n' || (c == '\r' && !text.substr(at).starts_with("\r\n"))) ++line;
    if (in_string) {
      if (c == '\\') ++at;
      in_string = c != '"';
      continue;
    }
    if (is_blank(c)) continue;
    if (expects_element && depth == 1) lines.push_back({line});
    if (expects_element && depth == kInnerDepth && !lines.empty()) lines.back().inner.push_back(line);
    const bool opens = c == '[' || c == '{';
    expects_element = opens || c == ',';
    in_string = c == '"';
    if (c == ']' || c == '}') --depth;
    if (opens && ++depth > kDeepest)
      throw InputError(fmt::format("{}:{}: the JSON is nested too deeply", name, line));
    if (opens && depth == kInnerDepth && !lines.empty()) lines.back().inner.clear();
  }
  return lines;
}

json parse_json(std::string_view text, const std::string& name) {
  try {
    return json::parse(text);
  } catch (const json::parse_error& error) {
    const auto line = std::ranges::count(text.substr(0, error.byte), '\n') + 1;
    const std::string_view message = error.what();
    const std::string_view rest = text.substr(std::min(error.byte - 1, text.size()));
    if (message.find("invalid literal") != std::string_view::npos && opens_comment(rest))
      throw InputError(fmt::format("{}:{}: JSON allows no comments; remove this one", name, line));
    if (rest.starts_with(kMarkdownFence))
      throw InputError(fmt::format("{}:{}: remove the Markdown fences around the JSON", name, line));
    throw InputError(fmt::format("{}:{}: not valid JSON: {}", name, line,
                                 excerpt(message.substr(message.find(": ") + 2))));
  } catch (const json::exception& error) {
    throw InputError(fmt::format("{}: not valid JSON: {}", name, excerpt(error.what())));
  }
}

}  // namespace

std::string_view json_head(std::string_view head) {
  head = trimmed(head);
  while (opens_comment(head) || head.starts_with(kMarkdownFence)) {
    const bool is_block = head.starts_with("/*");
    const size_t end = is_block ? head.find("*/", 2) : head.find_first_of("\r\n");
    if (end == std::string_view::npos) return {};
    head = trimmed(head.substr(end + (is_block ? 2 : 1)));
  }
  return head;
}

JsonText::JsonText(std::string_view text, const std::string& name)
    : lines(element_lines(text, name)), value(parse_json(text, name)) {}

}  // namespace tiletune
