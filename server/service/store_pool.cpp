#include "server/service/store_pool.hpp"

#include <fmt/format.h>

#include <utility>

#include "db/store/file_state.hpp"
#include "server/service/log.hpp"

namespace tiletune {

StoreLease StorePool::take() {
  for (;;) {
    std::unique_ptr<Store> store = take_idle();
    std::string_view change;
    try {
      // Opening a deleted file would create it.
      change = store ? store->connection().why_outdated() : why_outdated();
      if (!store && change.empty()) {
        store = open();
        change = why_outdated();
      }
    } catch (...) {
      put_back(std::move(store));
      throw;
    }
    if (change.empty())
      return {store.release(), [this](Store* returned) { put_back(std::unique_ptr<Store>(returned)); }};
    note_change(change);
    put_back(std::move(store));
  }
}

bool StorePool::has_database() const {
  std::error_code error;
  return was_opened_ || std::filesystem::exists(options_.database, error) || error;
}

// Each call that returns needs a put_back, even if there was no idle connection.
std::unique_ptr<Store> StorePool::take_idle() {
  std::unique_lock lock(mutex_);
  if (!change_.empty()) close_all(lock);
  ++lent_;
  if (idle_.empty()) return nullptr;
  std::unique_ptr<Store> store = std::move(idle_.back());
  idle_.pop_back();
  return store;
}

void StorePool::put_back(std::unique_ptr<Store> store) {
  constexpr size_t kMostIdle = 32;
  std::unique_lock lock(mutex_);
  if (store && idle_.size() < kMostIdle) idle_.push_back(std::move(store));
  if (store) {
    lock.unlock();
    store.reset();
    lock.lock();
  }
  if (--lent_ == 0) returned_.notify_all();
}

std::unique_ptr<Store> StorePool::open() {
  sql::Access access = options_.read_only ? sql::Access::read_only : sql::Access::read_write;
  std::unique_lock lock(opening_);
  if (anchor_) {
    // Later connections share the first one's state, so they cannot tell by themselves that the disk is full.
    if (anchor_->is_on_full_disk()) access = sql::Access::on_full_disk;
    lock.unlock();
    return std::make_unique<Store>(options_.database, access);
  }
  // An empty database must not take a deleted one's place unasked, nor be written over a copy that has begun.
  if (was_opened_ && FileState::of(options_.database.c_str()).size == 0)
    throw sql::LostDatabase(options_.database, last_change_);
  auto store = std::make_unique<Store>(options_.database, access);
  if (store->connection().is_on_full_disk()) access = sql::Access::on_full_disk;
  is_on_full_disk_ = access == sql::Access::on_full_disk;
  is_read_only_ = anchor_.emplace(options_.database, access).is_read_only();
  for (const std::string& warning : {store->connection().warning(), store->warning()}) {
    if (!warning.empty()) log(LogLevel::warning, warning);
  }
  if (was_opened_.exchange(true) && options_.daemon) log(LogLevel::info, "the database was opened again");
  return store;
}

std::string_view StorePool::why_outdated() {
  const std::lock_guard lock(opening_);
  return anchor_ ? anchor_->why_outdated() : "";
}

void StorePool::note_change(std::string_view change) {
  const std::lock_guard lock(mutex_);
  if (!change_.empty()) return;
  change_ = change;
  changed_at_ = Clock::now();
  if (!options_.daemon || is_on_full_disk_) return;
  log(LogLevel::warning,
      fmt::format("{}: {} while in use; what this daemon stored, and its sweeps, stay with the earlier file",
                  options_.database.string(), change));
}

void StorePool::close_all(std::unique_lock<std::mutex>& lock) {
  // The file's -wal and -shm may be about to follow it.
  constexpr std::chrono::milliseconds kPause{250};
  constexpr std::chrono::seconds kLongestWait{2};
  // A command's results belong in the file that it began with.
  if (!options_.daemon && !is_read_only_) throw sql::LostDatabase(options_.database, change_);
  const Clock::time_point changed_at = changed_at_;
  const auto is_closed = [this, earlier = reopenings()] { return reopenings_ != earlier; };
  returned_.wait_until(lock, changed_at + kPause, is_closed);
  if (!returned_.wait_until(lock, changed_at + kLongestWait, [&] { return lent_ == 0 || is_closed(); }))
    throw sql::LostDatabase(options_.database, change_);
  if (is_closed()) return;
  anchor_.reset();
  idle_.clear();
  selector_.emplace(list_age());
  last_change_ = std::exchange(change_, "");
  ++reopenings_;
  returned_.notify_all();
}

}  // namespace tiletune
