#include "client/cli/workload_arguments.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "client/cli/table.hpp"
#include "db/formats/problem_list.hpp"

namespace tiletune {
namespace {

int64_t count_in(std::string_view option, std::string_view text, int64_t least = 1) {
  const auto count = to_integer(text);
  if (count && *count >= least && *count <= kLargestServingCount) return *count;
  throw InputError(fmt::format("{}: {} is not a whole number from {} to {}", option, excerpt(text), least,
                               kLargestServingCount));
}

ServingOptions serving_options(const Invocation& invocation) {
  ServingOptions serving;
  if (const auto ranks = invocation.value("--tp")) serving.tensor_parallel = count_in("--tp", *ranks);
  if (const auto keys = invocation.value("--context")) serving.context = count_in("--context", *keys);
  if (const auto page = invocation.value("--page-size"))
    serving.page_size = count_in("--page-size", *page, 0);
  if (const auto list = invocation.value("--tokens")) {
    serving.tokens.clear();
    for (const std::string_view count : split(*list, ','))
      serving.tokens.push_back(count_in("--tokens", count));
  }
  if (const auto name = invocation.value("--dtype")) {
    serving.type = find_data_type(*name);
    if (!serving.type || !is_plain_float(*serving.type))
      throw InputError(fmt::format("--dtype: {} is not f16, bf16 or f32", excerpt(*name)));
  }
  return serving;
}

}  // namespace

std::vector<Option> with_workload_options(std::vector<Option> own) {
  own.insert(
      own.end(),
      {{"--tp", "N", "config.json: the ranks of tensor parallelism (default 1)"},
       {"--tokens", "N,...", "config.json: the tokens in a step (default 1,8,32,128,512,2048,8192)"},
       {"--context", "N", "config.json: the length of a sequence (default 4096)"},
       {"--page-size", "N", "config.json: the keys in a page of the cache; 0 is attention without pages"},
       {"--dtype", "TYPE", "config.json: run it in f16, bf16 or f32 (default: as it says)"},
       {"--aiter-table", "NAME", "AITER: which table it is, if the file's name does not say"},
       {"--dim", "NAME=SIZE", "ONNX: sets a symbolic size", false, true},
       kSkipNames,
       kCarryNames});
  return own;
}

Workload read_workload_arguments(const Invocation& invocation, const std::string& arch) {
  return read_workload_files(
      invocation.values("FILE"),
      {.arch = arch,
       .dims = invocation.values("--dim"),
       .warn = warn,
       .unknown_names = {invocation.value("--skip").value_or(""), invocation.value("--carry").value_or("")},
       .serving = serving_options(invocation),
       .aiter_table = invocation.value("--aiter-table").value_or("")});
}

}  // namespace tiletune
