#include "db/formats/huggingface/transformer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "db/formats/calls/call_fields.hpp"
#include "db/formats/calls/gemm_collector.hpp"

namespace tiletune::huggingface {
namespace {

using nlohmann::json;

constexpr int64_t kMostLayers = 10'000;

enum class Kind { decoder, text_encoder, image_encoder };

// What a model's code settles, and its config does not say.
struct Architecture {
  std::string_view model_type;
  Kind kind = Kind::decoder;
  bool qkv_bias = false;
  bool mlp_bias = false;
  bool norms_outputs = false;
  bool sinks = false;
  int64_t head_dim = 0;         // Where the config has none. 0 is the hidden size over the heads.
  int64_t window_period = 0;    // Each this many layers, one sees all keys.
  std::string_view activation;  // In place of the config's.
  int64_t unused_positions = 0;
};

constexpr auto kArchitectures = std::to_array<Architecture>({
    {"llama"},
    {"mistral"},
    {"mixtral"},
    {"phi3"},
    {"qwen3"},
    {"qwen3_moe"},
    {"deepseek_v2"},
    {"deepseek_v3"},
    {"kimi_k2"},
    {.model_type = "qwen2", .qkv_bias = true},
    {.model_type = "qwen2_moe", .qkv_bias = true},
    {.model_type = "olmo2", .norms_outputs = true},
    {.model_type = "gemma", .head_dim = 256, .activation = "gelu_pytorch_tanh"},
    {.model_type = "gemma2",
     .norms_outputs = true,
     .head_dim = 256,
     .window_period = 2,
     .activation = "gelu_pytorch_tanh"},
    {.model_type = "gemma3_text",
     .norms_outputs = true,
     .head_dim = 256,
     .window_period = 6,
     .activation = "gelu_pytorch_tanh"},
    {.model_type = "gpt_oss",
     .mlp_bias = true,
     .sinks = true,
     .window_period = 2,
     .activation = "clamped_swiglu"},
    {"bert", Kind::text_encoder},
    {.model_type = "roberta", .kind = Kind::text_encoder, .unused_positions = 2},
    {.model_type = "xlm-roberta", .kind = Kind::text_encoder, .unused_positions = 2},
    {"vit", Kind::image_encoder},
});

// One JSON object. A key whose value is null counts as absent.
class ConfigKeys {
 public:
  explicit ConfigKeys(json object) : object_(std::move(object)) {}

  bool has(const char* key) const { return object_.contains(key) && !object_.at(key).is_null(); }

  int64_t size(const char* key, std::optional<int64_t> if_absent = {}, int64_t least = 1,
               int64_t most = kLargestModelSize) const {
    if (!has(key) && if_absent) return *if_absent;
    if (!has(key)) throw InputError(fmt::format("{} is missing", key));
    const double value = object_.at(key).is_number() ? object_.at(key).get<double>() : -1;
    if (value < least || value > most || value != static_cast<int64_t>(value))
      refuse(key, fmt::format("a whole number from {} to {}", least, most));
    return static_cast<int64_t>(value);
  }

  bool flag(const char* key, bool if_absent) const { return of_kind(key, if_absent, "true or false"); }
  std::string text(const char* key, std::string_view if_absent = "") const {
    return lower_case(trimmed(of_kind(key, if_absent, "a string").get<std::string>()));
  }
  json list(const char* key) const { return of_kind(key, json::array(), "a list"); }
  json object(const char* key) const { return of_kind(key, json::object(), "an object"); }

 private:
  json of_kind(const char* key, const json& if_absent, std::string_view kind) const {
    if (has(key) && object_.at(key).type() != if_absent.type()) refuse(key, kind);
    return has(key) ? object_.at(key) : if_absent;
  }

  [[noreturn]] void refuse(const char* key, std::string_view kind) const {
    throw InputError(fmt::format("{} must be {}, not {}", key, kind, excerpt(object_.at(key).dump())));
  }

  json object_;
};

// A multimodal model keeps its decoder's keys in text_config, and may keep the type outside.
ConfigKeys decoder_keys(json config, const Warn& warn) {
  const ConfigKeys outer(config);
  for (const char* part : {"vision_config", "audio_config"}) {
    if (outer.has(part)) warn(fmt::format("left out the encoder in {}", part));
  }
  const json inner = outer.object("text_config");
  for (const auto& [key, value] : inner.items()) {
    if (!value.is_null()) config[key] = value;
  }
  return ConfigKeys(std::move(config));
}

Architecture architecture_of(const ConfigKeys& keys, const Warn& warn) {
  const std::string name = keys.text("model_type");
  const auto known = std::ranges::find(kArchitectures, name, &Architecture::model_type);
  if (known != kArchitectures.end()) return *known;
  // Decoders with SiLU have a gate. With another activation, nothing says whether there is one.
  if (keys.text("hidden_act") != "silu") {
    throw InputError(
        fmt::format("model_type is {}, whose layers are not known. Record the model's calls with "
                    "tiletune.record, or export it to ONNX",
                    excerpt(name)));
  }
  warn(fmt::format("model_type {} is not known, and is read as Llama's layers with these sizes",
                   excerpt(name)));
  return {};
}

DataType model_type_of(const ConfigKeys& keys) {
  const std::string name = keys.text("dtype", keys.text("torch_dtype"));
  if (name.empty()) throw InputError("neither dtype nor torch_dtype gives a type; give --dtype");
  try {
    if (const DataType type = torch_type(name); is_plain_float(type)) return type;
  } catch (const NotTaken&) {  // NOLINT(bugprone-empty-catch): the same error follows.
  }
  throw InputError(fmt::format("the model's type {} is not supported; give --dtype", excerpt(name)));
}

std::optional<Activation> activation_named(std::string_view name, const Warn& warn) {
  if (name == "silu" || name == "swish") return Activation::silu;
  if (name == "gelu_pytorch_tanh" || name == "gelu_new") return Activation::gelu_tanh;
  if (name == "gelu") return Activation::gelu;
  if (name == "relu") return Activation::relu;
  warn(fmt::format("no gemm applies the activation {}, so the one before it is plain", excerpt(name)));
  return std::nullopt;
}

void read_quantization(const ConfigKeys& keys, const Warn& warn, Transformer& model) {
  model.format = model.experts.format = {model.type};
  if (!keys.has("quantization_config")) return;
  const ConfigKeys quantization(keys.object("quantization_config"));
  const std::string method = quantization.text("quant_method");
  const json block = quantization.list("weight_block_size");
  LinearFormat format{DataType::fp8, block.empty() ? Scales::tensor : Scales::block};
  if (method != "fp8") {
    format.unsupported = excerpt(method);
  } else if (const std::string encoding = quantization.text("fmt", "e4m3"); encoding != "e4m3") {
    format.unsupported = "fp8 in " + excerpt(encoding);
  } else if (!block.empty() && block != json{kScaleBlock, kScaleBlock}) {
    format.unsupported = "fp8 with blocks of " + excerpt(block.dump());
  }
  model.experts.format = format;
  if (method != "mxfp4") model.format = format;  // Which is applied to experts alone.
  for (const char* key : {"modules_to_not_convert", "ignored_layers"}) {
    const json modules = quantization.list(key);
    const auto count = std::ranges::count_if(modules, [](const json& module) {
      return module.is_string() && module.get<std::string>().ends_with("_proj");
    });
    if (count > 0 && format.unsupported.empty())
      warn(fmt::format("left out the 16-bit forms of the {} projections in {}", count, key));
  }
}

void read_heads(const ConfigKeys& keys, const Architecture& architecture, Transformer& model) {
  model.heads = keys.size("num_attention_heads");
  model.key_heads = keys.size("num_key_value_heads", model.heads);
  if (model.heads % model.key_heads != 0)
    throw InputError("num_attention_heads is not a multiple of num_key_value_heads");
  if (keys.has("kv_lora_rank")) {
    model.latent = {keys.size("q_lora_rank", 0, 0), keys.size("kv_lora_rank"), keys.size("qk_nope_head_dim"),
                    keys.size("qk_rope_head_dim"), keys.size("v_head_dim")};
    return;
  }
  model.head_dim = keys.size("head_dim", architecture.head_dim);
  if (model.head_dim != 0) return;
  if (model.hidden % model.heads != 0)
    throw InputError("head_dim is missing, and hidden_size is not a multiple of num_attention_heads");
  model.head_dim = model.hidden / model.heads;
}

void read_windows(const ConfigKeys& keys, const Architecture& architecture, const Warn& warn,
                  Transformer& model) {
  const int64_t window = keys.flag("use_sliding_window", true) ? keys.size("sliding_window", 0, 0) : 0;
  const int64_t period = keys.size("sliding_window_pattern", architecture.window_period);
  const int64_t first = keys.size("max_window_layers", 0, 0);
  const json kinds = keys.list("layer_types");
  if (!kinds.empty() && std::ssize(kinds) != model.layers)
    throw InputError(fmt::format("layer_types has {} entries for {} layers", kinds.size(), model.layers));
  for (int64_t layer = 0; kinds.empty() && layer < model.layers; ++layer) {
    const bool slides = layer >= first && (period == 0 || (layer + 1) % period != 0);
    ++model.layers_by_window[slides ? window : 0];
  }
  std::map<std::string, int64_t> others;
  for (const json& kind : kinds) {
    if (kind == "full_attention" || kind == "sliding_attention") {
      ++model.layers_by_window[kind == "sliding_attention" ? window : 0];
    } else {
      ++others[kind.is_string() ? kind.get<std::string>() : kind.dump()];
    }
  }
  for (const auto& [kind, count] : others)
    warn(fmt::format("left out the attention of {} layers of the type {}", count, excerpt(kind)));
}

void read_experts(const ConfigKeys& keys, Transformer& model) {
  Experts& experts = model.experts;
  for (const char* key : {"num_experts", "n_routed_experts", "num_local_experts"}) {
    if (experts.count == 0) experts.count = keys.size(key, 0, 0);
  }
  if (experts.count == 0) return;
  experts.per_token = keys.size("num_experts_per_tok", std::nullopt, 1, experts.count);
  experts.intermediate =
      keys.size(keys.has("moe_intermediate_size") ? "moe_intermediate_size" : "intermediate_size");
  experts.shared_intermediate = keys.size("shared_expert_intermediate_size",
                                          keys.size("n_shared_experts", 0, 0) * experts.intermediate, 0);
  const int64_t first = keys.size("first_k_dense_replace", 0, 0);
  const int64_t period = keys.size("moe_layer_freq", 1);
  const int64_t step = keys.size("decoder_sparse_step", 1);
  const json dense = keys.list("mlp_only_layers");
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    if (layer >= first && layer % period == 0 && (layer + 1) % step == 0 &&
        std::find(dense.begin(), dense.end(), layer) == dense.end())
      ++experts.layers;
  }
}

void read_encoder(const ConfigKeys& keys, const Architecture& architecture, const Warn& warn,
                  Transformer& model) {
  if (keys.flag("is_decoder", false) || keys.text("position_embedding_type", "absolute") != "absolute")
    throw InputError(
        "an encoder with is_decoder or relative positions is not read. Record its calls with "
        "tiletune.record");
  model.qkv_bias = keys.flag("qkv_bias", true);
  model.output_bias = model.mlp_bias = true;
  if (architecture.kind == Kind::image_encoder) {
    const int64_t image = keys.size("image_size");
    const int64_t side = image / keys.size("patch_size", std::nullopt, 1, image);
    model.encoder = {side * side + 1, true};  // The patches and the class token.
    warn("left out the convolution that embeds the patches, and the head after the last layer");
  } else {
    const int64_t unused = architecture.unused_positions;
    model.encoder = {keys.size("max_position_embeddings", std::nullopt, unused + 1) - unused};
    warn("left out the head after the last layer");
  }
}

}  // namespace

Transformer read_transformer(const json& config, std::optional<DataType> type, const Warn& warn) {
  const ConfigKeys keys = decoder_keys(config, warn);
  const Architecture architecture = architecture_of(keys, warn);
  const bool attention_bias = keys.flag("attention_bias", false);
  const bool is_decoder = architecture.kind == Kind::decoder;
  const std::string activation = architecture.activation.empty()
                                     ? keys.text("hidden_act", is_decoder ? "silu" : "gelu")
                                     : std::string(architecture.activation);
  Transformer model{.type = type ? *type : model_type_of(keys),
                    .layers = keys.size("num_hidden_layers", std::nullopt, 1, kMostLayers),
                    .hidden = keys.size("hidden_size"),
                    .vocabulary = is_decoder ? keys.size("vocab_size") : 0,
                    .softcap = keys.has("attn_logit_softcapping"),
                    .sinks = architecture.sinks,
                    .activation = activation_named(activation, warn),
                    .qkv_bias = attention_bias || architecture.qkv_bias,
                    .output_bias = attention_bias && !architecture.qkv_bias,
                    .mlp_bias = keys.flag("mlp_bias", architecture.mlp_bias),
                    .adds_residual_directly = !architecture.norms_outputs};
  if (!is_decoder) read_encoder(keys, architecture, warn, model);
  read_quantization(keys, warn, model);
  read_heads(keys, architecture, model);
  read_windows(keys, architecture, warn, model);
  read_experts(keys, model);
  if (model.experts.layers < model.layers) model.intermediate = keys.size("intermediate_size");
  return model;
}

}  // namespace tiletune::huggingface
