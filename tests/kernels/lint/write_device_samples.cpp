// Device source compiles only behind a config's constants. For clang-tidy, this writes a spread of those into
// a folder, as files named ARCH-NUMBER that end by including their kernel.
#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <span>

#include "base/embedded_file.hpp"
#include "kernels/space/space.hpp"
#include "kernels/user/buffer.hpp"
#include "kernels/verify/harness.hpp"
#include "kernels/verify/workspace.hpp"

namespace tiletune {

std::span<const EmbeddedFile> device_sources();

namespace {

struct Sample {
  const char* arch;
  const char* problem;
};

constexpr Sample kSamples[] = {
    {"sm_90", "-t f16 -g 1 -m 255 -n 129 -k 65535"},
    {"sm_90", "-t e4m3 -out_datatype bf16 -scales row -g 1 -m 4096 -n 4096 -k 4096"},
    {"sm_90",
     "-t e4m3 -out_datatype bf16 -transB true -scales block -g 1 -m 8192 -n 4096 -k 4096 -groups 8 -bias "
     "true "
     "-activation gelu -gated true -residual true"},
    {"sm_90", "-t f32 -g 1 -m 1024 -n 1024 -k 1024"},
    {"sm_90", "-t bf16 -causal true -g 32 -seq_len_q 4096 -seq_len_k 4096 -head_dim_qk 128 -head_dim_v 128"},
    {"sm_90", "-t e4m3 -g 2 -seq_len_q 1 -seq_len_k 16384 -head_dim_qk 64 -head_dim_v 64"},
    {"sm_90",
     "-t bf16 -causal true -g 8 -num_heads_q 8 -seq_len_q 1 -seq_len_k 4096 -head_dim_qk 128 -head_dim_v 128 "
     "-page_size 16 -kv_datatype e4m3 -softcap true -sinks true"},
    {"sm_90",
     "-t f16 -g 8 -seq_len_q 512 -seq_len_k 512 -head_dim_qk 64 -head_dim_v 64 -with-attn-bias true"},
    {"sm_90",
     "-t bf16 -causal true -g 8 -num_heads_q 128 -seq_len_q 1 -seq_len_k 4096 -head_dim_qk 576 -head_dim_v "
     "512 "
     "-page_size 64 -shared_kv true"},
    {"sm_80", "-t f16 -g 8 -seq_len_q 512 -seq_len_k 512 -head_dim_qk 64 -head_dim_v 64"},
    {"sm_80",
     "-t bf16 -g 8 -num_heads_q 16 -seq_len_q 1 -seq_len_k 4096 -head_dim_qk 576 -head_dim_v 512 -page_size "
     "16 "
     "-shared_kv true -softcap true -sinks true"},
    {"gfx942",
     "-t bf16 -g 8 -seq_len_q 512 -seq_len_k 512 -head_dim_qk 64 -head_dim_v 64 -kv_datatype fp8 -mask true"},
    {"gfx950",
     "-t bf16 -g 8 -seq_len_q 512 -seq_len_k 512 -head_dim_qk 64 -head_dim_v 64 -page_size 16 -softcap true "
     "-sinks true"},
    {"gfx942", "-t fp8 -out_datatype bf16 -g 1 -m 255 -n 129 -k 65535"},
    {"gfx942", "-t bf16 -causal true -g 2 -seq_len_q 1 -seq_len_k 16384 -head_dim_qk 128 -head_dim_v 128"},
    {"gfx942", "-t f16 -g 8 -seq_len_q 512 -seq_len_k 512 -head_dim_qk 96 -head_dim_v 96"},
    {"gfx942", "-t fp8 -g 32 -seq_len_q 8192 -seq_len_k 8192 -head_dim_qk 128 -head_dim_v 128"},
    {"gfx942", "-t bf16 -g 1 -m 16 -n 4096 -k 4096"},
    {"gfx950", "-t bf16 -g 1 -m 4096 -n 4096 -k 4096"},
    {"gfx950", "-t bf16 -causal true -g 32 -seq_len_q 8192 -seq_len_k 8192 -head_dim_qk 128 -head_dim_v 128"},
    {"gfx950", "-t fp8 -out_datatype bf16 -transB true -g 1 -m 8192 -n 4096 -k 4096 -scales block -groups 8"},
    {"gfx1201",
     "-t fp8 -out_datatype bf16 -g 1 -m 512 -n 512 -k 512 -scales block -groups 8 -bias true "
     "-activation gelu -gated true -residual true"},
    {"sm_90", "-t f32 -transO true -g 1 -m 384 -k 768 -n 3072 -gemmO 768"},
    {"gfx942", "-t fp8 -g 1 -m 384 -k 768 -n 3072 -gemmO 768"},
    {"gfx1100", "-t f16 -transA true -g 1 -m 4096 -n 4096 -k 4096"},
    {"gfx1201", "-t i8 -g 8 -seq_len_q 512 -seq_len_k 512 -head_dim_qk 64 -head_dim_v 64"},
};

std::vector<KernelSource> default_sources(const Sample& sample) {
  const Target target = target_for({.arch = sample.arch}).value();
  const Problem problem = on_arch(parse_problem(sample.problem), target.arch);
  const std::string config = default_config(target, problem).value();
  return dense_kernels(target, problem, config).sources;
}

class SampleFolder {
 public:
  explicit SampleFolder(std::filesystem::path folder) : folder_(std::move(folder)) {
    for (const EmbeddedFile& file : device_sources()) {
      if (file.path.ends_with(".hip")) kernels_.push_back(file.path);
    }
  }

  void add(std::string_view arch, const KernelSource& source) {
    for (const std::string_view kernel : kernels_) {
      const std::string body = compose_source("", "", {kernel}).text;
      if (!source.text.ends_with(body)) continue;
      std::ofstream(folder_ / fmt::format("{}-{}", arch, ++count_))
          << source.text.substr(0, source.text.size() - body.size()) << "\n#include \"" << kernel << "\"\n";
      sampled_.insert(kernel);
    }
  }

  std::vector<std::string_view> kernels_left_out() const {
    std::vector<std::string_view> left_out = kernels_;
    std::erase_if(left_out, [&](std::string_view kernel) { return sampled_.contains(kernel); });
    return left_out;
  }

 private:
  std::filesystem::path folder_;
  std::vector<std::string_view> kernels_;
  std::set<std::string_view> sampled_;
  int count_ = 0;
};

void write_samples(const char* path) {
  SampleFolder folder(path);
  for (const Sample& sample : kSamples) {
    for (const KernelSource& source : default_sources(sample)) folder.add(sample.arch, source);
  }
  for (const KernelSource& source : tool_sources()) folder.add("sm_90", source);
  for (const KernelSource& source : user::buffer_tool_sources()) folder.add("sm_90", source);
  for (const std::string_view kernel : folder.kernels_left_out())
    throw std::runtime_error(fmt::format("no problem of kSamples uses {}", kernel));
}

}  // namespace
}  // namespace tiletune

int main(int count, char** arguments) try {
  if (count != 2) throw std::runtime_error("usage: write_device_samples FOLDER");
  tiletune::write_samples(arguments[1]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
