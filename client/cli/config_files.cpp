#include "client/cli/config_files.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "client/cli/table.hpp"
#include "db/formats/vllm/file_name.hpp"

namespace tiletune {
namespace {

// "15 measured, 3 predicted (M = 1, 2, 4)".
std::string entry_sources(const nlohmann::json& entries) {
  std::map<std::string, std::vector<int64_t>> tokens;
  for (const auto& entry : entries) tokens[entry.at("source")].push_back(entry.at("tokens"));
  std::vector<std::string> parts;
  for (const auto& [source, counts] : tokens) {
    parts.push_back(fmt::format("{} {}", counts.size(), source));
    if (source != "measured" && counts.size() < entries.size())
      parts.back() += fmt::format(" (M = {})", fmt::join(counts, ", "));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

std::vector<std::string> config_files_under(const std::filesystem::path& folder) {
  std::vector<std::string> paths;
  try {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      if (!entry.is_directory() && looks_like_config_file(entry.path().native()))
        paths.push_back(entry.path());
    }
  } catch (const std::filesystem::filesystem_error& error) {
    throw InputError(fmt::format("{}: cannot be listed: {}", folder.string(), error.code().message()));
  }
  if (paths.empty()) {
    throw InputError(folder.string() +
                     ": is a folder without config files of vLLM or SGLang; name any other file itself");
  }
  std::ranges::sort(paths);
  return paths;
}

int write_config_files(const std::string& reply, const std::filesystem::path& folder) {
  const auto exported = nlohmann::json::parse(reply);
  for (const auto& file : exported.at("files")) {
    const std::string name = file.at("name");
    if (!is_safe_config_file_name(name))
      throw std::runtime_error(
          fmt::format("the daemon sent {}, which is no config file's name", excerpt(name)));
    std::filesystem::create_directories(folder);
    replace_file(folder / name, file.at("text").get<std::string>());
    fmt::print("{}\n",
               printable(fmt::format("{}: {}", (folder / name).string(), entry_sources(file.at("entries")))));
  }
  std::fflush(stdout);
  for (const auto& warning : exported.at("warnings")) warn(warning.get<std::string>());
  for (const auto& refusal : exported.at("refusals")) warn("not written: " + refusal.get<std::string>());
  return exported.at("refusals").empty() ? 0 : 2;
}

}  // namespace tiletune
