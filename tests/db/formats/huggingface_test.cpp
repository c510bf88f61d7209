#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>

#include "schemas/ops/gemm.hpp"
#include "tests/db/formats/resaved.hpp"
#include "tests/db/formats/workload_reading.hpp"
#include "tests/support/refusal.hpp"

namespace tiletune::testing {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

std::string small_config(const json& changes = json::object()) {
  json config{{"model_type", "llama"},    {"torch_dtype", "float16"}, {"hidden_act", "silu"},
              {"num_hidden_layers", 6},   {"hidden_size", 256},       {"intermediate_size", 640},
              {"num_attention_heads", 8}, {"num_key_value_heads", 2}, {"vocab_size", 1000},
              {"sliding_window", nullptr}};
  config.update(changes);
  return config.dump(1) + '\n';
}

ReadWorkload read_model(const std::string& config, const ServingOptions& serving = {.tokens = {4}}) {
  return read_with_warnings(memory_input("config.json", config), {.serving = serving});
}

std::string layer(int m, int n, int k, int weight, const std::string& form = "-t f16") {
  return fmt::format("-transB true -m {} -n {} -k {} -weight {} {}", m, n, k, weight, form);
}

std::string heads(int queries, int keys, int dim_qk, int dim_v) {
  return fmt::format(" -num_heads_q {} -num_heads_kv {} -head_dim_qk {} -head_dim_v {} ", queries, keys,
                     dim_qk, dim_v);
}

const std::string kGated = " -activation silu -gated true";
const std::string kDecodesFour = "-causal true -g 4 -seq_len_q 1 -seq_len_k 4096";

TEST(ModelConfig, GivesADenseModelsFusedLayers) {
  const auto expected = canonical_lines({
      layer(4, 384, 256, 6),
      "-t f16 -page_size 16 -weight 6" + heads(8, 2, 32, 32) + kDecodesFour,
      layer(4, 256, 256, 6, "-t f16 -residual true"),
      layer(4, 1280, 256, 6, "-t f16" + kGated),
      layer(4, 256, 640, 6, "-t f16 -residual true"),
      layer(4, 1024, 256, 1),
  });
  EXPECT_EQ(read_model(small_config()).lines, expected);
  for (const auto& [how, text] : resaved(small_config())) {
    if (how == "upper case" || how == "no-break spaces") continue;  // Neither is the same JSON.
    EXPECT_EQ(read_model(text).lines, expected) << how;
  }
  const json nested{{"model_type", "llava"},
                    {"vision_config", json::object()},
                    {"text_config", json::parse(small_config())}};
  EXPECT_EQ(read_model(nested.dump()).lines, expected);
  EXPECT_THAT(read_model(nested.dump()).warnings, ElementsAre(HasSubstr("left out the encoder")));
}

TEST(ModelConfig, ShardsAPromptAndCopiesTheKeyHeads) {
  const ServingOptions serving{
      .tensor_parallel = 4, .tokens = {1024}, .context = 512, .type = DataType::bf16};
  EXPECT_EQ(read_model(small_config({{"model_type", "qwen2"}}), serving).lines,
            canonical_lines({
                layer(1024, 128, 256, 6, "-t bf16 -bias true"),
                "-t bf16 -causal true -packed true -g 2 -seq_len_q 512 -seq_len_k 512 -weight 6" +
                    heads(2, 1, 32, 32),
                layer(1024, 256, 64, 6, "-t bf16"),
                layer(1024, 320, 256, 6, "-t bf16" + kGated),
                layer(1024, 256, 160, 6, "-t bf16"),
                layer(2, 256, 256, 1, "-t bf16"),
            }));
}

TEST(ModelConfig, CountsTheLayersOfEachKind) {
  const std::string gemma =
      small_config({{"model_type", "gemma3_text"}, {"sliding_window", 64}, {"attn_logit_softcapping", 50.0}});
  const std::string attention = "-t f16 -page_size 16 -softcap true" + heads(8, 2, 256, 256) + kDecodesFour;
  EXPECT_THAT(
      read_model(gemma).lines,
      IsSupersetOf(canonical_lines({attention, attention + " -sliding_window_size 64 -weight 5",
                                    layer(4, 1280, 256, 6, "-t f16 -activation gelu_tanh -gated true"),
                                    layer(4, 256, 640, 6)})));

  const std::string sparse = small_config({{"num_experts", 16},
                                           {"num_experts_per_tok", 2},
                                           {"moe_intermediate_size", 96},
                                           {"decoder_sparse_step", 2},
                                           {"mlp_only_layers", {1}},
                                           {"quantization_config", {{"quant_method", "fp8"}}}});
  const std::string fp8 = "-t fp8 -out_datatype f16";
  EXPECT_THAT(read_model(sparse).lines,
              IsSupersetOf(canonical_lines({layer(4, 1280, 256, 4, fp8 + kGated), layer(4, 16, 256, 2),
                                            layer(8, 192, 256, 2, fp8 + kGated + " -groups 16"),
                                            layer(8, 256, 96, 2, fp8 + " -groups 16")})));
}

TEST(ModelConfig, GivesLatentAttentionItsTwoForms) {
  const std::string config = small_config(
      {{"kv_lora_rank", 80}, {"qk_nope_head_dim", 24}, {"qk_rope_head_dim", 16}, {"v_head_dim", 48}});
  EXPECT_THAT(
      read_model(config, {.tokens = {4, 300}}).lines,
      IsSupersetOf(canonical_lines({
          layer(4, 96, 256, 6),
          layer(4, 320, 256, 6),
          layer(300, 576, 80, 6),
          layer(4, 48, 80, 6, "-t f16 -g 8"),
          "-t f16 -g 8 -m 4 -n 80 -k 24 -weight 6",
          "-t f16 -page_size 64 -shared_kv true -weight 6" + heads(8, 1, 96, 80) + kDecodesFour,
          "-t f16 -causal true -packed true -seq_len_q 300 -seq_len_k 300 -weight 6" + heads(8, 8, 40, 48),
          layer(4, 256, 384, 6, "-t f16 -residual true"),
      })));
}

std::string encoder_config(json changes) {
  changes.update({{"hidden_act", "gelu"}, {"num_key_value_heads", nullptr}, {"vocab_size", nullptr}});
  return small_config(changes);
}

std::vector<std::string> encoder_lines(int sequences, int length, const std::string& attention = "") {
  const int tokens = sequences * length;
  return canonical_lines({
      layer(tokens, 768, 256, 6, "-t f16 -bias true"),
      fmt::format("-t f16 -g {0} -seq_len_q {1} -seq_len_k {1} -weight 6", sequences, length) +
          heads(8, 8, 32, 32) + attention,
      layer(tokens, 256, 256, 6, "-t f16 -bias true -residual true"),
      layer(tokens, 640, 256, 6, "-t f16 -bias true -activation gelu"),
      layer(tokens, 256, 640, 6, "-t f16 -bias true -residual true"),
  });
}

TEST(ModelConfig, GivesATextEncoderSequencesThatItsPositionsAllow) {
  const std::string bert = encoder_config({{"model_type", "bert"}, {"max_position_embeddings", 64}});
  EXPECT_EQ(read_model(bert).lines, encoder_lines(1, 4, "-packed true"));
  EXPECT_EQ(read_model(bert, {.tokens = {128}, .page_size = 0}).lines, encoder_lines(2, 64));
  EXPECT_EQ(read_model(bert, {.tokens = {128}, .context = 16, .page_size = 0}).lines, encoder_lines(8, 16));
  EXPECT_THAT(read_model(bert).warnings, ElementsAre(HasSubstr("left out the head")));
  const std::string roberta = encoder_config({{"model_type", "roberta"}, {"max_position_embeddings", 66}});
  EXPECT_EQ(read_model(roberta, {.tokens = {64 * 40}, .page_size = 0}).lines, encoder_lines(40, 64));
}

TEST(ModelConfig, GivesAnImageEncoderWholeImages) {
  const std::string vit = encoder_config({{"model_type", "vit"}, {"image_size", 224}, {"patch_size", 16}});
  EXPECT_EQ(read_model(vit, {.tokens = {1, 8, 197}}).lines, encoder_lines(1, 197));
  EXPECT_EQ(read_model(vit, {.tokens = {400}, .context = 16}).lines, encoder_lines(3, 197));
}

TEST(ModelConfig, NamesAndCountsWhatItLeavesOut) {
  const ReadWorkload read = read_model(small_config({{"quantization_config", {{"quant_method", "awq"}}}}));
  EXPECT_EQ(read.lines.size(), 2);
  EXPECT_THAT(read.warnings,
              ElementsAre("config.json: left out 24 gemms of each forward pass for the quantization 'awq'"));
  EXPECT_THAT(read_model(small_config({{"model_type", "novel"}})).warnings,
              ElementsAre(HasSubstr("'novel' is not known")));
  EXPECT_THAT(read_model(small_config({{"hidden_act", "relu2"}})).warnings,
              ElementsAre(HasSubstr("no gemm applies the activation 'relu2'")));
}

TEST(ModelConfig, RefusesWhatItWouldHaveToGuess) {
  const std::vector<std::pair<json, const char*>> cases{
      {{{"torch_dtype", nullptr}}, "give --dtype"},
      {{{"torch_dtype", "float64"}}, "'float64' is not supported"},
      {{{"hidden_size", nullptr}}, "hidden_size is missing"},
      {{{"hidden_size", "256"}}, "hidden_size must be a whole number"},
      {{{"num_key_value_heads", 3}}, "not a multiple"},
      {{{"num_experts", 4}, {"num_experts_per_tok", 5}}, "num_experts_per_tok must be"},
      {{{"model_type", "bert"}, {"is_decoder", true}}, "an encoder with is_decoder"},
      {{{"model_type", "vit"}, {"image_size", 8}, {"patch_size", 16}}, "patch_size must be"},
      {{{"model_type", "t5"}, {"hidden_act", "gelu"}}, "'t5', whose layers are not known"}};
  for (const auto& each : cases)
    EXPECT_TRUE(refuses([&] { read_model(small_config(each.first)); }, {"config.json: ", each.second}));
  EXPECT_TRUE(refuses([] { read_model(small_config(), {.tensor_parallel = 3}); },
                      {"--tp 3 does not divide the 8 attention heads"}));
}

TEST_F(ServingSamples, OfModelsGiveTheirLayers) {
  const auto lines = [](const std::string& name, int64_t ranks) {
    const ReadWorkload read = read_with_warnings(sample("hf/" + name + "_config.json"),
                                                 {.serving = {.tensor_parallel = ranks, .tokens = {4}}});
    EXPECT_TRUE(read.warnings.empty()) << name;
    return read.lines;
  };
  const std::string paged = "-t bf16 -page_size 16 " + kDecodesFour;
  EXPECT_EQ(
      lines("meta-llama--Meta-Llama-3.1-8B", 1),
      canonical_lines(
          {layer(4, 6144, 4096, 32, "-t bf16"), paged + heads(32, 8, 128, 128) + "-weight 32",
           layer(4, 4096, 4096, 32, "-t bf16 -residual true"), layer(4, 28672, 4096, 32, "-t bf16" + kGated),
           layer(4, 4096, 14336, 32, "-t bf16 -residual true"), layer(4, 128256, 4096, 1, "-t bf16")}));
  EXPECT_EQ(lines("Qwen--Qwen3-30B-A3B", 2),
            canonical_lines(
                {layer(4, 2560, 2048, 48, "-t bf16"), paged + heads(16, 2, 128, 128) + "-weight 48",
                 layer(4, 2048, 2048, 48, "-t bf16"), layer(4, 128, 2048, 48, "-t bf16"),
                 layer(32, 768, 2048, 48, "-t bf16 -groups 128" + kGated),
                 layer(32, 2048, 384, 48, "-t bf16 -groups 128"), layer(4, 75968, 2048, 1, "-t bf16")}));
}

TEST_F(ServingSamples, OfDeepSeekAgreeWithAiter) {
  using Pairs = std::set<std::pair<int64_t, int64_t>>;
  const auto pairs_in = [](const std::string& name) {
    Pairs pairs;
    for (const Problem& problem :
         read_problems(sample(name), {.serving = {.tensor_parallel = 8, .tokens = {2048}}})) {
      if (op_of(problem) == gemm_op())
        pairs.emplace(problem.as<GemmProblem>().n, problem.as<GemmProblem>().k);
    }
    return pairs;
  };
  Pairs expected = pairs_in("aiter/a8w8_blockscale_tuned_gemm_ds_v3.csv");
  ASSERT_EQ(expected.size(), 6);
  // AITER's general list has the dense layers and the experts. It also has, apart, the two halves of 2112.
  expected.merge(pairs_in("aiter/a8w8_blockscale_untuned_gemm.csv"));
  ASSERT_EQ(expected.erase({1536, 7168}) + expected.erase({576, 7168}), 2);
  expected.emplace(129280 / 8, 7168);  // The logits are not quantized.
  EXPECT_EQ(pairs_in("hf/deepseek-ai--DeepSeek-V3_config.json"), expected);
}

}  // namespace
}  // namespace tiletune::testing
