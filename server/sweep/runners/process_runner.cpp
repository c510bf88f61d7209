#include "server/sweep/runners/process_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "kernels/space/perfconfig.hpp"
#include "server/sweep/runners/protocol.hpp"

namespace tiletune::sweep {
namespace {

using namespace std::chrono_literals;
using protocol::BadReply;

// Generous, since starting may import a framework over NFS, computing a reference may take minutes on a CPU,
// and a config may be far back in the compile queue.
constexpr Seconds kLeastAskTimeout = 120s;
constexpr Seconds kLeastPrepareTimeout = 1800s;
constexpr auto kGrace = 1000ms;

struct Exited : BadReply {
  explicit Exited(const ChildProcess& process)
      : BadReply(process.exit_description()), from_outside(process.was_ended_from_outside()) {}
  bool from_outside;
};

Reading failure(const BadReply& cause) {
  return {.status = Status::failed, .reason = fmt::format("the runner {}", cause.what())};
}

class ProcessRunner : public Runner {
 public:
  ProcessRunner(Program program, std::string name) : program_(std::move(program)), name_(std::move(name)) {}
  ~ProcessRunner() override {
    try {
      if (process_) process_->end(kGrace);
    } catch (const std::exception&) {
      process_.reset();
    }
  }

  RunnerInfo start(Seconds timeout, std::stop_token stop) override {
    timeout_ = timeout;
    stop_ = std::move(stop);
    ensure_running();
    return *info_;
  }

  void end() override { end_process(kGrace); }

  ProblemSpace space(const std::string& problem) override {
    protocol::Space space;
    try {
      space = with_second_chance(
          [&] { return ask(protocol::space_ask(problem), protocol::read_space, ask_timeout()); });
    } catch (const BadReply& cause) {
      throw ProblemFault("asked for the space, " + failure(cause).reason, false);
    }
    if (!space.configs.empty()) return {in_canonical_spelling(problem, std::move(space.configs)), space.work};
    throw ProblemFault(space.reason.empty() ? "the runner has no config for it" : space.reason,
                       !space.failed);
  }

  bool compile(const std::string& problem, const std::vector<std::string>& configs, bool first) override {
    if (compiles_ == false) return false;
    if (configs.empty() && compiles_) return true;
    ensure_running();
    Compilation& entry = backlog_.emplace_back(Compilation{problem, {}, first});
    for (const std::string& config : configs) entry.configs.push_back(as_spelled(problem, config));
    send_backlog();
    return compiles_.value_or(false);
  }

  void finish(const std::string& problem) override {
    const auto is_done = [&](const Compilation& entry) { return entry.problem == problem; };
    sent_ -= std::count_if(backlog_.begin(), backlog_.begin() + sent_, is_done);
    std::erase_if(backlog_, is_done);
  }

  Reading measure(const std::string& problem, const std::string& config, const Sampling& sampling) override {
    ensure_running();
    send_backlog();
    try {
      return with_second_chance([&] { return measure_once(problem, config, sampling); });
    } catch (const BadReply& cause) {
      if (prepared_ever_ != problem && prepares_ == true) throw ProblemFault(failure(cause).reason, false);
      for (Compilation& entry : backlog_) std::erase(entry.configs, as_spelled(problem, config));
      return failure(cause);
    }
  }

  bool sustains() const override { return info_ && info_->sustains; }

  void rest(Seconds duration) override { Backoff(duration, duration).pause(stop_); }

 private:
  struct Compilation {
    std::string problem;
    std::vector<std::string> configs;
    bool first;
  };

  Seconds ask_timeout() const { return std::max(timeout_, kLeastAskTimeout); }
  Seconds prepare_timeout() const { return std::max(timeout_, kLeastPrepareTimeout); }
  // A runner that awaits keeps to the timeout by itself, where only it can tell work from waiting.
  std::optional<Seconds> told_timeout() const {
    return info_->awaits ? std::optional(timeout_) : std::nullopt;
  }

  // Configs are stored in canonical form. Remembers the runner's own spellings, to use when talking to it.
  std::vector<std::string> in_canonical_spelling(const std::string& problem,
                                                 std::vector<std::string> configs) {
    if (!has_version_tables(info_->kernels)) return configs;
    const ConfigContext context = context_of(info_->kernels, info_->device.arch, parse_problem(problem));
    std::map<std::string, std::string>& spellings = spellings_[{context.op, context.type}];
    std::set<std::string> seen;
    std::vector<std::string> canonical;
    for (const std::string& config : configs) {
      // An unreadable one has a perfconfig version newer than this release.
      const auto parsed = parse_if_readable(config, context);
      const std::string& text = parsed ? parsed->text : config;
      if (!seen.insert(text).second) continue;
      spellings.erase(text);
      if (text != config) spellings[text] = config;
      canonical.push_back(text);
    }
    // Without any, `as_spelled` need not parse the problem for each config.
    if (spellings.empty()) spellings_.erase({context.op, context.type});
    return canonical;
  }

  std::string as_spelled(const std::string& problem, const std::string& config) const {
    if (spellings_.empty()) return config;
    const ConfigContext context = context_of(info_->kernels, info_->device.arch, parse_problem(problem));
    const auto spellings = spellings_.find({context.op, context.type});
    return spellings != spellings_.end() && spellings->second.contains(config) ? spellings->second.at(config)
                                                                               : config;
  }

  void ensure_running() {
    if (process_) return;
    RunnerInfo info;
    try {
      process_ = std::make_unique<ChildProcess>(program_, name_);
      info = ask(protocol::describe_ask(), protocol::read_description, ask_timeout());
    } catch (const BadReply& cause) {
      throw DeviceFault("asked to describe itself, " + failure(cause).reason);
    } catch (const std::system_error& error) {
      throw DeviceFault(error.what());
    }
    if (info_ && info != *info_) throw DeviceFault("the runner came back as another build or device");
    info_ = std::move(info);
    if (program_.arguments.front() == kOwnProgram) prepares_ = true;
  }

  void end_process(std::chrono::milliseconds grace) {
    const auto process = std::move(process_);
    prepared_.clear();
    awaited_.clear();
    compiling_ = false;
    sent_ = 0;
    if (process && !process->end(grace)) throw DeviceFault("the runner is stuck, and cannot be killed");
  }

  // Sends one request. If it throws BadReply, the process has been ended.
  template <class Result>
  Result ask(const std::string& line, Result (*read)(std::string_view), Seconds timeout) {
    try {
      const ChildProcess::Reply reply = process_->exchange(line, timeout, stop_);
      switch (reply.outcome) {
        case ChildProcess::Outcome::line:
          return read(reply.line);
        case ChildProcess::Outcome::timed_out:
          throw BadReply(fmt::format("timed out after {:g} s", timeout.count()));
        case ChildProcess::Outcome::too_long:
          throw BadReply("wrote a line without end");
        case ChildProcess::Outcome::exited:
          break;
      }
      if (!process_->end(kGrace)) throw DeviceFault("the runner is stuck, and cannot be killed");
      throw Exited(*process_);
    } catch (...) {
      end_process(0ms);
      throw;
    }
  }

  // Retries the step once if the process was killed from outside, or died while compiling other configs in
  // the background. A fresh process that compiles nothing else shows whether the step itself is the cause.
  template <class Step>
  auto with_second_chance(const Step& step) -> decltype(step()) {
    ensure_running();
    const bool was_compiling = compiling_;
    bool was_killed = false;
    try {
      return step();
    } catch (const Exited& cause) {
      was_killed = cause.from_outside;
      if (!was_killed && !was_compiling) throw;
    }
    ensure_running();
    auto result = step();
    if (!was_killed) backlog_.clear();
    return result;
  }

  // Sends the compile requests that this process has not seen yet. After a restart, that is all of them.
  void send_backlog() {
    try {
      while (sent_ < backlog_.size()) {
        const Compilation& entry = backlog_[sent_++];
        const std::string line =
            protocol::compile_ask(entry.problem, entry.configs, entry.first, told_timeout());
        const protocol::Reply reply = ask(line, protocol::read_status, ask_timeout());
        compiles_ = compiles_.value_or(reply.reading.ok());
        compiling_ = *compiles_;
      }
    } catch (const BadReply&) {
      compiles_ = compiles_.value_or(false);
      backlog_.clear();
    }
    if (compiles_ == false) backlog_.clear();
    sent_ = backlog_.size();
  }

  // Returns a reading only if the device is busy.
  std::optional<Reading> prepare(const std::string& problem) {
    if (prepares_ == false || prepared_ == problem) return std::nullopt;
    protocol::Reply reply;
    try {
      reply = ask(protocol::prepare_ask(problem, told_timeout()), protocol::read_status, prepare_timeout());
    } catch (const BadReply& cause) {
      if (prepares_ == true) throw;
      reply = {.reading = failure(cause), .unknown = true};
    }
    if (reply.restart) end_process(0ms);
    if (reply.reading.busy) return reply.reading;
    // A script may reply `failed` to a request that it does not know. So trust a failure only once the runner
    // has shown that it supports `prepare`.
    if (!prepares_ && (reply.unknown || reply.reading.status != Status::failed)) prepares_ = !reply.unknown;
    if (prepares_ == true && !reply.reading.ok()) {
      throw ProblemFault(reply.reading.reason, reply.reading.status == Status::inapplicable);
    }
    ensure_running();
    prepared_ = prepared_ever_ = problem;
    awaited_.clear();
    return std::nullopt;
  }

  // Waits for the config's compilation, which is no part of a measurement's time. Returns a reading only if
  // the config cannot be measured.
  std::optional<Reading> await(const std::string& problem, const std::string& config) {
    if (!info_->awaits || awaited_.contains({problem, config})) return std::nullopt;
    const std::string line = protocol::await_ask(problem, as_spelled(problem, config), timeout_);
    const protocol::Reply reply = ask(line, protocol::read_status, timeout_ + prepare_timeout());
    if (reply.restart) end_process(0ms);
    if (!reply.reading.ok()) return reply.reading;
    ensure_running();
    awaited_.emplace(problem, config);
    return std::nullopt;
  }

  Reading measure_once(const std::string& problem, const std::string& config, const Sampling& sampling) {
    if (auto busy = prepare(problem)) return *busy;
    if (auto unready = await(problem, config)) return *unready;
    const std::string line = protocol::measure_ask(problem, as_spelled(problem, config), sampling);
    const protocol::Reply reply = ask(line, protocol::read_measurement, timeout_);
    if (reply.restart) end_process(0ms);
    return reply.reading;
  }

  const Program program_;
  const std::string name_;
  Seconds timeout_{};
  std::stop_token stop_;
  std::optional<RunnerInfo> info_;
  std::optional<bool> compiles_;  // Whether the runner supports `compile` and `prepare`; unset until known.
  std::optional<bool> prepares_;
  std::string prepared_ever_;  // The latest problem that any of its processes has prepared.
  std::vector<Compilation> backlog_;
  // The runner's spelling of each canonical config, per operation and type.
  std::map<std::pair<Op, DataType>, std::map<std::string, std::string>> spellings_;

  std::unique_ptr<ChildProcess> process_;
  size_t sent_ = 0;  // How many backlog entries the current process has been sent.
  bool compiling_ = false;
  std::string prepared_;
  std::set<std::pair<std::string, std::string>> awaited_;  // Problems and configs.
};

}  // namespace

std::unique_ptr<Runner> make_process_runner(Program program, std::string name) {
  return std::make_unique<ProcessRunner>(std::move(program), std::move(name));
}

}  // namespace tiletune::sweep
