#include "client/cli/command.hpp"
#include "client/cli/kernel_option.hpp"
#include "server/worker/child_compiler.hpp"
#include "server/worker/protocol.hpp"

namespace tiletune {
namespace {

int run(Invocation& invocation) { run_worker(*invocation.value("--device"), invocation.values("--kernel")); }

const AddCommand kWorker({
    .name = "worker",
    .summary = "Run the built-in runner on one device, speaking the runner protocol",
    .examples = {R"(echo '{"ask": "describe"}' | tiletune worker --device cpu)"},
    .options = {{.name = "--device", .value = "DEVICE", .help = "cpu, hip:N or cuda:N", .required = true},
                kKernelOption},
    .run = run,
    .hidden = true,
});

const AddCommand kChildCompiler({
    .name = "compiler",
    .summary = "Compile one kernel for a worker, which starts this itself",
    .run = [](Invocation&) -> int { run_child_compiler(); },
    .hidden = true,
});

}  // namespace
}  // namespace tiletune
