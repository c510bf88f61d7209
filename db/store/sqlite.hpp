#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>

struct sqlite3;
struct sqlite3_stmt;

namespace tiletune {

// The message names the database's path, the cause and the remedy.
class StorageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace sql {

struct Blob {
  std::string_view bytes;
};

class LostDatabase : public StorageError {
 public:
  LostDatabase(const std::filesystem::path& path, std::string_view what_happened);
};

// A write failed for lack of space or quota. What was stored before is intact.
class DiskFull : public StorageError {
 public:
  using StorageError::StorageError;
};

// Whether the file's disk has room for some writes. This does not see quotas.
bool has_room(const std::filesystem::path& file);

class Connection;
class FileGuard;

// A running statement: `for (auto row = db.query("SELECT ...", x); row.next();) use(row.integer(0));`
class Rows {
 public:
  Rows(Rows&& other) noexcept;
  Rows& operator=(Rows&&) = delete;
  ~Rows();

  bool next();

  bool is_null(int column) const;
  int64_t integer(int column) const;
  double real(int column) const;
  std::optional<double> optional_real(int column) const;
  std::string text(int column) const { return std::string(view(column)); }
  // Text or a blob, valid until the next row. NULL is empty.
  std::string_view view(int column) const;

 private:
  friend class Connection;
  Rows(Connection& connection, sqlite3_stmt* statement, bool* in_use);

  void bind(int index, std::nullopt_t);
  void bind(int index, double value);
  void bind(int index, std::string_view value);
  void bind(int index, const std::string& value) { bind(index, std::string_view(value)); }
  void bind(int index, const char* value) { bind(index, std::string_view(value)); }
  void bind(int index, Blob value);
  void bind_integer(int index, int64_t value);
  void check(int code) const;

  template <class T>
    requires std::integral<T> || std::is_enum_v<T>
  void bind(int index, T value) {
    bind_integer(index, static_cast<int64_t>(value));
  }

  template <class T>
  void bind(int index, const std::optional<T>& value) {
    value ? bind(index, *value) : bind(index, std::nullopt);
  }

  Connection* connection_;
  sqlite3_stmt* statement_;
  bool* in_use_;  // Null for a statement outside the connection's cache.
};

// Even reading usually needs room for an index file. `on_full_disk` reads without, and its writes throw
// DiskFull. The other two fall back to it.
enum class Access { read_write, read_only, on_full_disk };

// One connection, for one thread at a time. It keeps its prepared statements, and waits for other writers.
// Once its file has been deleted, renamed, replaced or overwritten, every write throws LostDatabase.
class Connection {
 public:
  Connection(std::filesystem::path path, Access access);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Values are integers, enums, doubles, strings, Blobs, or optionals of those.
  template <class... Values>
  [[nodiscard]] Rows query(std::string_view statement, const Values&... values) {
    Rows rows = prepare(statement);
    [[maybe_unused]] int index = 0;
    (rows.bind(++index, values), ...);
    return rows;
  }

  // Returns the number of rows changed.
  template <class... Values>
  int64_t run(std::string_view statement, const Values&... values) {
    for (Rows rows = query(statement, values...); rows.next();) {
    }
    return changes();
  }

  // The first column of the first row, unless there is none or it is NULL.
  template <class... Values>
  std::optional<int64_t> integer(std::string_view statement, const Values&... values) {
    Rows rows = query(statement, values...);
    return rows.next() && !rows.is_null(0) ? std::optional(rows.integer(0)) : std::nullopt;
  }

  void run_script(const std::string& statements);
  void abandon_transaction() noexcept;
  int64_t last_insert_id() const;
  bool in_transaction() const;
  bool is_writing() const;
  bool is_read_only() const;
  bool is_on_full_disk() const { return full_disk_seen_.has_value(); }
  // Differs whenever the content does. It means nothing while this connection is writing.
  std::pair<int64_t, int64_t> content_version();
  // Reads see all that was committed before this time.
  std::chrono::steady_clock::time_point current_as_of() const;
  // Throws LostDatabase as a write would. Reads do not check, so call it after a long one.
  void check_file() const;
  // Why the file must be opened again and all that was derived from it dropped, or else nothing. Besides a
  // lost file, that holds for a read-only one without a log once it has changed at all, and for one
  // on a full disk once there is room.
  std::string_view why_outdated() const;
  // What opening found that the user should know. Usually empty.
  const std::string& warning() const;
  const std::filesystem::path& path() const { return path_; }

  int64_t size_in_bytes();
  // Moves the write-ahead log into the file and empties it, unless a reader is in the way.
  void shrink_log();

  // Writes a consistent copy, while others go on writing. The file appears whole or not at all.
  void copy_to(const std::filesystem::path& destination);

 private:
  friend class Rows;
  friend class Snapshot;
  friend class Transaction;
  struct Cached {
    sqlite3_stmt* statement = nullptr;
    bool in_use = false;
  };
  struct TextHash {
    using is_transparent = void;
    size_t operator()(std::string_view text) const { return std::hash<std::string_view>{}(text); }
  };

  bool open(Access access);
  void begin(std::string_view statement);
  Rows prepare(std::string_view statement);
  int64_t changes() const;
  [[noreturn]] void fail(int code) const;

  std::filesystem::path path_;
  sqlite3* handle_ = nullptr;
  sqlite3_stmt* rollback_ = nullptr;
  std::unique_ptr<FileGuard> guard_;
  std::optional<std::chrono::steady_clock::time_point> full_disk_seen_;
  std::chrono::steady_clock::time_point transaction_began_;
  std::unordered_map<std::string, Cached, TextHash, std::equal_to<>> statements_;
};

// How long to wait for another writer: ten minutes, or a moment.
enum class Patience { full, brief };

// Takes the write lock at once, and rolls back unless committed. Inside another transaction it joins that
// one.
class Transaction {
 public:
  explicit Transaction(Connection& connection, Patience patience = Patience::full);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void commit();

 private:
  Connection& connection_;
  bool is_open_;
};

// While it lives, reads see one state of the database. Write only after it has ended.
class Snapshot {
 public:
  explicit Snapshot(Connection& connection);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot();

 private:
  Connection& connection_;
  bool is_open_;
};

}  // namespace sql
}  // namespace tiletune
