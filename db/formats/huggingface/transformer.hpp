#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "db/formats/problem_list.hpp"
#include "schemas/ops/gemm.hpp"

// A transformer, as a Hugging Face config.json describes it.
namespace tiletune::huggingface {

using Warn = std::function<void(const std::string&)>;

// Keeps products of two sizes far from overflow.
inline constexpr int64_t kLargestModelSize = 1 << 24;

// How a linear layer's inputs are stored.
struct LinearFormat {
  DataType type = DataType::bf16;
  Scales scales = Scales::tensor;
  std::string unsupported;  // If not empty, the quantization that no problem describes.
};

struct LatentAttention {
  int64_t query_rank = 0;  // 0 if the queries are projected directly.
  int64_t key_rank = 0;
  int64_t plain_dim = 0;
  int64_t rope_dim = 0;
  int64_t value_dim = 0;
};

struct Experts {
  int64_t layers = 0;
  int64_t count = 0;
  int64_t per_token = 0;
  int64_t intermediate = 0;
  int64_t shared_intermediate = 0;  // Of the experts that every token passes. 0 is none.
  LinearFormat format;
};

// An encoder attends in both directions, keeps no cache, and has neither a gate nor logits.
struct Encoder {
  int64_t longest_sequence = 0;
  bool reads_images = false;  // Every sequence is then that long.
};

struct Transformer {
  std::optional<Encoder> encoder;  // None for a decoder.
  DataType type = DataType::bf16;
  LinearFormat format;
  int64_t layers = 0;
  int64_t hidden = 0;
  int64_t vocabulary = 0;

  int64_t heads = 0;
  int64_t key_heads = 0;
  int64_t head_dim = 0;
  std::optional<LatentAttention> latent;
  std::map<int64_t, int64_t> layers_by_window;  // A window of 0 is none.
  bool softcap = false;
  bool sinks = false;

  int64_t intermediate = 0;  // Of the layers without experts.
  Experts experts;
  std::optional<Activation> activation;  // None if a gemm cannot apply it.

  bool qkv_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;
  bool adds_residual_directly = true;  // No norm lies between a block's last gemm and the residual.
};

// Throws InputError, naming the key. `type` overrides the config's.
Transformer read_transformer(const nlohmann::json& config, std::optional<DataType> type, const Warn& warn);

// Adds what one rank computes in a forward pass of each token count. A weight is a count for one pass.
void add_forward_passes(const Transformer& model, const ServingOptions& serving, const Warn& warn,
                        Workload& workload);

}  // namespace tiletune::huggingface
