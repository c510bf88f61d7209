#include "db/store/sqlite.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/files.hpp"
#include "base/interruption.hpp"
#include "db/store/changes.hpp"
#include "db/store/file_guard.hpp"
#include "db/store/lock_wait.hpp"

namespace tiletune::sql {
namespace {

namespace fs = std::filesystem;

std::atomic<uint64_t> commits = 0;

bool has_room_for(uint64_t bytes, const char* file) {
  constexpr uint64_t kLeastFiles = 3;
  struct statvfs disk{};
  if (statvfs(file, &disk) != 0) return true;
  // Some file systems have no fixed size, or no fixed number of files.
  return (disk.f_blocks == 0 || disk.f_bavail * disk.f_frsize >= bytes) &&
         (disk.f_files == 0 || disk.f_favail >= kLeastFiles);
}

void truncate_log(FileGuard& guard) {
  const BriefWait for_readers;
  guard.checkpoint(SQLITE_CHECKPOINT_TRUNCATE);
}

// Every write passes through these two hooks, in a Transaction or not.
int before_commit(void* guard) { return static_cast<FileGuard*>(guard)->loss().empty() ? 0 : 1; }

// SQLite's automatic checkpoints never wait, so overlapping readers could make the log grow without bound.
int after_commit(void* file_guard, sqlite3* handle, const char* name, int pages) {
  constexpr int kCheckpointPages = 1000;
  constexpr int kMostPages = 16'000;
  constexpr int kFewPages = 32;
  constexpr uint64_t kPageBytes = 4096;
  FileGuard& guard = *static_cast<FileGuard*>(file_guard);
  if (!guard.loss().empty()) return SQLITE_ERROR;
  // A log that took the disk's last bytes could never be emptied, since the database must grow first.
  const bool is_crowding =
      pages >= kFewPages && !has_room_for(2 * kPageBytes * pages, sqlite3_db_filename(handle, name));
  if (pages >= kMostPages || is_crowding) {
    truncate_log(guard);
  } else if (pages >= kCheckpointPages) {
    guard.checkpoint(SQLITE_CHECKPOINT_PASSIVE);
  }
  return SQLITE_OK;
}

std::string_view remedy_for(int code) {
  switch (code & 0xff) {
    case SQLITE_FULL:
      return "free some space, or use --db on another disk; what was stored before is intact";
    case SQLITE_IOERR:
      return "check the disk's free space and quota, or use --db on a local disk; what was stored before is "
             "intact";
    case SQLITE_READONLY:
    case SQLITE_PERM:
      return "make the file and its folder writable, or use another --db";
    case SQLITE_CANTOPEN:
      return "check that its folder exists and is writable, or use another --db";
    case SQLITE_CORRUPT:
      return "the file is damaged or cut short: restore a backup, or try `.recover` in the sqlite3 shell";
    case SQLITE_NOTADB:
      return "name a tiletune database, or a file that does not exist yet";
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
      return "another process is holding it; wait for that one, or end it";
    default:
      return "this is a bug in tiletune, or the file was changed by another program";
  }
}

std::string uri_of(const fs::path& path) {
  std::string uri = "file://";
  for (const char letter : fs::absolute(path).string()) {
    uri += letter == '%' || letter == '?' || letter == '#' ? fmt::format("%{:02X}", letter)
                                                           : std::string(1, letter);
  }
  return uri;
}

bool has_log(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::weakly_canonical(path, ignored).string() + "-wal", ignored);
}

bool folder_is_read_only(const fs::path& path) {
  std::error_code error;
  const fs::path file = fs::canonical(path, error);
  return !error && faccessat(AT_FDCWD, file.parent_path().c_str(), W_OK, AT_EACCESS) != 0;
}

}  // namespace

bool has_room(const fs::path& file) {
  constexpr uint64_t kLeastBytes = 256 << 10;
  return has_room_for(kLeastBytes, file.c_str());
}

LostDatabase::LostDatabase(const fs::path& path, std::string_view what_happened)
    : StorageError(
          fmt::format("{}: {} while in use, so the work on it was stopped; repeat that once the right "
                      "file is in place",
                      path.string(), what_happened)) {}

Rows::Rows(Connection& connection, sqlite3_stmt* statement, bool* in_use)
    : connection_(&connection), statement_(statement), in_use_(in_use) {}

Rows::Rows(Rows&& other) noexcept
    : connection_(other.connection_),
      statement_(std::exchange(other.statement_, nullptr)),
      in_use_(other.in_use_) {}

Rows::~Rows() {
  if (statement_ == nullptr) return;
  if (in_use_ == nullptr) {
    sqlite3_finalize(statement_);
  } else {
    sqlite3_reset(statement_);
    *in_use_ = false;
  }
}

bool Rows::next() {
  throw_if_interrupted();
  const int code = sqlite3_step(statement_);
  if (code != SQLITE_ROW && code != SQLITE_DONE) connection_->fail(code);
  return code == SQLITE_ROW;
}

bool Rows::is_null(int column) const { return sqlite3_column_type(statement_, column) == SQLITE_NULL; }
int64_t Rows::integer(int column) const { return sqlite3_column_int64(statement_, column); }
double Rows::real(int column) const { return sqlite3_column_double(statement_, column); }

std::optional<double> Rows::optional_real(int column) const {
  return is_null(column) ? std::nullopt : std::optional(real(column));
}

std::string_view Rows::view(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  if (bytes == nullptr) return "";
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

void Rows::check(int code) const {
  if (code != SQLITE_OK) connection_->fail(code);
}

void Rows::bind(int index, std::nullopt_t) { check(sqlite3_bind_null(statement_, index)); }
void Rows::bind(int index, double value) { check(sqlite3_bind_double(statement_, index, value)); }
void Rows::bind_integer(int index, int64_t value) { check(sqlite3_bind_int64(statement_, index, value)); }

// An empty view may have a null pointer, which SQLite would take for NULL.
void Rows::bind(int index, std::string_view value) {
  check(sqlite3_bind_text64(statement_, index, value.empty() ? "" : value.data(), value.size(),
                            SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Rows::bind(int index, Blob value) {
  check(sqlite3_bind_blob64(statement_, index, value.bytes.empty() ? "" : value.bytes.data(),
                            value.bytes.size(), SQLITE_TRANSIENT));
}

Connection::Connection(fs::path path, Access access) : path_(std::move(path)) {
  if (!open(access)) open(Access::on_full_disk);
}

// Returns false, with nothing open, if the disk is too full for this access.
bool Connection::open(Access access) {
  std::string name = fs::absolute(path_).string();
  int flags = access == Access::read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  if (access == Access::on_full_disk) full_disk_seen_ = std::chrono::steady_clock::now();
  if (is_on_full_disk() || (folder_is_read_only(path_) && !has_log(path_))) {
    // Reading a WAL database creates files beside it, unless it is opened as immutable. With `readonly_shm`,
    // SQLite indexes an existing log in memory.
    name = uri_of(path_) + (has_log(path_) ? "?readonly_shm=1" : "?immutable=1");
    flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI;
  }
  guard_.reset();
  const int code = sqlite3_open_v2(name.c_str(), &handle_, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> closer(handle_, sqlite3_close);
  if (code != SQLITE_OK) fail(code);
  // Closing would copy the log into the file, unchecked. The destructor allows that once it has checked.
  sqlite3_db_config(handle_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  sqlite3_busy_handler(handle_, wait_for_lock, nullptr);
  guard_ = std::make_unique<FileGuard>(handle_, path_);
  // The first read opens the log. If it fails for another cause than space, so will the caller's.
  const int first_read = sqlite3_exec(handle_, "PRAGMA schema_version", nullptr, nullptr, nullptr);
  if (!is_on_full_disk() && (sqlite3_extended_errcode(handle_) == SQLITE_IOERR_SHMSIZE ||
                             (first_read == SQLITE_CANTOPEN && !has_room(path_)))) {
    return false;
  }
  check_file();
  // A large sort would otherwise need room on a disk.
  sqlite3_exec(handle_, "PRAGMA temp_store = MEMORY", nullptr, nullptr, nullptr);
  sqlite3_commit_hook(handle_, before_commit, guard_.get());
  sqlite3_wal_hook(handle_, after_commit, guard_.get());
  handle_ = closer.release();
  return true;
}

Connection::~Connection() {
  for (const auto& [text, cached] : statements_) sqlite3_finalize(cached.statement);
  sqlite3_finalize(rollback_);
  // If a reader outlasts this writer the log stays, and a copy of the file alone would lack these writes.
  if (!is_read_only() && sqlite3_total_changes(handle_) > 0) guard_->checkpoint(SQLITE_CHECKPOINT_PASSIVE);
  if (guard_->loss().empty()) {
    sqlite3_db_config(handle_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
  } else {
    const BriefWait for_readers;
    guard_->clean_up();
  }
  sqlite3_close(handle_);
}

Rows Connection::prepare(std::string_view statement) {
  auto found = statements_.find(statement);
  if (found == statements_.end() || found->second.in_use) {
    sqlite3_stmt* prepared = nullptr;
    const int code =
        sqlite3_prepare_v2(handle_, statement.data(), static_cast<int>(statement.size()), &prepared, nullptr);
    if (code != SQLITE_OK) fail(code);
    if (found != statements_.end()) return {*this, prepared, nullptr};
    found = statements_.emplace(statement, Cached{prepared}).first;
  }
  found->second.in_use = true;
  return {*this, found->second.statement, &found->second.in_use};
}

void Connection::run_script(const std::string& statements) {
  const int code = sqlite3_exec(handle_, statements.c_str(), nullptr, nullptr, nullptr);
  if (code != SQLITE_OK) fail(code);
}

int64_t Connection::changes() const { return sqlite3_changes(handle_); }
int64_t Connection::last_insert_id() const { return sqlite3_last_insert_rowid(handle_); }
bool Connection::in_transaction() const { return sqlite3_get_autocommit(handle_) == 0; }
bool Connection::is_writing() const { return sqlite3_txn_state(handle_, "main") == SQLITE_TXN_WRITE; }
bool Connection::is_read_only() const { return sqlite3_db_readonly(handle_, "main") == 1; }

std::pair<int64_t, int64_t> Connection::content_version() {
  return {*integer("PRAGMA data_version"), sqlite3_total_changes(handle_)};
}

std::chrono::steady_clock::time_point Connection::current_as_of() const {
  return in_transaction() ? transaction_began_ : std::chrono::steady_clock::now();
}

void Connection::begin(std::string_view statement) {
  transaction_began_ = std::chrono::steady_clock::now();
  run(statement);
}

const std::string& Connection::warning() const { return guard_->warning(); }

void Connection::check_file() const {
  if (!guard_->loss().empty()) fail(SQLITE_ERROR);
}

std::string_view Connection::why_outdated() const {
  constexpr std::chrono::seconds kBetweenTries{2};  // A quota may still be in the way.
  if (const std::string_view loss = guard_->loss(); !loss.empty()) return loss;
  if (full_disk_seen_ && std::chrono::steady_clock::now() > *full_disk_seen_ + kBetweenTries &&
      has_room(path_))
    return "its disk has room again";
  return is_read_only() && guard_->was_written_without_log() ? "it was written" : "";
}

int64_t Connection::size_in_bytes() { return *integer("PRAGMA page_count") * *integer("PRAGMA page_size"); }
void Connection::shrink_log() { truncate_log(*guard_); }

void Connection::copy_to(const fs::path& destination) {
  integer("PRAGMA schema_version");  // Read first, so that an error in this file is not blamed on the copy.
  replace_file_with(destination, [this](const fs::path& partial) {
    Connection copy(partial, Access::read_write);
    copy.run_script("PRAGMA journal_mode = OFF");
    sqlite3_backup* backup = sqlite3_backup_init(copy.handle_, "main", handle_, "main");
    if (backup == nullptr) copy.fail(sqlite3_errcode(copy.handle_));
    const int code = sqlite3_backup_step(backup, -1);
    sqlite3_backup_finish(backup);
    check_file();
    if (code != SQLITE_DONE) copy.fail(code);
  });
}

void Connection::fail(int code) const {
  std::string cause = sqlite3_errmsg(handle_);
  const int system_code = sqlite3_system_errno(handle_);
  if (guard_ && !guard_->loss().empty()) throw LostDatabase(path_, guard_->loss());
  if (code == SQLITE_BUSY && has_lost_patience()) throw Interrupted();
  if (code == SQLITE_READONLY && is_on_full_disk())
    throw DiskFull(fmt::format("{}: its disk is full; {}", path_.string(), remedy_for(SQLITE_FULL)));
  const bool is_from_system = system_code != 0 && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN);
  if (is_from_system) cause += fmt::format(" ({})", std::generic_category().message(system_code));
  const std::string message = fmt::format("{}: {}; {}", path_.string(), cause, remedy_for(code));
  // SQLite does not always keep the system's code.
  if (code == SQLITE_FULL || (code == SQLITE_IOERR && !has_room(path_)) ||
      (is_from_system && (system_code == ENOSPC || system_code == EDQUOT || system_code == EFBIG))) {
    throw DiskFull(message);
  }
  throw StorageError(message);
}

void Connection::abandon_transaction() noexcept {
  if (!in_transaction()) return;
  if (rollback_ == nullptr) sqlite3_prepare_v2(handle_, "ROLLBACK", -1, &rollback_, nullptr);
  sqlite3_step(rollback_);
  sqlite3_reset(rollback_);
}

Transaction::Transaction(Connection& connection, Patience patience)
    : connection_(connection), is_open_(!connection.in_transaction()) {
  if (!is_open_) return;
  std::optional<BriefWait> brief;
  if (patience == Patience::brief) brief.emplace();
  connection_.begin("BEGIN IMMEDIATE");
  // A long transaction writes to the log before it commits.
  if (connection_.guard_->loss().empty()) return;
  connection_.abandon_transaction();
  connection_.fail(SQLITE_ERROR);
}

Transaction::~Transaction() {
  if (is_open_) connection_.abandon_transaction();
}

void Transaction::commit() {
  if (!is_open_) return;
  connection_.run("COMMIT");
  ++commits;
  is_open_ = false;
}

uint64_t commits_of_this_process() { return commits; }

Snapshot::Snapshot(Connection& connection) : connection_(connection), is_open_(!connection.in_transaction()) {
  if (is_open_) connection_.begin("BEGIN");
}

Snapshot::~Snapshot() {
  if (is_open_) connection_.abandon_transaction();
}

}  // namespace tiletune::sql
