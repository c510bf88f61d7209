#pragma once

#include <filesystem>
#include <string>
#include <vector>

// The commands' side of vLLM's and SGLang's config files, which come and go by the folder.
namespace tiletune {

// The paths of those in a folder and below it, sorted. Throws InputError if there are none.
std::vector<std::string> config_files_under(const std::filesystem::path& folder);

// Writes the files of an export's reply into the folder, and reports on each. Returns the exit status.
int write_config_files(const std::string& reply, const std::filesystem::path& folder);

}  // namespace tiletune
