#include "server/service/costly_reads.hpp"

#include <fmt/format.h>
#include <malloc.h>

#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>

#include "base/interruption.hpp"
#include "server/service/limits.hpp"

namespace tiletune {
namespace {

// The reads of one kind, in their order of arrival. The first few are running.
struct ReadQueue {
  std::string_view name;
  int most_running;
  int most_waiting;
  std::mutex mutex;
  std::condition_variable_any shortened;
  std::list<int> places;

  int64_t size() {
    const std::lock_guard lock(mutex);
    return std::ssize(places);
  }
};

class Turn {
 public:
  Turn(ReadQueue& queue, const std::stop_token& abandoned) : queue_(queue) {
    std::unique_lock lock(queue_.mutex);
    if (std::ssize(queue_.places) >= queue_.most_running + queue_.most_waiting)
      throw ServiceError(503, fmt::format("too many costly {}s are under way; try again", queue_.name));
    place_ = queue_.places.emplace(queue_.places.end());
    const auto may_run = [&] { return std::distance(queue_.places.begin(), place_) < queue_.most_running; };
    if (queue_.shortened.wait(lock, abandoned, may_run)) return;
    queue_.places.erase(place_);
    throw Interrupted();
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::lock_guard lock(queue_.mutex);
    queue_.places.erase(place_);
    queue_.shortened.notify_all();
  }

  bool is_awaited() const { return queue_.size() > queue_.most_running; }

 private:
  ReadQueue& queue_;
  std::list<int>::iterator place_;
};

struct CostlyReads final : ServicePart {
  explicit CostlyReads(Service& /*service*/) {}

  void write_metrics(std::string& text) override {
    constexpr std::string_view kName = "tiletune_costly_reads";
    text += fmt::format("# HELP {0} Costly reads that are running or waiting.\n# TYPE {0} gauge\n", kName);
    for (ReadQueue* queue : {&listings, &computations})
      text += fmt::format("{}{{kind=\"{}\"}} {}\n", kName, queue->name, queue->size());
  }

  ReadQueue listings{"listing", limits::kListingsAtOnce, limits::kListingsWaiting};
  ReadQueue computations{"computation", limits::kComputationsAtOnce, limits::kComputationsWaiting};
};

// A client may read as slowly as it likes, until others wait for its turn.
void send_in_turn(const std::function<void(const Sink&)>& stream, const Turn& turn, const Sink& sink) {
  std::chrono::duration<double> blocked{};
  int64_t bytes = 0;
  stream([&](std::string_view data) {
    const auto start = std::chrono::steady_clock::now();
    sink(data);
    blocked += std::chrono::steady_clock::now() - start;
    bytes += std::ssize(data);
    if (blocked > limits::kSilentTime && bytes < blocked.count() * limits::kSlowClientBytesPerSecond &&
        turn.is_awaited())
      throw std::runtime_error("the client reads too slowly, and others are waiting");
  });
}

}  // namespace

Response costly_read(Service& service, const Request& request, Cost cost,
                     const std::function<Response()>& read) {
  if (!service.options().daemon) return read();
  CostlyReads& queues = service.part<CostlyReads>();
  const auto end_turn = [cost](const Turn* turn) {
    // Each thread's heap would otherwise stay as large as its largest computation.
    if (cost == Cost::computation) malloc_trim(0);
    delete turn;
  };
  const std::shared_ptr<const Turn> turn(
      new Turn(cost == Cost::listing ? queues.listings : queues.computations, request.abandoned), end_turn);
  const Interruptible while_wanted(request.abandoned);
  Response response = read();
  if (!response.stream) return response;
  response.stream = [turn, abandoned = request.abandoned,
                     stream = std::move(response.stream)](const Sink& sink) {
    const Interruptible while_read(abandoned);
    send_in_turn(stream, *turn, sink);
  };
  return response;
}

}  // namespace tiletune
