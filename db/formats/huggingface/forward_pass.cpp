// The problems of a transformer's forward pass, sharded and fused as inference servers do it.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "db/formats/huggingface/transformer.hpp"
#include "kernels/space/target.hpp"
#include "schemas/ops/attention.hpp"

namespace tiletune::huggingface {
namespace {

// A step of up to this many tokens decodes one token for each sequence. A larger one reads prompts.
constexpr int64_t kLargestDecodeBatch = 256;
constexpr int64_t kVocabularyPadding = 64;
constexpr int64_t kUsualPage = 16;
constexpr int64_t kUsualLatentPage = 64;

bool reads_images(const Transformer& model) { return model.encoder && model.encoder->reads_images; }

int64_t longest_sequence(const Transformer& model, const ServingOptions& serving) {
  if (!model.encoder) return serving.context;
  return reads_images(model) ? model.encoder->longest_sequence
                             : std::min(model.encoder->longest_sequence, serving.context);
}

class ForwardPass {
 public:
  ForwardPass(const Transformer& model, const ServingOptions& serving, int64_t tokens, Workload& workload)
      : model_(model),
        serving_(serving),
        workload_(workload),
        tokens_(tokens),
        decodes_(!model.encoder && tokens <= kLargestDecodeBatch),
        sequences_(decodes_ ? tokens : ceil_div(tokens, longest_sequence(model, serving))),
        heads_(shard(model.heads, "attention heads")),
        // With several ranks, their sum comes between a block's last gemm and the residual.
        fuses_residual_(model.adds_residual_directly && serving.tensor_parallel == 1) {}

  // Returns the gemms that were left out, by their quantization.
  std::map<std::string, int64_t> add() {
    for (const auto& [window, layers] : model_.layers_by_window) {
      if (model_.latent) {
        add_latent_attention(*model_.latent, window, layers);
      } else {
        add_attention(window, layers);
      }
    }
    const int64_t dense_layers = model_.layers - model_.experts.layers;
    if (dense_layers > 0) add_mlp(dense_layers, linear(model_.format), model_.intermediate, fuses_residual_);
    if (model_.experts.layers > 0) add_experts(model_.experts);
    if (!model_.encoder) add_logits();
    return left_out_;
  }

 private:
  // A gemm without its N and K.
  struct Linear {
    GemmProblem gemm;
    std::string unsupported;
  };

  int64_t shard(int64_t size, std::string_view what) const {
    if (size % serving_.tensor_parallel == 0) return size / serving_.tensor_parallel;
    throw InputError(fmt::format("--tp {} does not divide the {} {}", serving_.tensor_parallel, size, what));
  }

  Linear linear(const LinearFormat& format) const {
    return {{.a_type = format.type,
             .b_type = format.type,
             .out_type = model_.type,
             .trans_b = true,
             .m = tokens_,
             .scales = format.scales},
            format.unsupported};
  }

  // Parsing its text checks every size and flag, as for a line of a list.
  void add_problem(const Problem& problem, int64_t count) {
    workload_.add(parse_problem(to_string(problem)), static_cast<double>(count));
  }

  void add_gemm(int64_t count, Linear layer, int64_t n, int64_t k, const Epilogue& epilogue = {}) {
    layer.gemm.n = n;
    layer.gemm.k = k;
    layer.gemm.epilogue = epilogue;
    if (layer.unsupported.empty()) return add_problem(layer.gemm, count);
    left_out_[layer.unsupported] += count;
  }

  void add_output_projection(int64_t layers, int64_t value_dim) {
    add_gemm(layers, linear(model_.format), model_.hidden, heads_ * value_dim,
             {.bias = model_.output_bias, .residual = fuses_residual_});
  }

  AttentionProblem attention(int64_t window) const {
    const int64_t page = serving_.page_size.value_or(model_.latent ? kUsualLatentPage : kUsualPage);
    const int64_t queries = tokens_ / sequences_;
    const bool packed = page > 0 && !reads_images(model_);
    // Without pages, PyTorch gives a single query no mask.
    const bool causal = !model_.encoder && (packed || !decodes_);
    return {.type = model_.type,
            .out_type = model_.type,
            .causal = causal,
            .causal_align =
                (causal && packed) || (decodes_ && window > 0) ? CausalAlign::bottom : CausalAlign::top,
            .g = sequences_,
            .seq_q = queries,
            .seq_k = decodes_ ? serving_.context : queries,
            .heads_q = heads_,
            .sliding_window = window,
            .packed = packed,
            .page_size = decodes_ ? page : 0,
            .softcap = model_.softcap,
            .sinks = model_.sinks};
  }

  void add_attention(int64_t window, int64_t layers) {
    AttentionProblem problem = attention(window);
    // Where there are more ranks than key heads, each rank has a copy of one.
    const bool is_copied = serving_.tensor_parallel % model_.key_heads == 0;
    problem.heads_kv = is_copied ? 1 : shard(model_.key_heads, "key heads");
    problem.dim_qk = problem.dim_v = model_.head_dim;
    add_gemm(layers, linear(model_.format), (heads_ + 2 * problem.heads_kv) * model_.head_dim, model_.hidden,
             {.bias = model_.qkv_bias});
    add_problem(problem, layers);
    add_output_projection(layers, model_.head_dim);
  }

  void add_latent_attention(const LatentAttention& latent, int64_t window, int64_t layers) {
    const Linear projection = linear(model_.format);
    const int64_t query_dim = latent.plain_dim + latent.rope_dim;
    const int64_t cached_dim = latent.key_rank + latent.rope_dim;
    add_gemm(layers, projection, latent.query_rank + cached_dim, model_.hidden, {.bias = model_.qkv_bias});
    add_gemm(layers, projection, heads_ * query_dim,
             latent.query_rank > 0 ? latent.query_rank : model_.hidden);
    // Only prompts expand their keys and values, but a short prompt makes a step of any size.
    add_gemm(layers, projection, heads_ * (latent.plain_dim + latent.value_dim), latent.key_rank);
    AttentionProblem problem = attention(window);
    problem.shared_kv = decodes_;
    problem.heads_kv = decodes_ ? 1 : heads_;
    problem.dim_qk = decodes_ ? cached_dim : query_dim;
    problem.dim_v = decodes_ ? latent.key_rank : latent.value_dim;
    add_problem(problem, layers);
    if (decodes_) {
      // Decoding takes each head's query into the latent space, and its output back.
      Linear per_head = linear({model_.type});
      per_head.gemm.g = heads_;
      add_gemm(layers, per_head, latent.value_dim, latent.key_rank);
      per_head.gemm.trans_b = false;
      add_gemm(layers, per_head, latent.key_rank, latent.plain_dim);
    }
    add_output_projection(layers, latent.value_dim);
  }

  void add_mlp(int64_t layers, const Linear& layer, int64_t whole_intermediate, bool residual) {
    const int64_t intermediate = shard(whole_intermediate, "intermediate columns");
    const bool has_gate = !model_.encoder;
    add_gemm(layers, layer, has_gate ? 2 * intermediate : intermediate, model_.hidden,
             {.bias = model_.mlp_bias,
              .activation = model_.activation.value_or(Activation::none),
              .gated = has_gate && model_.activation.has_value()});
    add_gemm(layers, layer, model_.hidden, intermediate, {.bias = model_.mlp_bias, .residual = residual});
  }

  void add_experts(const Experts& experts) {
    add_gemm(experts.layers, linear({model_.type}), experts.count, model_.hidden, {.bias = model_.mlp_bias});
    Linear routed = linear(experts.format);
    routed.gemm.m = tokens_ * experts.per_token;
    routed.gemm.groups = experts.count;
    add_mlp(experts.layers, routed, experts.intermediate, false);
    if (experts.shared_intermediate > 0)
      add_mlp(experts.layers, linear(model_.format), experts.shared_intermediate, false);
  }

  void add_logits() {
    Linear logits = linear({model_.type});
    logits.gemm.m = sequences_;
    const int64_t padded =
        round_up(round_up(model_.vocabulary, kVocabularyPadding), serving_.tensor_parallel);
    add_gemm(1, logits, padded / serving_.tensor_parallel, model_.hidden);
  }

  const Transformer& model_;
  const ServingOptions& serving_;
  Workload& workload_;
  const int64_t tokens_;
  const bool decodes_;
  const int64_t sequences_;
  const int64_t heads_;  // Of this rank.
  const bool fuses_residual_;
  std::map<std::string, int64_t> left_out_;
};

}  // namespace

void add_forward_passes(const Transformer& model, const ServingOptions& serving, const Warn& warn,
                        Workload& workload) {
  std::map<std::string, int64_t> left_out;
  std::set<int64_t> steps;
  for (const int64_t asked : serving.tokens) {
    const int64_t tokens = reads_images(model) ? round_up(asked, model.encoder->longest_sequence) : asked;
    if (steps.insert(tokens).second) left_out = ForwardPass(model, serving, tokens, workload).add();
  }
  for (const auto& [quantization, count] : left_out)
    warn(fmt::format("left out {} gemms of each forward pass for the quantization {}", count, quantization));
}

}  // namespace tiletune::huggingface
