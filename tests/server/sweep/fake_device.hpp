#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "schemas/ops/gemm.hpp"
#include "server/sweep/search/tuner.hpp"

namespace tiletune::sweep::testing {

// A runner whose configs take the times that a test gives them, with what a sweep of one problem recorded.
struct FakeDevice : Runner {
  explicit FakeDevice(const std::vector<double>& true_times) {
    for (const double time : true_times) add("v1:" + std::to_string(job.space.size()), time);
  }

  // A time of 0 fails.
  void add(const std::string& config, double time) {
    job.space.push_back(config);
    times[config] = time;
  }

  TaskOutcome sweep() {
    const auto record = [&](const std::vector<Measurement>& more) {
      rows.insert(rows.end(), more.begin(), more.end());
    };
    return tune(watched, job, options, record, [](double) {});
  }

  RunnerInfo start(Seconds, std::stop_token) override { return {}; }
  void end() override { ++restarts; }
  ProblemSpace space(const std::string&) override { return {job.space}; }
  void finish(const std::string&) override {}

  bool compile(const std::string&, const std::vector<std::string>& configs, bool) override {
    announced.insert(announced.end(), configs.begin(), configs.end());
    return compiles_ahead;
  }

  Reading measure(const std::string&, const std::string& config, const Sampling& sampling) override {
    asked.push_back(config);
    samples += sampling.samples;
    Reading reading{.status = times.at(config) > 0 ? Status::ok : Status::failed};
    std::normal_distribution<double> normal;
    const double level = time_now(config, sampling) * (1 + noise_per_ask * normal(random));
    for (int sample = 0; sample < sampling.samples; ++sample) {
      reading.nanoseconds.push_back(level * (1 + noise_per_sample * normal(random)));
    }
    if (tamper) tamper(config, reading);
    if (sampling.cutoff && reading.nanoseconds.front() > *sampling.cutoff) reading.nanoseconds.resize(1);
    if (!reading.ok()) reading.nanoseconds.clear();
    return reading;
  }

  bool sustains() const override { return !loaded_times.empty(); }

  void rest(Seconds duration) override {
    rested += duration;
    if (rested >= cooling) load = {};
  }

  // Load throttles the device only once it has lasted a while, and then slows cold timings too.
  double time_now(const std::string& config, const Sampling& sampling) {
    if (sampling.sustain) {
      load += *sampling.sustain;
      rested = {};
      under_load += *sampling.sustain + sampling.samples * Seconds(std::max(5e-3, times.at(config) / 1e9));
    }
    if (!is_throttled()) return times.at(config);
    return sampling.sustain ? loaded_times.at(config) : times.at(config) * throttled_slowness;
  }

  bool is_throttled() const { return load >= Seconds(0.1); }

  Job job{.problem = GemmProblem{}};
  SweepOptions options{.space = Space::full};
  WatchedRunner watched{*this, Seconds(60), {}};
  std::map<std::string, double> times;
  std::map<std::string, double> loaded_times;  // If there are none, the runner cannot time under load.
  double throttled_slowness = 1.2;
  Seconds cooling{0.3};
  double noise_per_sample = 0;
  double noise_per_ask = 0;
  bool compiles_ahead = false;
  std::mt19937_64 random{1};  // NOLINT(bugprone-random-generator-seed)
  std::function<void(const std::string& config, Reading&)> tamper;

  std::vector<std::string> asked;
  std::vector<std::string> announced;
  std::vector<Measurement> rows;
  int samples = 0;
  int restarts = 0;
  Seconds load{};
  Seconds rested{};
  Seconds under_load{};
};

}  // namespace tiletune::sweep::testing
