#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <typeindex>
#include <vector>

#include "db/store/changes.hpp"

// A view is what queries need to know of many problems at once, such as where they lie. It never changes, so
// threads share it without locks. Its tracker makes the next view from just the problems that were written.
namespace tiletune {

// What a view is of.
struct Scope {
  std::vector<const Series*> series;  // Of one operation. They last only for the call.
  std::vector<DataType> types;
  std::string perfconfig;
  bool without_variants = false;
};

// What was added since the last view. Some of the problems may be other series'.
struct Additions {
  std::vector<int64_t> series;
  std::vector<ChangedProblem> problems;
};

// The changed problem, if the series could have it under one of these input types.
std::optional<Problem> problem_in_scope(const ChangedProblem& changed, const Series& series,
                                        const std::vector<DataType>& types);

// An implementation has a type `View`, and a constructor that reads a Scope from a Store.
class Tracker {
 public:
  virtual ~Tracker() = default;
  virtual void update(Store& store, const Additions& additions) = 0;
  virtual std::shared_ptr<const void> make_view() = 0;
  virtual size_t rough_bytes() const = 0;
};

// Another thread has moved a view past the state that this connection reads. Read again in a new snapshot.
struct ViewIsNewer : std::exception {
  const char* what() const noexcept override { return "a cached view is newer than this snapshot"; }
};

// Keeps the most recently used views of one database, up to a limit on memory. It is thread-safe. Threads
// that want the same view wait while one of them updates it.
class ViewCache {
 public:
  // What to do if another thread has been updating the view for long.
  enum class IfBusy { wait, give_null };

  // The view of exactly the state that the store reads. Throws ViewIsNewer.
  template <class Kind>
  std::shared_ptr<const typename Kind::View> get(Store& store, const Scope& scope,
                                                 IfBusy if_busy = IfBusy::wait) {
    const auto make = [](Store& from, const Scope& of) -> std::unique_ptr<Tracker> {
      return std::make_unique<Kind>(from, of);
    };
    return std::static_pointer_cast<const typename Kind::View>(
        get(store, scope, if_busy, typeid(Kind), make));
  }

 private:
  using Make = std::unique_ptr<Tracker> (*)(Store&, const Scope&);
  using Key = std::tuple<std::type_index, std::vector<int64_t>, std::vector<DataType>, std::string, bool>;
  struct Entry;
  struct Slot {
    std::shared_ptr<Entry> entry;
    uint64_t last_used = 0;
    size_t bytes = 0;
  };

  std::shared_ptr<const void> get(Store& store, const Scope& scope, IfBusy if_busy, std::type_index kind,
                                  Make make);
  std::shared_ptr<Entry> entry_of(const Key& key);
  void weigh(const Key& key, size_t bytes);

  std::mutex mutex_;
  std::map<Key, Slot> slots_;
  uint64_t uses_ = 0;
  size_t bytes_ = 0;
};

}  // namespace tiletune
