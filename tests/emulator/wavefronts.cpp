#include "tests/emulator/wavefronts.hpp"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <cstring>

#include "tests/emulator/matrix_unit.hpp"

namespace emulator {
namespace {

using boost::context::fiber;
using tiletune::DeviceError;

constexpr int kPoison = 0xff;
constexpr size_t kStackBytes = size_t{128} << 10;

struct PendingCopy {
  void* to;
  const void* from;  // Null is zeros.
  int bytes;
  int group;
};

struct Lane {
  fiber self;
  fiber scheduler;
  std::vector<PendingCopy> copies;
  int closed_groups = 0;
  bool is_writing_shared = false;
};

void land_copies(Lane& lane, int groups_left) {
  std::erase_if(lane.copies, [&](const PendingCopy& copy) {
    if (copy.group >= lane.closed_groups - groups_left) return false;
    copy.from != nullptr ? std::memcpy(copy.to, copy.from, copy.bytes) : std::memset(copy.to, 0, copy.bytes);
    return true;
  });
}

void shuffle(std::span<const Request* const> wave) {
  for (const Request* request : wave) std::memcpy(request->result, wave[request->number % wave.size()]->a, 4);
}

void ballot(std::span<const Request* const> wave) {
  uint64_t votes = 0;
  for (size_t lane = 0; lane < wave.size(); ++lane) votes |= uint64_t{wave[lane]->number != 0} << lane;
  for (const Request* request : wave) std::memcpy(request->result, &votes, sizeof(votes));
}

class Block : Machine {
 public:
  Block(const Module& module, const tiletune::LaunchShape& shape, const void* params,
        const Conditions& conditions)
      : Machine{.block_size = {shape.threads, shape.threads_y, shape.threads_z},
                .grid = {shape.grid_x, shape.grid_y, shape.grid_z},
                .counts_banks = conditions.banks != nullptr,
                .serve = serve_lane},
        conditions_(conditions),
        module_(module),
        params_(params),
        shared_(shape.shared_bytes),
        requests_(size_t{shape.threads} * shape.threads_y * shape.threads_z),
        lanes_(requests_.size()) {
    dynamic_shared = shared_.data();
  }

  void run(Index3 index) {
    block = index;
    std::ranges::fill(shared_, kPoison);
    std::fill(module_.shared_begin, module_.shared_end, kPoison);
    for (Lane& lane : lanes_) start(lane);
    const size_t waves = (lanes_.size() + module_.wave_size - 1) / module_.wave_size;
    for (bool waiting = true; waiting;) {
      waiting = false;
      for (size_t turn = 0; turn < waves; ++turn) {
        const size_t wave = conditions_.order == WaveOrder::rising ? turn : waves - 1 - turn;
        waiting |= run_to_barrier(wave * module_.wave_size);
      }
    }
    if (fault_ != nullptr) throw DeviceError(fault_);
  }

 private:
  void start(Lane& lane) {
    static thread_local boost::context::pooled_fixedsize_stack stacks(kStackBytes);
    lane.copies.clear();
    lane.is_writing_shared = false;
    lane.self = fiber(std::allocator_arg, stacks, [this, &lane](fiber&& scheduler) {
      lane.scheduler = std::move(scheduler);
      module_.run_lane(this, params_);
      requests_[thread.x] = nullptr;
      return std::move(lane.scheduler);
    });
  }

  // False once the wave has ended.
  bool run_to_barrier(size_t first) {
    const size_t count = std::min<size_t>(module_.wave_size, lanes_.size() - first);
    const std::span<const Request* const> wave(requests_.data() + first, count);
    while (true) {
      for (thread.x = first; thread.x < first + count; ++thread.x) {
        fiber& self = lanes_[thread.x].self;
        if (self) self = std::move(self).resume();
      }
      if (counts_banks) conditions_.banks->end_instructions();
      const auto waits = [](const Request* request) {
        return request == nullptr || request->action == Action::barrier;
      };
      if (std::ranges::all_of(wave, waits)) return std::ranges::count(wave, nullptr) < std::ssize(wave);
      run_together(wave);
    }
  }

  void run_together(std::span<const Request* const> wave) const {
    const auto follows = [&](const Request* request) {
      return request != nullptr && request->action == wave[0]->action;
    };
    if (std::ssize(wave) != module_.wave_size || !std::ranges::all_of(wave, follows)) {
      throw DeviceError("only some lanes reached an instruction that needs the whole wave");
    }
    switch (wave[0]->action) {
      case Action::shuffle:
        return shuffle(wave);
      case Action::ballot:
        return ballot(wave);
      case Action::multiply:
        return multiply(wave);
      case Action::read_transposed:
        return read_transposed(wave);
      default:
        return load_matrices(wave, wave[0]->action != Action::load_matrices);
    }
  }

  static void serve_lane(Machine* machine, const Request* request) {
    static_cast<Block*>(machine)->serve_request(*request);
  }

  void serve_request(const Request& request) {
    Lane& lane = lanes_[thread.x];
    switch (request.action) {
      case Action::copy_async:
        return start_copy(lane, request);
      case Action::close_copy_group:
        ++lane.closed_groups;
        return;
      case Action::wait_for_copy_groups:
        return land_copies(lane, request.number);
      case Action::note_read:
      case Action::note_write:
        return note_access(lane, request);
      case Action::wait_for_shared_writes:
        lane.is_writing_shared = false;
        return;
      default:
        if (request.action == Action::barrier && lane.is_writing_shared)
          fault_ = "a barrier came before the wait for a write to shared memory";
        requests_[thread.x] = &request;
        lane.scheduler = std::move(lane.scheduler).resume();
    }
  }

  void start_copy(Lane& lane, const Request& request) {
    if ((reinterpret_cast<uintptr_t>(request.result) | reinterpret_cast<uintptr_t>(request.a)) %
            request.number !=
        0)
      fault_ = "a misaligned copy to shared memory";
    std::memset(request.result, kPoison, request.number);
    lane.copies.push_back({request.result, request.a, request.number, lane.closed_groups});
  }

  void note_access(Lane& lane, const Request& request) {
    const bool is_write = request.action == Action::note_write;
    lane.is_writing_shared |= is_write;
    if (!counts_banks) return;
    const auto address = static_cast<const unsigned char*>(request.a) - module_.shared_begin;
    conditions_.banks->note(static_cast<int>(thread.x) % module_.wave_size,
                            {static_cast<int>(address), request.number, is_write});
  }

  const Conditions& conditions_;
  const Module& module_;
  const void* params_;
  std::vector<unsigned char> shared_;
  std::vector<const Request*> requests_;  // What each lane waits at; null once it has ended.
  std::vector<Lane> lanes_;
  const char* fault_ = nullptr;  // Thrown once the fibers have ended.
};

}  // namespace

void run_grid(const Module& module, const tiletune::LaunchShape& shape, const void* params,
              const Conditions& conditions) {
  Block block(module, shape, params, conditions);
  for (unsigned z = 0; z < shape.grid_z; ++z) {
    for (unsigned y = 0; y < shape.grid_y; ++y) {
      for (unsigned x = 0; x < shape.grid_x; ++x) block.run({x, y, z});
    }
  }
}

}  // namespace emulator
