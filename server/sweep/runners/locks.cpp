#include "server/sweep/runners/locks.hpp"

#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "base/environment.hpp"
#include "server/sweep/runners/runner.hpp"

namespace tiletune::sweep {
namespace {

// FNV-1a. Every version of tiletune on a machine must agree on it, which std::hash does not promise.
uint64_t stable_hash(const std::string& text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

// Not TMPDIR, which differs between users and jobs.
std::filesystem::path device_lock_path(const std::string& identity) {
  const std::filesystem::path folder = environment_variable("TILETUNE_LOCK_DIR", "/tmp");
  return folder / fmt::format("tiletune-device-{:016x}.lock", stable_hash(identity));
}

// Opens a lock file that another user may own. flock needs only read access, and Linux refuses a plain
// O_CREAT on another user's file in /tmp.
Descriptor open_shared(const std::filesystem::path& path) {
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  constexpr mode_t kEveryoneReads = 0444;
  Descriptor file(open(path.c_str(), kFlags | O_CREAT | O_EXCL, kEveryoneReads));
  if (!file) return errno == EEXIST ? Descriptor(open(path.c_str(), kFlags)) : std::move(file);
  fchmod(file.get(), kEveryoneReads);
  return file;
}

std::filesystem::path claims_path(const std::filesystem::path& database) {
  return std::filesystem::weakly_canonical(database) += "-sweeps";
}

// A sweep is claimed by locking one byte, chosen by its ID, of an empty file beside the database.
struct flock claim_on(const std::string& id) {
  return {.l_type = F_WRLCK,
          .l_whence = SEEK_SET,
          .l_start = static_cast<off_t>(stable_hash(id) >> 2),
          .l_len = 1};
}

}  // namespace

std::optional<Descriptor> try_lock_device(const std::string& identity) {
  const std::filesystem::path path = device_lock_path(identity);
  Descriptor file = open_shared(path);
  if (file && flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (file && errno == EWOULDBLOCK) return std::nullopt;
  throw DeviceFault(
      fmt::format("cannot lock {}: {}; set TILETUNE_LOCK_DIR to a local folder that all users share",
                  path.string(), std::generic_category().message(errno)));
}

std::optional<Descriptor> try_claim_sweep(const std::filesystem::path& database, const std::string& id) {
  const std::filesystem::path path = claims_path(database);
  Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!file && errno == ENOENT) {
    // Copy the database's permissions, so that whoever may write it may also claim its sweeps.
    struct stat model{.st_mode = 0644};
    stat(database.c_str(), &model);
    file = Descriptor(open(path.c_str(), O_RDWR | O_CLOEXEC | O_CREAT, 0600));
    if (file) fchmod(file.get(), model.st_mode & 0666);
  }
  struct flock claim = claim_on(id);
  if (file && fcntl(file.get(), F_OFD_SETLK, &claim) == 0) return file;
  if (file && (errno == EAGAIN || errno == EACCES)) return std::nullopt;
  throw std::system_error(
      errno, std::generic_category(),
      fmt::format("cannot lock {}; keep the database in a local folder that you may write", path.string()));
}

bool is_claimed(const std::filesystem::path& database, const std::string& id) {
  const Descriptor file(open(claims_path(database).c_str(), O_RDONLY | O_CLOEXEC));
  struct flock claim = claim_on(id);
  return file && fcntl(file.get(), F_OFD_GETLK, &claim) == 0 && claim.l_type != F_UNLCK;
}

}  // namespace tiletune::sweep
