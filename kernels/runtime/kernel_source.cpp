#include "kernels/runtime/kernel_source.hpp"

#include <algorithm>
#include <set>
#include <span>
#include <stdexcept>

#include "base/embedded_file.hpp"

namespace tiletune {

std::span<const EmbeddedFile> device_sources();

namespace {

void append_file(std::string_view path, std::set<std::string_view>& included, std::string& text) {
  constexpr std::string_view kInclude = "#include \"";
  if (!included.insert(path).second) return;
  const auto files = device_sources();
  const auto file = std::ranges::find(files, path, &EmbeddedFile::path);
  if (file == files.end()) throw std::logic_error("no embedded device source " + std::string(path));

  for (std::string_view rest = file->content; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (line.starts_with(kInclude)) {
      const std::string_view name = line.substr(kInclude.size());
      append_file(name.substr(0, name.find('"')), included, text);
    } else if (line != "#pragma once") {
      text.append(line).push_back('\n');
    }
  }
}

}  // namespace

KernelSource compose_source(std::string entry, std::string_view prelude,
                            std::initializer_list<std::string_view> files) {
  KernelSource source{std::move(entry), std::string(prelude) + '\n'};
  std::set<std::string_view> included;
  for (const std::string_view path : files) append_file(path, included, source.text);
  return source;
}

}  // namespace tiletune
