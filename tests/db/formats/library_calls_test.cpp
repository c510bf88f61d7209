// TunableOp's files, hipBLASLt's log and AITER's lists.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/db/formats/resaved.hpp"
#include "tests/db/formats/workload_reading.hpp"
#include "tests/support/refusal.hpp"

namespace tiletune::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

ReadWorkload read_calls(const std::string& name, const std::string& text, ProblemFileOptions options = {}) {
  return read_with_warnings(memory_input(name, text), std::move(options));
}

void expect_the_same_however_saved(const std::string& name, const std::string& text, bool is_table) {
  const ReadWorkload clean = read_calls(name, text);
  for (const auto& [how, saved] : is_table ? resaved_table(replaced(text, ',', "\t")) : resaved(text)) {
    // Other programs' logs are matched to the letter, and spreadsheets would put a comma in a type's name.
    if ((!is_table && (how == "upper case" || how == "stray spaces")) ||
        (how == "semicolons" && text.find("torch.") != std::string::npos))
      continue;
    const ReadWorkload read = read_calls(name, saved);
    EXPECT_EQ(read.lines, clean.lines) << name << ": " << how;
    EXPECT_EQ(read.warnings.size(), clean.warnings.size()) << name << ": " << how;
  }
}

const std::string kTunableOp = R"(Validator,PT_VERSION,2
GemmTunableOp_Half_TN,tn_96_8_64_ld_64_64_96,Default,0.5
GemmTunableOp_Half_TN,tn_96_8_64_ld_128_64_96,Default,inf
GemmTunableOp_float_NT,nt_3_5_7
GemmAndBiasTunableOp_BFloat16_TN,tn_96_8_64_ld_64_64_96,Default,1,BLAS_PARAMS: - { M: 96, N: 8 }
GemmStridedBatchedTunableOp_Half_NN,nn_32_16_48_B_12_ld_32_48_32
ScaledGemmTunableOp_Float8_e4m3fnuz_Float8_e5m2fnuz_BFloat16_TN,tn_96_8_64_ld_64_64_96_rw_1_bias_BFloat16
ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_Half_TN,tn_96_8_64_ld_64_64_96_rw_0_bias_None
GemmTunableOp_double_TN,tn_1_1_1
GemmTunableOp_double_NN,nn_2_2_2
GemmTunableOp_c10::complex<float>_NN,nn_2_2_2
ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_Half_TN,tn_96_8_64
)";

TEST(TunableOp, TurnsSizesLayoutsAndTypesRound) {
  const ReadWorkload read = read_calls("t.csv", kTunableOp);
  EXPECT_EQ(
      read.lines,
      canonical_lines({
          "-t f16 -transB true -m 8 -n 96 -k 64 -weight 2",
          "-t f32 -transA true -m 5 -n 3 -k 7",
          "-t bf16 -transB true -m 8 -n 96 -k 64 -bias true",
          "-t f16 -g 12 -m 16 -n 32 -k 48",
          "-t e5m2fnuz_e4m3fnuz -out_datatype bf16 -transB true -m 8 -n 96 -k 64 -scales row -bias true",
          "-t e4m3 -out_datatype f16 -transB true -m 8 -n 96 -k 64",
      }));
  EXPECT_THAT(read.warnings,
              ElementsAre("t.csv: left out 2 of 11 calls for the type 'double'; the first is on line 9",
                          HasSubstr("1 of 11 calls for the type 'c10::complex<float>'"),
                          HasSubstr("1 of 11 calls for scales whose kind")));
  expect_the_same_however_saved("t.csv", kTunableOp, true);
}

TEST(TunableOp, RefusesADamagedRow) {
  for (const auto& [row, cause] : {std::pair{"GemmTunableOp_Half_TN,tn_96_8", "is not like tn_M_N_K"},
                                   {"GemmTunableOp_Half_TN,tn_96_8_x", "K must be a whole number"},
                                   {"GemmTunableOp_Half_TN,tn_96_8_64_ld_64", "is cut short"},
                                   {"GemmTunableOp_Half_NN,tn_96_8_64", "different layouts"},
                                   {"GemmStridedBatchedTunableOp_Half_TN,tn_9_8_6", "B is missing"},
                                   {"GemmTun", "is not one of TunableOp's"}}) {
    const std::string text = kTunableOp + row;
    EXPECT_TRUE(refuses([&] { read_calls("t.csv", text); }, {"t.csv:13: ", cause}));
  }
}

std::string bench_line(const std::string& more, const std::string& types = "f16_r f16_r f16_r f32_r") {
  const auto type = split_words(types);
  return fmt::format(
      "hipblaslt-bench --api_method c -m 96 -n 8 -k 64 --lda 64  --alpha 1.0 --beta -1.0 --transA T --transB "
      "N "
      "--a_type {} --b_type {} --d_type {} --bias_type f32_r --compute_type {} --solution_index -7 {}\n",
      type[0], type[1], type[2], type[3], more);
}

TEST(Hipblaslt, CountsTheCallsInAProgramsOutput) {
  const std::string log =
      std::string(100'000, '.') + "\nloading\n" + bench_line("") + "[rank #1] " + bench_line("--iters 5") +
      bench_line("") + bench_line("--batch_count 4 --bias_vector --bias_source d --activation_type gelu") +
      bench_line("--scaleA 2 --scaleB 2", "f8_r bf8_r bf16_r f32_r") +
      "- { function: matmul, M: 3, N: 5, K: 7, transA: N, transB: T, swizzleA: false, a_type: i8_r, "
      "b_type: i8_r, d_type: i32_r, compute_type: c_i32_r, call_count: 40 }\n" +
      bench_line("--swizzleA") + bench_line("--swizzleA") + bench_line("", "f32_r f32_r f32_r xf32_r") +
      bench_line("", "f8_r f16_r f16_r f32_r") +
      bench_line("--scaleA 3 --scaleB 3", "f8_r f8_r f16_r f32_r") +
      "hipblaslt-bench --api_method c -m 96 -n\n";
  const ReadWorkload read = read_calls("log", log);
  EXPECT_EQ(read.lines, canonical_lines({
                            "-t f16 -transB true -m 8 -n 96 -k 64 -weight 3",
                            "-t f16 -transB true -g 4 -m 8 -n 96 -k 64 -bias true -activation gelu_tanh",
                            "-t bf8_fp8 -out_datatype bf16 -transB true -m 8 -n 96 -k 64 -scales row",
                            "-t i8 -transA true -m 5 -n 3 -k 7 -weight 40",
                        }));
  EXPECT_THAT(read.warnings,
              ElementsAre("log: left out 2 of 51 calls for the option '--swizzleA' (if it changes nothing, "
                          "give --skip); the first is on line 9",
                          HasSubstr("the compute type 'xf32_r'"), HasSubstr("inputs of f16 and fp8"),
                          HasSubstr("the kind of scales '3'"), HasSubstr("a damaged line")));
  expect_the_same_however_saved("log", log.substr(100'000), false);
}

TEST(Hipblaslt, TakesAnUnknownOptionOnlyIfToldToSkipIt) {
  EXPECT_THAT(read_calls("log", bench_line("--new_mode 2")).lines, IsEmpty());
  EXPECT_EQ(read_calls("log", bench_line("--new_mode 2"), {.unknown_names = {"new_mode", ""}}).lines,
            read_calls("log", bench_line("")).lines);
}

TEST(LibraryCalls, AreNotSeenInTheCommentsOfAList) {
  const std::string line = "-t f16 -transA false -transB false -m 1 -n 2 -k 3";
  const std::string list =
      "# " + bench_line("") + "# M,N,K\n# GemmTunableOp_Half_TN,tn_1_1_1\n" + line + " # " + bench_line("");
  EXPECT_EQ(read_calls("list", list).lines, canonical_lines({line}));
  EXPECT_EQ(read_calls("list", "-op f -axes b,m,n,k").lines, canonical_lines({"-op f -axes b,m,n,k"}));
}

TEST(Aiter, TakesTypesFromTheColumnsOrElseTheName) {
  const std::string sizes = "M,N,K\n16, 96, 256\n16, 96, 256\n";
  const std::string shape = " -transB true -m 16 -n 96 -k 256 -weight 2";
  const auto block = canonical_lines({"-t fp8 -out_datatype bf16 -scales block" + shape});
  EXPECT_EQ(read_calls("bf16/a8w8_blockscale_untuned_gemm.csv", sizes).lines, block);
  EXPECT_EQ(read_calls("standard input", sizes, {.aiter_table = "a8w8_blockscale"}).lines, block);
  EXPECT_EQ(read_calls("bf16_untuned_gemm.csv", sizes).lines, canonical_lines({"-t bf16" + shape}));
  EXPECT_TRUE(refuses([&] { read_calls("bf16/shapes.csv", sizes); }, {"shapes.csv:2: ", "--aiter-table"}));
  for (const auto& [name, cause] : {std::pair{"a4w4_blockscale_untuned_gemm.csv", "2 of 2 calls for MX"},
                                    {"a8w8_blockscale_bpreshuffle_untuned_gemm.csv", "shuffled layout"},
                                    {"a8w8_untuned_gemm.csv", "q_dtype_w"}}) {
    const ReadWorkload read = read_calls(name, sizes);
    EXPECT_THAT(read.lines, IsEmpty());
    EXPECT_THAT(read.warnings, ElementsAre(HasSubstr(cause)));
  }
  expect_the_same_however_saved("bf16_untuned_gemm.csv", sizes, true);

  const std::string typed = R"(K,N,M,bias,dtype,outdtype,scaleAB,bpreshuffle
256,96,16,True,torch.float16,torch.float32,False,False
256,96,16,False,torch.bfloat16,torch.bfloat16,False,True
)";
  EXPECT_EQ(read_calls("x.csv", typed).lines,
            canonical_lines({"-t f16 -out_datatype f32 -transB true -m 16 -n 96 -k 256 -bias true"}));
  expect_the_same_however_saved("x.csv", typed, true);
  EXPECT_TRUE(refuses([&] { read_calls("x.csv", typed + "256,96"); }, {"x.csv:4: ", "is missing"}));
  EXPECT_TRUE(refuses([&] { read_calls("bf16.csv", sizes + "#N/A,96,256"); }, {":4: M must be"}));
  EXPECT_TRUE(refuses([&] { read_calls("bf16.csv", sizes + "1,024,96,256"); }, {":4: ", "has 4 cells"}));
}

TEST(Aiter, MakesTwoGroupedGemmsOfALayerOfExperts) {
  const std::string table =
      "token,model_dim,inter_dim,expert,topk,act_type,dtype,q_dtype_a,q_dtype_w,q_type,use_g1u1\n"
      "5,512,128,8,2,ActivationType.Silu,torch.float16,torch.float8_e4m3fn,torch.float8_e4m3fn,"
      "QuantType.per_1x128,1\n";
  const std::string form = "-t e4m3 -out_datatype f16 -transB true -scales block -groups 8 -m 10";
  EXPECT_EQ(read_calls("x.csv", table).lines,
            canonical_lines({form + " -n 256 -k 512 -activation silu -gated true", form + " -n 512 -k 128"}));
}

TEST(Aiter, ReadsTheShapesThatItsLogMisses) {
  const std::string log = R"([aiter] import [module] under /x.so
[aiter] shape is M:1, N:8, K:32, q_dtype_w:torch.int8, not found tuned config in /c/a8w8_tuned_gemm.csv, will
[aiter] shape is M:2, N:8, K:32 dtype='torch.bfloat16' otype='torch.float32' bias=True, scaleAB=False, not found tuned config in /c/bf16_tuned_gemm.csv
[aiter] shape is M:3, N:8, K:32, not found tuned config in CKGEMM or asmGEMM, will use default config!
[aiter] shape is M:4, N:8, K:32, found padded_M: 16
)";
  const ReadWorkload read = read_calls("log", log);
  EXPECT_EQ(read.lines,
            canonical_lines({"-t i8 -out_datatype bf16 -transB true -m 1 -n 8 -k 32 -scales row",
                             "-t bf16 -out_datatype f32 -transB true -m 2 -n 8 -k 32 -bias true"}));
  EXPECT_THAT(read.warnings, ElementsAre(HasSubstr("1 of 3 calls for the unknown table")));
}

TEST(Aiter, ReadsATritonConfigAtTheBoundsOfM) {
  const std::string config = R"({
  "M_LEQ_8": {"BLOCK_SIZE_M": 16},
  "M_GEQ_4096": {"BLOCK_SIZE_M": 256},
  "any": {"BLOCK_SIZE_M": 128, "cache_modifier": null}
}
)";
  const auto lines = [](const std::string& form) {
    const std::string shape = form + " -out_datatype bf16 -transB true -n 96 -k 256 -m ";
    return canonical_lines({shape + "8", shape + "4096"});
  };
  for (const char* name :
       {"gfx942-GEMM-A8W8_BLOCKSCALE-N=96-K=256.json", "GEMM-A8W8_BLOCKSCALE-N=96-K=256 (1).json"}) {
    const ReadWorkload read = read_calls(name, config);
    EXPECT_EQ(read.lines, lines("-t fp8 -scales block"));
    EXPECT_THAT(read.warnings, ElementsAre(HasSubstr("'any', which gives no M; the first is on line 4")));
  }
  const std::string plain = "gfx942-GEMM-A16W16-N=96-K=256.json";
  EXPECT_THAT(read_calls(plain, config).warnings,
              ElementsAre(HasSubstr("3 of 3 calls for the family 'GEMM-A16W16'")));
  EXPECT_EQ(read_calls(plain, config, {.aiter_table = "bf16"}).lines, lines("-t bf16"));
  EXPECT_THAT(read_calls("BATCHED_GEMM-A8W8_BLOCKSCALE-N=96-K=256.json", config).lines, IsEmpty());
  EXPECT_TRUE(
      refuses([&] { read_calls("gfx942-GEMM-A8W8_BLOCKSCALE.json", config); }, {"AITER's Triton configs"}));
}

TEST_F(ServingSamples, OfLibraryCallsGiveTheirProblems) {
  struct Sample {
    std::string name;
    size_t problems;
    std::string first;
    std::string left_out;
  };
  const std::string linear = "-transB true -out_datatype bf16 ";
  const std::string torch = linear + "-t bf16 -m 816 -n 16384 -k 2048";
  const std::string narrow = "-transB true -t bf16 -out_datatype f32 -m 64 -n 256 -k 5120";
  const std::string int8 = linear + "-t i8 -scales row -m 1 -n 1280 -k 8192";
  const std::string block = linear + "-t fp8 -scales block ";
  const std::string experts = linear + "-gated true -groups 8 ";
  const std::vector<Sample> samples{
      {"tunableop/results_torch2.11_gfx942.csv", 2, torch, "1 of 3 calls for the type 'tf32'"},
      {"tunableop/untuned_derived.csv", 2, torch, "1 of 3 calls for the type 'tf32'"},
      {"tunableop/results_torch2.4_gfx942_excerpt.csv", 7, "-t f16 -transB true -m 64 -n 32000 -k 8192"},
      {"hipblaslt/log_mask_32.txt", 1, "-t f16 -m 512 -n 1024 -k 1024"},
      {"hipblaslt/bench_winner.csv", 1, "-t f16 -m 512 -n 1024 -k 1024"},
      {"aiter/bf16_untuned_gemm.csv", 24, narrow},
      {"aiter/bf16_tuned_gemm.csv", 24, narrow},
      {"aiter/bf16_untuned_batched_gemm.csv", 24, linear + "-t bf16 -g 16 -m 1 -n 1280 -k 8192"},
      {"aiter/a8w8_untuned_gemm.csv", 24, int8},
      {"aiter/a8w8_tuned_gemm.csv", 24, int8},
      {"aiter/a8w8_blockscale_untuned_gemm.csv", 24, block + "-m 16 -n 1536 -k 7168"},
      {"aiter/a8w8_blockscale_tuned_gemm_ds_v3.csv", 24, block + "-m 1 -n 3072 -k 1536"},
      {"aiter/gfx950-GEMM-A8W8_BLOCKSCALE-N=512-K=7168.json", 7, block + "-m 8 -n 512 -k 7168",
       "1 of 8 calls for the key 'any'"},
      {"aiter/untuned_fmoe.csv", 22, experts + "-t bf16 -m 1024 -n 8192 -k 6144 -activation silu",
       "1 of 13 calls for the quantization 'QuantType.per_Tensor' of i8"},
      {"aiter/tuned_fmoe.csv", 20,
       experts + "-t e4m3fnuz -scales row -m 8 -n 3072 -k 2304 -activation gelu -weight 2"}};
  for (const auto& [name, problems, first, left_out] : samples) {
    SCOPED_TRACE(name);
    const ReadWorkload read = read_with_warnings(sample(name));
    ASSERT_EQ(read.lines.size(), problems);
    EXPECT_EQ(read.lines.front(), canonical_lines({first}).front());
    ASSERT_EQ(read.warnings.size(), left_out.empty() ? 0 : 1);
    for (const std::string& warning : read.warnings) EXPECT_THAT(warning, HasSubstr(left_out));
  }
}

}  // namespace
}  // namespace tiletune::testing
