#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "server/service/service.hpp"

namespace tiletune {

// A service's connections, all to one file, and the selector that caches what it derives from that file.
//
// When the file is replaced, the pool lends nothing until every connection is back. Only then can it open the
// new one: SQLite shares its state among a process's connections to one inode, which `cp` keeps.
class StorePool {
 public:
  explicit StorePool(const ServiceOptions& options) : options_(options) {}

  StoreLease take();
  bool has_database() const;
  const Selector& selector() const { return *selector_; }
  uint64_t reopenings() const { return reopenings_; }

 private:
  using Clock = std::chrono::steady_clock;

  ListAge list_age() const { return options_.daemon ? ListAge::may_lag : ListAge::current; }
  std::unique_ptr<Store> take_idle();
  void put_back(std::unique_ptr<Store> store);
  std::unique_ptr<Store> open();
  std::string_view why_outdated();
  void note_change(std::string_view change);
  void close_all(std::unique_lock<std::mutex>& lock);

  const ServiceOptions& options_;
  std::atomic<bool> was_opened_ = false;
  std::atomic<bool> is_read_only_ = false;
  std::atomic<bool> is_on_full_disk_ = false;
  std::atomic<uint64_t> reopenings_ = 0;
  std::optional<Selector> selector_{std::in_place, list_age()};

  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<Store>> idle_;
  size_t lent_ = 0;
  std::string_view change_;  // What happened to the file, until its connections are closed.
  Clock::time_point changed_at_;

  std::mutex opening_;
  // Never lent, so that it can always tell whether the path still leads to the others' file.
  std::optional<sql::Connection> anchor_;
  std::string_view last_change_;
};

}  // namespace tiletune
