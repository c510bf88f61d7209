#include "kernels/user/source_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace tiletune::user {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestText = size_t{16} << 20;

const std::set<std::string_view> kF16Headers{"hip/hip_fp16.h", "cuda_fp16.h"};
const std::set<std::string_view> kBf16Headers{"hip/hip_bf16.h", "hip/hip_bfloat16.h", "cuda_bf16.h"};
const std::set<std::string_view> kPreludeHeaders{"hip/hip_runtime.h",
                                                 "hip/hip_runtime_api.h",
                                                 "cuda.h",
                                                 "cuda_runtime.h",
                                                 "cuda_runtime_api.h",
                                                 "device_launch_parameters.h",
                                                 "assert.h",
                                                 "cassert",
                                                 "float.h",
                                                 "cfloat",
                                                 "limits.h",
                                                 "climits",
                                                 "math.h",
                                                 "cmath",
                                                 "stddef.h",
                                                 "cstddef",
                                                 "stdint.h",
                                                 "cstdint",
                                                 "stdio.h",
                                                 "cstdio",
                                                 "stdlib.h",
                                                 "cstdlib"};

// Returns the line without its comments. `in_comment` carries a block comment from line to line.
std::string code_of(std::string_view line, bool& in_comment) {
  std::string code;
  for (bool in_string = false; !line.empty();) {
    const bool is_switch = !in_string && line.starts_with(in_comment ? "*/" : "/*");
    if (!in_string && !in_comment && line.starts_with("//")) break;
    const bool is_escape = !in_comment && line[0] == '\\';
    const bool is_quote_character = !in_comment && !in_string && line.starts_with("'\"'");
    const std::string_view next = line.substr(0, is_quote_character ? 3 : (is_switch || is_escape ? 2 : 1));
    if (is_switch) in_comment = !in_comment;
    if (!is_switch && !in_comment) code += next;
    if (!in_comment && next == "\"") in_string = !in_string;
    line.remove_prefix(next.size());
  }
  return code;
}

// What follows the name of a preprocessor directive, if the code is that one.
std::optional<std::string_view> after_directive(std::string_view code, std::string_view name) {
  code = trimmed(code);
  if (!code.starts_with('#')) return std::nullopt;
  code = trimmed(code.substr(1));
  return code.starts_with(name) ? std::optional(trimmed(code.substr(name.size()))) : std::nullopt;
}

// Each include is pasted where it stands, so guards and conditions work as they would in the compiler.
class Paster {
 public:
  explicit Paster(const fs::path& main) { paste(main, main.filename()); }
  const SourceFile& result() const { return result_; }

 private:
  void paste(const fs::path& path, const fs::path& shown) {
    const std::string content = read_text_file(path);
    const fs::path identity = fs::canonical(path);
    if (!open_.insert(identity).second) return;  // A cycle, which the file's guard would end here.
    std::string& text = result_.text;
    const auto number_next_line = [&](int number) {
      std::string name = shown.lexically_normal();
      std::ranges::replace_if(name, [](char c) { return c == '"' || c == '\\' || c == '\n'; }, '_');
      text += fmt::format("#line {} \"{}\"\n", number, name);
    };
    number_next_line(1);
    int guards = 0;
    int number = 0;
    bool in_comment = false;
    for (const std::string_view line : split(content, '\n')) {
      ++number;
      const bool began_in_comment = in_comment;
      const std::string code = code_of(line, in_comment);
      const size_t start = text.size();
      const bool is_once = after_directive(code, "pragma") == "once";
      if (is_once) {
        ++guards;
        text += fmt::format("#ifndef TILETUNE_ONCE_{0}\n#define TILETUNE_ONCE_{0}\n",
                            guard_numbers_.try_emplace(identity, guard_numbers_.size()).first->second);
      } else if (!replace_include(after_directive(code, "include").value_or(""), path, shown)) {
        text.append(line).push_back('\n');
        continue;
      }
      if (began_in_comment) text.insert(start, "*/\n");
      number_next_line(number + 1);
      if (in_comment) text += "/*";
    }
    for (; guards > 0; --guards) text += "#endif\n";
    if (text.size() > kLargestText) throw InputError("with its includes, the source is over 16 MiB");
    open_.erase(identity);
  }

  // `quoted` is "name" or <name>. Returns false if the include is left to the compiler.
  bool replace_include(std::string_view quoted, const fs::path& from, const fs::path& shown) {
    if (quoted.size() < 2) return false;
    std::string name(quoted.substr(1, quoted.size() - 2));
    std::ranges::replace(name, '\\', '/');
    std::error_code absent;
    if (quoted.starts_with('"') && fs::is_regular_file(from.parent_path() / name, absent)) {
      paste(from.parent_path() / name, shown.parent_path() / name);
      return true;
    }
    result_.includes_f16 |= kF16Headers.contains(name);
    result_.includes_bf16 |= kBf16Headers.contains(name);
    result_.includes_cmath |= name == "cmath";
    return kF16Headers.contains(name) || kBf16Headers.contains(name) || kPreludeHeaders.contains(name);
  }

  SourceFile result_;
  std::set<fs::path> open_;
  std::map<fs::path, size_t> guard_numbers_;
};

}  // namespace

std::string read_text_file(const fs::path& path) {
  const auto refusal = [&](std::string_view why) {
    return InputError(fmt::format("{} {}", path.string(), why));
  };
  // Each worker reads it again, so a pipe will not do.
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) throw refusal(fs::exists(path, error) ? "is not a regular file" : "does not exist");
  if (size > kLargestText) throw refusal("is over 16 MiB");
  const std::optional<std::string> bytes = read_if_there(path);
  if (!bytes) throw refusal("cannot be read");
  if (bytes->find('\0') != std::string::npos) throw refusal("is UTF-16 or binary; save it as UTF-8");

  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string text;
  for (size_t at = bytes->starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0; at < bytes->size(); ++at) {
    const char c = (*bytes)[at];
    if (c != '\r' || (*bytes)[at + 1] != '\n') text += c == '\r' ? '\n' : c;
  }
  return text;
}

SourceFile read_source_file(const fs::path& path) { return Paster(path).result(); }

}  // namespace tiletune::user
