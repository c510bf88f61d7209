#include "server/sweep/search/finals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <exception>

#include "server/sweep/search/effort.hpp"
#include "server/sweep/search/race.hpp"
#include "server/sweep/search/statistics.hpp"

namespace tiletune::sweep {
namespace {

constexpr int kMostRepeatedRaces = 2;
constexpr int kLapsToSettle = 3;
constexpr int kMostRestarts = 3;
constexpr double kSustainedMargin = 1.10;
constexpr Seconds kSustainedRaceAndRest{2};

// Times the laps of a race, and compares each with the config's time before it. A lap that is off is timed
// again once the device is steady.
class WatchedRace {
 public:
  WatchedRace(ProblemTimings& timings, Yardstick& yardstick, const std::vector<size_t>& configs,
              Effort effort)
      : timings_(timings), yardstick_(yardstick), effort_(effort) {
    for (const size_t config : configs) entrants_.push_back({config, timings.entries()[config].adjusted()});
  }

  RaceResult run() {
    for (;; ++restarts_) {
      try {
        return race(
            entrants_.size(), effort_.race_rounds, [this](size_t index) { return lap(index); },
            [this](int rounds) { return timings_.limit().ends_race(rounds); });
      } catch (const Spoiled&) {
        for (Entrant& entrant : entrants_) entrant.has_raced = false;
      }
    }
  }

  std::optional<double> error_of(size_t index) const { return entrants_[index].error; }

 private:
  // The laps so far cannot be compared with those to come.
  struct Spoiled : std::exception {};

  struct Entrant {
    size_t config;
    std::optional<double> expected;  // Its latest time, adjusted.
    std::optional<double> error;
    bool has_raced = false;
  };

  std::vector<double> lap(size_t index) {
    Entrant& entrant = entrants_[index];
    std::vector<double> times = samples_of(entrant);
    bool is_spoiled = false;
    const double slowness = yardstick_.slowness();
    if (!times.empty() && entrant.expected &&
        !yardstick_.is_as_expected(median(times), *entrant.expected * slowness)) {
      yardstick_.check();
      times = samples_of(entrant);
      // If the device is as before and the config is not, then its earlier laps were the disturbed ones.
      is_spoiled = !yardstick_.agree(yardstick_.slowness(), slowness) ||
                   (entrant.has_raced && !times.empty() &&
                    !yardstick_.agree(median(times), *entrant.expected * slowness));
    }
    if (!times.empty()) note(entrant, median(times));
    // First timings had nothing to be compared with, so the yardstick has to vouch for them.
    if (index + 1 == entrants_.size() && std::exchange(has_first_timings_, false))
      is_spoiled |= !yardstick_.check();
    if (is_spoiled && restarts_ < kMostRestarts && !timings_.limit().has_budget_ended()) throw Spoiled();
    return times;
  }

  std::vector<double> samples_of(Entrant& entrant) {
    if (timings_.entries()[entrant.config].status != Status::ok) return {};
    Reading reading = timings_.measure(entrant.config, {.samples = effort_.race_samples});
    if (reading.error) entrant.error = reading.error;
    return std::move(reading.nanoseconds);
  }

  void note(Entrant& entrant, double nanoseconds) {
    if (!entrant.expected) {
      has_first_timings_ = true;
      timings_.set_time(entrant.config, nanoseconds, yardstick_.slowness());
      if (!yardstick_.has_config()) yardstick_.choose_config();
    }
    entrant.expected = nanoseconds / yardstick_.slowness();
    entrant.has_raced = true;
  }

  ProblemTimings& timings_;
  Yardstick& yardstick_;
  Effort effort_;
  std::vector<Entrant> entrants_;
  bool has_first_timings_ = false;
  int restarts_ = 0;
};

}  // namespace

// If the device slows down during a race, configs that dropped out early or never entered look faster than
// the winner. The winner then races again with those, so that the stored times agree with the result.
std::optional<size_t> Finals::hold_race(std::vector<size_t> configs, double expected_nanoseconds) {
  // A stored winner gives way only to a sweep that has timed it, or to a faster time.
  const std::optional<size_t> holder = timings_.outdated_leader();
  if (holder && std::ranges::count(configs, *holder) == 0) configs.push_back(*holder);
  std::optional<size_t> winner = race_once(std::move(configs), expected_nanoseconds);
  for (int repeat = 0; winner && is_upset(*winner) && !timings_.limit().has_budget_ended(); ++repeat) {
    if (repeat == kMostRepeatedRaces) return settle_by_time(*winner);
    std::vector<size_t> rivals = timings_.faster_than(time_of(*winner));
    rivals.push_back(*winner);
    winner = race_once(std::move(rivals), time_of(*winner));
  }
  return winner;
}

double Finals::time_of(size_t config) const { return *timings_.entries()[config].nanoseconds; }

bool Finals::is_upset(size_t winner) const {
  return !timings_.faster_than(time_of(winner) / kWidestTie).empty();
}

// The last resort on a device that keeps changing. Each config that still looks faster is timed once more,
// and wins if it is.
std::optional<size_t> Finals::settle_by_time(size_t winner) {
  const int samples = kLapsToSettle * effort_for(time_of(winner)).race_samples;
  for (const size_t config : timings_.faster_than(time_of(winner) / kWidestTie)) {
    const Reading reading = timings_.measure(config, {.samples = samples});
    if (reading.ok()) keep(config, reading);
  }
  drop_failed();
  if (!timings_.entries()[winner].nanoseconds) return std::nullopt;
  return is_upset(winner) ? timings_.ranking().front() : winner;
}

void Finals::keep(size_t config, const Reading& reading) {
  std::erase_if(raced_, [&](const auto& entry) { return entry.first == config; });
  raced_.emplace_back(config, timings_.row_of(config, reading));
  timings_.set_time(config, *raced_.back().second.nanoseconds, yardstick_.slowness());
}

// A correct row after a failure would count as a retest.
void Finals::drop_failed() {
  std::erase_if(raced_,
                [&](const auto& entry) { return timings_.entries()[entry.first].status != Status::ok; });
}

std::optional<size_t> Finals::race_once(std::vector<size_t> configs, double expected_nanoseconds) {
  std::ranges::sort(configs);
  timings_.announce(configs);
  WatchedRace watched(timings_, yardstick_, configs, effort_for(expected_nanoseconds));
  const RaceResult result = watched.run();

  const auto works = [&](size_t entrant) {
    return timings_.entries()[configs[entrant]].status == Status::ok;
  };
  drop_failed();
  for (size_t entrant = 0; entrant < configs.size(); ++entrant) {
    if (result.samples[entrant].empty() || !works(entrant)) continue;
    keep(configs[entrant], {.nanoseconds = result.samples[entrant], .error = watched.error_of(entrant)});
  }
  if (!result.winner || !works(*result.winner)) return std::nullopt;
  return configs[*result.winner];
}

// The cold winner, and then the fastest of the others. So none that is left out has a lower time than one
// that is in.
std::vector<size_t> Finals::leaders_behind(size_t cold_winner) const {
  const double winning_time = time_of(cold_winner);
  std::vector<size_t> leaders{cold_winner};
  for (const size_t config : timings_.ranking()) {
    if (leaders.size() >= most_sustained_entrants(winning_time) ||
        time_of(config) > winning_time * kSustainedMargin)
      break;
    const auto is_own = [&](const auto& entry) { return entry.first == config; };
    if (config != cold_winner && std::ranges::any_of(raced_, is_own)) leaders.push_back(config);
  }
  return leaders;
}

Measurement& Finals::row_of(size_t config) {
  return std::ranges::find_if(raced_, [&](const auto& entry) { return entry.first == config; })->second;
}

std::optional<size_t> Finals::race_under_load(size_t cold_winner,
                                              const std::function<void(const std::string&)>& warn) {
  const std::vector<size_t> leaders = leaders_behind(cold_winner);
  if (leaders.size() < 2) return cold_winner;
  if (!timings_.limit().has_room_for(kSustainedRaceAndRest)) return cold_winner;
  const SustainedResult result = race_sustained(timings_, leaders);
  const size_t watched = result.winner.value_or(cold_winner);
  if (!cool_down(timings_, watched, row_of(watched).spread.value_or(0))) {
    warn(
        "a device stayed slow after a race under load, so the times of the problems after it may be too "
        "long; "
        "--no-sustain leaves that race out");
  }
  drop_failed();
  if (!result.winner || timings_.entries()[*result.winner].status != Status::ok) return std::nullopt;
  adopt(result);
  return result.winner;
}

// Rows also keep their cold times, which are all that other configs have.
void Finals::adopt(const SustainedResult& result) {
  for (const SustainedResult::Entrant& entrant : result.entrants) {
    if (timings_.entries()[entrant.config].status != Status::ok) continue;
    row_of(entrant.config).nanoseconds_under_load = entrant.nanoseconds;
    row_of(entrant.config).reason =
        entrant.config == result.winner
            ? fmt::format("it won under load, at {:.1f} us", entrant.nanoseconds / 1e3)
            : fmt::format("under load it took {:.1f} us against the winner's {:.1f}",
                          entrant.nanoseconds / 1e3, result.winner_nanoseconds / 1e3);
  }
}

void Finals::publish(std::optional<size_t> winner) {
  // Store the winner last. A later sweep takes any newer row as a sign that this one was interrupted.
  std::ranges::stable_partition(raced_, [&](const auto& entry) { return entry.first != winner; });
  std::vector<Measurement> rows;
  for (auto& [config, row] : raced_) {
    row.role = !winner ? Role::candidate : config == winner ? Role::winner : Role::finalist;
    rows.push_back(std::move(row));
  }
  raced_.clear();
  timings_.store(std::move(rows));
}

}  // namespace tiletune::sweep
