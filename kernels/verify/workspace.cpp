#include "kernels/verify/workspace.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/verify/harness.hpp"

namespace tiletune {
namespace {

constexpr int64_t kMostBlocks = 1024;

std::vector<ToolKernel> tool_kernels() {
  std::vector<ToolKernel> tools;
  for (const OperationHarness* harness : operation_harnesses()) {
    if (!harness->reference.entry.empty()) tools.push_back(harness->reference);
  }
  tools.insert(tools.end(), {{"fill_random", "kernels/verify/fill.hip"},
                             {"compare_output", "kernels/verify/compare.hip"},
                             {"scan_memory", "kernels/verify/scan.hip"},
                             {"hold_stream", "kernels/timing/gate.hip"},
                             {"flush_caches", "kernels/timing/flush.hip"}});
  return tools;
}

}  // namespace

KernelSource tool_source(const std::string& entry) {
  for (const ToolKernel& tool : tool_kernels()) {
    if (tool.entry == entry) return compose_source(entry, "", {tool.file});
  }
  throw std::logic_error("no tool kernel " + entry);
}

std::vector<KernelSource> tool_sources() {
  std::vector<KernelSource> sources;
  for (const ToolKernel& tool : tool_kernels()) sources.push_back(tool_source(std::string(tool.entry)));
  return sources;
}

Workspace::Workspace(Device& device)
    : device_(device),
      stream_(device.create_stream(), [&device](Stream stream) { device.destroy_stream(stream); }),
      findings_(
          static_cast<verify::Findings*>(device.allocate_mapped(kMostBlocks * sizeof(verify::Findings))),
          [&device](void* memory) { device.release_mapped(memory); }),
      counters_(device, kScratchCounters * sizeof(int) + kGuardBytes) {
  device.fill(counters_.data(), 0, counters_.size(), stream());
}

Function Workspace::tool(const std::string& entry) {
  Function& function = tools_[entry];
  if (function == nullptr) function = device_.kernel(tool_source(entry)).function;
  return function;
}

int64_t Workspace::blocks_for(int64_t items) const {
  constexpr int64_t kItemsPerThread = 4;
  constexpr int64_t kBlocksPerCu = 4;
  const int64_t most = std::min(kMostBlocks, kBlocksPerCu * device_.info().target.cus);
  return std::clamp<int64_t>(ceil_div(items, verify::kThreads * kItemsPerThread), 1, most);
}

void Workspace::fill(const verify::FillParams& params) {
  if (on_host()) return fill_elements(params, 0, 1);
  const verify::Tensor& tensor = params.tensor;
  launch_tool("fill_random", blocks_for(tensor.batches * tensor.heads * tensor.rows * tensor.columns),
              params);
}

verify::Findings Workspace::merged_findings(int64_t blocks) const {
  synchronize();
  verify::Findings all{};
  for (int64_t block = 0; block < blocks; ++block) merge(all, findings_.get()[block]);
  return all;
}

verify::Findings Workspace::compare(verify::CompareParams params) {
  if (on_host()) return compare_elements(params, 0, 1);
  params.findings = findings_.get();
  const int64_t blocks = blocks_for(params.lines * params.output.columns);
  launch_tool("compare_output", blocks, params);
  return merged_findings(blocks);
}

verify::Findings Workspace::scan(const void* memory, size_t bytes, uint8_t expected) {
  const verify::ScanParams params{static_cast<const unsigned char*>(memory),
                                  static_cast<verify::Index>(bytes), expected, findings_.get()};
  if (on_host()) return scan_bytes(params, 0, 1);
  const int64_t blocks = blocks_for(params.bytes / 8);
  launch_tool("scan_memory", blocks, params);
  return merged_findings(blocks);
}

Scratch Workspace::scratch(size_t bytes) {
  if (scratch_.size() < bytes + 2 * kGuardBytes) {
    constexpr size_t kMostHeadroom = size_t{256} << 20;
    synchronize();
    scratch_ = {};
    scratch_ = DeviceBuffer(device_, bytes + std::min(bytes, kMostHeadroom) + 2 * kGuardBytes);
  }
  return {.data = scratch_.data() + kGuardBytes, .counters = counters_.data<int>()};
}

Scratch Workspace::poisoned_scratch(size_t bytes) {
  const Scratch memory = scratch(bytes);
  device_.fill(scratch_.data(), verify::kPoison, bytes + 2 * kGuardBytes, stream());
  return memory;
}

std::optional<std::string> Workspace::scratch_fault(size_t bytes) {
  if (const auto dirty = scan(counters_.data(), counters_.size(), 0); dirty.bad != 0) {
    device_.fill(counters_.data(), 0, counters_.size(), stream());
    return fmt::format("scratch counter {} of {} was not left zero", dirty.position / sizeof(int),
                       kScratchCounters);
  }
  if (const auto before = scan(scratch_.data(), kGuardBytes, verify::kPoison); before.bad != 0) {
    return fmt::format("a write landed {} bytes before the scratch memory", kGuardBytes - before.position);
  }
  if (const auto after = scan(scratch_.data() + kGuardBytes + bytes, kGuardBytes, verify::kPoison);
      after.bad != 0) {
    return fmt::format(
        "{} bytes were written past the end of the {} bytes of scratch memory, the first at byte {}",
        after.bad, bytes, bytes + after.position);
  }
  return std::nullopt;
}

}  // namespace tiletune
