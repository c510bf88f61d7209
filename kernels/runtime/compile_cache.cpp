#include "kernels/runtime/compile_cache.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <sstream>
#include <vector>

#include "base/environment.hpp"
#include "base/files.hpp"

namespace tiletune {
namespace {

namespace fs = std::filesystem;

// An entry is a line with a checksum, and then the code's bytes. The checksum covers those, so a damaged
// entry is compiled again.
constexpr std::string_view kExtension = ".code";
constexpr uintmax_t kCacheLimitBytes = uintmax_t{2} << 30;
constexpr unsigned kWritesBetweenTrims = 512;

std::string hash(std::string_view text) {
  const XXH128_hash_t value = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", value.high64, value.low64);
}

std::optional<CodeObject> read_entry(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string checksum;
  if (!std::getline(file, checksum)) return std::nullopt;
  std::stringstream body;
  body << file.rdbuf();
  if (hash(body.view()) != checksum) return std::nullopt;

  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return code_from_bytes(body.view());
}

// A cache that cannot be written costs time, not results, so failures are ignored.
void write_entry(const fs::path& path, const CodeObject& code) {
  static std::atomic<unsigned> writes = 0;
  const std::string body = to_bytes(code);
  try {
    fs::create_directories(path.parent_path());
    replace_file(path, hash(body) + '\n' + body);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): a full disk still gets its trim.
  }
  if (writes++ % kWritesBetweenTrims == 0) trim_compile_cache(kCacheLimitBytes);
}

CodeObject read_or_compile(const Compiler& compiler, const KernelSource& source, const std::string& key) {
  const fs::path directory = compile_cache_directory();
  if (directory.empty()) return compiler.compile(source);
  const fs::path path = directory / (key + std::string(kExtension));
  if (auto cached = read_entry(path)) return std::move(*cached);
  CodeObject code = compiler.compile(source);
  write_entry(path, code);
  return code;
}

// An entry, or a partial one left by a killed process. The folder may hold other programs' files too.
bool is_cache_file(const fs::path& path) {
  return (path.extension() == kPartialExtension ? path.stem().stem() : path).extension() == kExtension;
}

}  // namespace

std::string to_bytes(const CodeObject& code) {
  return fmt::format("{} {} {} {:d} {}\n{}", code.registers, code.static_shared_bytes, code.spilled_bytes,
                     code.serialized, code.symbol, code.image);
}

CodeObject code_from_bytes(std::string_view bytes) {
  const size_t line_end = bytes.find('\n');
  CodeObject code{.image = std::string(bytes.substr(line_end + 1))};
  std::istringstream figures(std::string(bytes.substr(0, line_end)));
  figures >> code.registers >> code.static_shared_bytes >> code.spilled_bytes >> code.serialized >>
      code.symbol;
  return code;
}

fs::path compile_cache_directory() {
  if (const fs::path named = environment_variable("TILETUNE_CACHE"); !named.empty()) return named;
  if (const fs::path xdg = environment_variable("XDG_CACHE_HOME"); !xdg.empty())
    return xdg / "tiletune/kernels";
  if (const fs::path home = environment_variable("HOME"); !home.empty())
    return home / ".cache/tiletune/kernels";
  return {};
}

std::string cache_key(const Compiler& compiler, const KernelSource& source) {
  return hash(fmt::format("{}\n{}\n{}{}\n{}", compiler.version(), compiler.options(), source.entry,
                          source.user_kernel, source.text));
}

bool is_in_compile_cache(const Compiler& compiler, const KernelSource& source) {
  const fs::path directory = compile_cache_directory();
  return !directory.empty() && read_entry(directory / cache_key(compiler, source).append(kExtension));
}

uintmax_t trim_compile_cache(uintmax_t most_bytes) {
  struct Entry {
    fs::file_time_type used;
    uintmax_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (const auto& file : fs::directory_iterator(compile_cache_directory(), error)) {
    if (!is_cache_file(file.path())) continue;
    Entry entry{file.last_write_time(error), file.file_size(error), file.path()};
    if (!error) entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, std::greater{}, &Entry::used);

  uintmax_t seen = 0;
  uintmax_t freed = 0;
  for (const Entry& entry : entries) {
    seen += entry.bytes;
    if (seen > most_bytes && fs::remove(entry.path, error)) freed += entry.bytes;
  }
  return freed;
}

CodeObject compile_cached(const Compiler& compiler, const KernelSource& source) {
  static std::mutex mutex;
  static std::map<std::string, std::shared_future<CodeObject>> in_progress;

  const std::string key = cache_key(compiler, source);
  std::packaged_task<CodeObject()> task([&] { return read_or_compile(compiler, source, key); });
  std::unique_lock lock(mutex);
  const auto [entry, is_first] = in_progress.try_emplace(key, task.get_future());
  const std::shared_future<CodeObject> result = entry->second;
  lock.unlock();
  if (is_first) {
    task();
    lock.lock();
    in_progress.erase(key);
  }
  return result.get();
}

}  // namespace tiletune
