#include <fmt/format.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include <csignal>

#include "client/cli/command.hpp"
#include "client/cli/kernel_option.hpp"
#include "server/http/http_server.hpp"
#include "server/service/log.hpp"

namespace tiletune {
namespace {

int stop_event = -1;

// Returns a descriptor that SIGTERM or SIGINT makes readable. The same signal again kills the process.
int watch_stop_signals() {
  stop_event = eventfd(0, EFD_CLOEXEC);
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { eventfd_write(stop_event, 1); };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
  return stop_event;
}

// The usual 8 MiB for each of 80 threads would count against an address-space limit.
void shrink_thread_stacks() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{2} << 20);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

bool can_write(const std::filesystem::path& database) {
  Store store(database);
  // Only the first connection gives this warning.
  if (!store.connection().warning().empty()) log(LogLevel::warning, store.connection().warning());
  return !store.connection().is_read_only() || store.connection().is_on_full_disk();
}

int run_serve(Invocation& invocation) {
  const ListenAddress address = parse_listen_address(invocation.value("--listen").value_or("127.0.0.1:7433"));
  AccessPolicy policy{.on_loopback = is_loopback(address.host),
                      .read_only = invocation.has("--read-only"),
                      .is_private = invocation.has("--private"),
                      .allowed_hosts = invocation.values("--allow-host")};
  if (!invocation.token().empty())
    policy.token = std::make_shared<TokenFile>([&] { return invocation.token(); });
  if (policy.is_private && !policy.token) throw InputError("--private needs --token-file");
  if ((!policy.on_loopback || !policy.allowed_hosts.empty()) && !policy.read_only && !policy.token) {
    throw InputError(fmt::format("{} lets other machines in; give --token-file or --read-only",
                                 policy.on_loopback ? "--allow-host" : "listening on " + address.host));
  }
  check_kernel_option(invocation);
  start_logging(parse_log_level(invocation.value("--log-level").value_or("info")), true);
  // By default glibc reserves a 64 MB arena per thread, which counts against an address-space limit.
  mallopt(M_ARENA_MAX, 4);
  shrink_thread_stacks();

  const bool read_only = policy.read_only || !can_write(invocation.database());
  if (read_only && !policy.read_only)
    log(LogLevel::warning, "the database cannot be written, so this daemon is read-only");
  policy.read_only = read_only;
  Service service({.database = invocation.database(),
                   .read_only = read_only,
                   .daemon = true,
                   .devices = invocation.values("--device"),
                   .runners = invocation.values("--runner"),
                   .descriptions = invocation.values("--kernel")});
  service.store();
  // Until here a signal ends the process at once, even if an upgrade of the schema waits for another writer.
  const int stop_descriptor = watch_stop_signals();
  HttpServer server(service, address, std::move(policy));
  run_daemon_starts(service);

  const bool is_six = address.host.find(':') != std::string::npos;
  const std::string url =
      fmt::format("http://{}:{}", is_six ? "[" + address.host + "]" : address.host, server.port());
  log(LogLevel::info, "listening",
      {{"url", url}, {"database", service.options().database.native()}, {"version", TILETUNE_VERSION}});
  fmt::print("{}\n", url);
  std::fflush(stdout);
  server.run(stop_descriptor);
  service.stop();
  log(LogLevel::info, "stopped");
  return 0;
}

const AddCommand kServe({
    .name = "serve",
    .summary = "Run the daemon: the HTTP API, the sweep queue and the dashboard",
    .examples = {"tiletune serve", "tiletune serve --listen 0.0.0.0:7433 --token-file /etc/tiletune/token"},
    .options = {{"--listen", "HOST:PORT",
                 "default 127.0.0.1:7433; port 0 takes a free one. The URL is printed"},
                {"--db", "FILE", "the database (TILETUNE_DB; default: under XDG_DATA_HOME)"},
                {"--token-file", "FILE", "holds the token that every write needs (TILETUNE_TOKEN_FILE)"},
                {"--private", "", "make reads need the token too"},
                {"--read-only", "", "refuse every write"},
                {.name = "--allow-host",
                 .value = "NAME",
                 .help = "a name under which a proxy offers this daemon",
                 .repeats = true},
                {.name = "--device",
                 .value = "DEVICE",
                 .help = "cpu, hip:N, cuda:N, all or none (default: every GPU, else the CPU)",
                 .repeats = true},
                {.name = "--runner",
                 .value = "COMMAND",
                 .help = "tune your own kernels through this runner",
                 .repeats = true},
                kKernelOption,
                {"--log-level", "LEVEL", "debug (logs every query), info, warning or error"}},
    .run = run_serve,
});

}  // namespace
}  // namespace tiletune
