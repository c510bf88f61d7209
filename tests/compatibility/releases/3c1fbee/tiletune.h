// libtiletune: looks up the best kernel for a problem, and launches it on the caller's memory and stream.
//
// Make a plan once for each shape, and launch it any number of times. Every function is thread-safe, and
// reports a failure by its status. A process may fork at any time, but its child cannot use a GPU that the
// parent has used.
//
// Structs start with their size, and later releases only append fields whose zero keeps today's behaviour.
// So start each from its TILETUNE_*_INIT, and a program keeps working with newer and older libraries.
#ifndef TILETUNE_TILETUNE_H
#define TILETUNE_TILETUNE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tiletune_status {
  TILETUNE_OK = 0,
  TILETUNE_INVALID_ARGUMENT = 1,
  TILETUNE_OUT_OF_MEMORY = 2,
  TILETUNE_FAILED = 3,    // The device, its runtime or its compiler.
  TILETUNE_NOT_FOUND = 4  // Only from tiletune_best.
} tiletune_status;

typedef enum tiletune_type {
  TILETUNE_ABSENT = 0,  // For an optional operand.
  TILETUNE_F32 = 1,
  TILETUNE_F16 = 2,
  TILETUNE_BF16 = 3,
  TILETUNE_I8 = 4,
  TILETUNE_I32 = 5,
  TILETUNE_E4M3 = 6,
  TILETUNE_E5M2 = 7,
  TILETUNE_E4M3FNUZ = 8,
  TILETUNE_E5M2FNUZ = 9
} tiletune_type;

// As an input's stride: every batch entry, head or row is the same memory.
#define TILETUNE_BROADCAST (-1)

// How matrices are stored. Strides count elements, and 0 means contiguous.
typedef struct tiletune_tensor {
  int32_t type;         // A tiletune_type.
  int32_t transposed;   // 0 is row-major, and 1 column-major.
  int64_t ld;           // From one row to the next, or from one column to the next if transposed.
  int64_t head_stride;  // Attention only.
  int64_t batch_stride;
} tiletune_tensor;

typedef struct tiletune_plan tiletune_plan;

typedef enum tiletune_activation {
  TILETUNE_NO_ACTIVATION = 0,
  TILETUNE_RELU = 1,
  TILETUNE_GELU = 2,
  TILETUNE_GELU_TANH = 3,
  TILETUNE_SILU = 4
} tiletune_activation;

// Where the scales of A or B lie. Strides count elements. Each may be TILETUNE_BROADCAST, or 0 for the stride
// that contiguous scales have. Like tiletune_tensor, it never grows.
typedef struct tiletune_scale_strides {
  int64_t
      batch;     // To the next batch entry or group. Without row or block scales, 0 means that all share one.
  int64_t line;  // To the next row of A, or the next column or block of columns of B.
  int64_t depth;  // To the next block of K.
} tiletune_scale_strides;

// D[g, m, n] = activation(alpha * scale_a * scale_b * A[g, m, k] B[g, k, n] + bias) + beta * C[g, m, n]
//
// It is computed in f32 and rounded once.
typedef struct tiletune_gemm_desc {
  size_t size;
  const char* device;      // "cpu", "hip:N" or "cuda:N".
  const char* perfconfig;  // Null looks the best one up.
  int64_t g, m, n, k;
  tiletune_tensor a, b;
  tiletune_tensor c;  // Optional. It has D's type, and its ld may broadcast a row. C and D are row-major.
  tiletune_tensor d;
  int32_t fast_accum;  // 8-bit floats: 1 allows sums of less precision than f32.
  int32_t row_scales;  // 8-bit floats and i8: 1 means scales of [g, m] and [g, n], and 0 one value each.
  // 8-bit floats: 1 means a scale for each 1x128 of A and each 128x128 of B. They are [g, m, ceil(k / 128)]
  // and [g, ceil(k / 128), ceil(n / 128)], and B's are column-major if B is.
  int32_t block_scales;
  int32_t activation;  // A tiletune_activation.
  int32_t gated;  // 1 activates the first n / 2 columns and multiplies them by the rest. C and D have n / 2.
  int32_t residual;  // 1 plans for the problem with `-residual true`. It needs a C, and a beta other than 0.
  // If not 0, g is 1 and A's rows are this many runs. Each has its own B, bias and scale_b, as a batch entry
  // would.
  int64_t groups;
  tiletune_tensor bias;  // Optional: [g, 1, n], of D's type.
  tiletune_scale_strides scale_a, scale_b;
} tiletune_gemm_desc;

typedef struct tiletune_gemm_args {
  size_t size;
  float alpha, beta;      // Whole numbers for an i32 output. If beta is 0, C is not read.
  void* stream;           // A hipStream_t or cudaStream_t. The CPU computes on the calling thread.
  const void *a, *b, *c;  // C may be D.
  void* d;
  const float *scale_a, *scale_b;  // On the device. Null is 1, but block scales must be there.
  const void* bias;
  // On the device: the running totals of the groups' rows. An end counts as at least the one before it (or 0)
  // and at most m. Rows of D past the last end are not written.
  const int32_t* group_ends;
} tiletune_gemm_args;

// out = softmax(mask(cap(scale * q_scale * k_scale * Q K^T * score_scale) + bias)) V * v_scale
//
// With L keys, query i stands at position p = i, or with `align_bottom` at p = i + L - seq_q. It sees key j
// if j < L, if j <= p under `causal`, if j > p - sliding_window under a window, and if `mask` is not 0 there.
// A row that sees none is 0. K and V may both be 8-bit floats under f16 or bf16 queries.
//
// With `packed`, g sequences lie end to end, and each is such a batch entry, aligned to the bottom. Q and the
// output are [query_tokens, heads_q, dimension]. K and V are [key_tokens, heads_kv, dimension], or [pages,
// page_size, heads_kv, dimension]. `ld` lies between tokens and `batch_stride` between pages, and strides of
// 0 are those of these shapes. seq_q and seq_k are the mean lengths to look up, or 0 for an estimate.
typedef struct tiletune_attention_desc {
  size_t size;
  const char* device;
  const char* perfconfig;
  int64_t g, heads_q, heads_kv, seq_q, seq_k, dim_qk, dim_v;
  tiletune_tensor q;                  // [g, heads_q, seq_q, dim_qk]
  tiletune_tensor k;                  // [g, heads_kv, seq_k, dim_qk]
  tiletune_tensor v;                  // [g, heads_kv, seq_k, dim_v]; f16 where Q and K are i8.
  tiletune_tensor out;                // [g, heads_q, seq_q, dim_v]
  tiletune_tensor score_scale, bias;  // Optional: [g, heads_q, seq_q, seq_k], of the output's type.
  int64_t sliding_window;             // 0 is none.
  int32_t causal;
  int32_t align_bottom;
  int64_t return_lse;
  tiletune_tensor mask;  // Optional: [g, heads_q, seq_q, seq_k], row-major TILETUNE_I8.
  int32_t softcap;       // 1 means that cap(x) is softcap * tanh(x / softcap), and 0 that it is x.
  int32_t sinks;         // 1 gives each head one more score, which has no value.
  int32_t shared_kv;     // 1 means that V is the first dim_v columns of K. `v` is then not read.
  int32_t packed;
  // The rest is for packed sequences.
  int64_t page_size;  // 0 is no pages. Otherwise a power of two, at least 16.
  int64_t query_tokens;
  int64_t key_tokens;                  // With pages, this counts the pages.
  int64_t max_query_len, max_key_len;  // Longer sequences are cut off here.
  int64_t table_stride;  // From one row of the block table to the next; 0 is just enough for max_key_len.
} tiletune_attention_desc;

typedef struct tiletune_attention_args {
  size_t size;
  double scale;  // Positive, or 0 for 1 / sqrt(dim_qk).
  void* stream;
  const void *q, *k, *v;
  void* out;
  float* lse;  // The natural logarithm. Contiguous [g, heads_q, seq_q], or if packed [heads_q, query_tokens].
  const void *score_scale, *bias;
  const int32_t* key_lengths;  // On the device: L for each batch entry. Optional if dense, needed with pages.
  const float *q_scale, *k_scale, *v_scale;  // For 8-bit inputs, one value each on the device; null is 1.
  const void* mask;
  const float* sinks;  // On the device, [heads_q].
  // On the device. Values out of range are clamped into it, and tokens of no sequence are not written.
  const int32_t *query_starts, *key_starts;  // [g + 1]. There are no key_starts with pages.
  const int32_t* block_table;                // [g, table_stride], with pages.
  double softcap;                            // Positive, if the plan has one.
  // Optional: this launch's own sizes and strides, which must fit the plan. See tiletune_round_attention.
  const tiletune_attention_desc* actual;
} tiletune_attention_args;

// Asks for a config alone, as a compiler does. It needs no device.
typedef struct tiletune_query {
  size_t size;
  const char* problem;    // A line of a problem list.
  const char* arch;       // Such as "gfx942" or "sm_90".
  const char* kernels;    // The kernel set; null is the built-in one.
  int32_t cus, chiplets;  // 0 fits any device.
  const char* build;      // The version of the caller's kernels; null is the pinned one, or else the newest.
  const char* const* candidates;  // Unless this is null, the answer is one of these perfconfigs.
  size_t candidate_count;
} tiletune_query;

// One value of a config. Answers hold arrays of these, so it never grows.
typedef struct tiletune_field {
  const char* name;
  const char* text;  // The value, whatever its kind.
  int64_t number;    // The value if it is a whole number, or else 0.
  int64_t is_number;
} tiletune_field;

// What a field's text is. A boolean's is True, true, False or false.
enum {
  TILETUNE_FIELD_WORD = 0,
  TILETUNE_FIELD_WHOLE = 1,
  TILETUNE_FIELD_DECIMAL = 2,
  TILETUNE_FIELD_BOOLEAN = 3
};

// The library owns it. Releases append fields, and tiletune_answer_size says how many this library has.
typedef struct tiletune_answer {
  const char* perfconfig;
  const char* match;    // As in /v1/best.
  const char* warning;  // Why a daemon or database was passed over, or "".
  int32_t stale;
  // The first release's answer ends here.
  const char* build;    // The build that was measured, or "".
  const char* applies;  // "known" if the config is known to be allowed for the problem, or else "unknown".
  const tiletune_field* fields;  // In the config's order. There are none where their names are unknown.
  size_t field_count;
  // Earlier releases' answers may end here.
  const int32_t* field_kinds;  // A TILETUNE_FIELD_ value for each field.
} tiletune_answer;

// clang-format off
#define TILETUNE_QUERY_INIT {sizeof(tiletune_query), NULL, NULL, NULL, 0, 0, NULL, NULL, 0}
#define TILETUNE_TENSOR_INIT {0, 0, 0, 0, 0}
#define TILETUNE_GEMM_DESC_INIT                                                                      \
  {sizeof(tiletune_gemm_desc), NULL, NULL, 1, 0, 0, 0, TILETUNE_TENSOR_INIT, TILETUNE_TENSOR_INIT,   \
   TILETUNE_TENSOR_INIT, TILETUNE_TENSOR_INIT, 0, 0, 0, 0, 0, 0, 0, TILETUNE_TENSOR_INIT, {0, 0, 0}, \
   {0, 0, 0}}
#define TILETUNE_GEMM_ARGS_INIT                                                                      \
  {sizeof(tiletune_gemm_args), 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL}
#define TILETUNE_ATTENTION_DESC_INIT                                                                 \
  {sizeof(tiletune_attention_desc), NULL, NULL, 1, 1, 1, 0, 0, 0, 0, TILETUNE_TENSOR_INIT,           \
   TILETUNE_TENSOR_INIT, TILETUNE_TENSOR_INIT, TILETUNE_TENSOR_INIT, TILETUNE_TENSOR_INIT,           \
   TILETUNE_TENSOR_INIT, 0, 0, 0, 0, TILETUNE_TENSOR_INIT, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}
#define TILETUNE_ATTENTION_ARGS_INIT                                                                 \
  {sizeof(tiletune_attention_args), 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,   \
   NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL}
// clang-format on

const char* tiletune_version(void);

// The cause of the calling thread's latest failure. It is valid until that thread's next one.
const char* tiletune_last_error(void);

// Looks in TILETUNE_SERVER, else TILETUNE_DB, else the embedded tables, and remembers what it finds: for ten
// seconds if either variable is set. For a named problem it remembers only an exact answer that is not stale.
// The answer is valid until the calling thread's next tiletune_best.
tiletune_status tiletune_best(const tiletune_query* query, const tiletune_answer** answer);

// The library's sizeof(tiletune_answer). The first release lacks this function.
size_t tiletune_answer_size(void);

// These look the config up in the same places, and compile it.
tiletune_status tiletune_plan_gemm(const tiletune_gemm_desc* desc, tiletune_plan** plan);
tiletune_status tiletune_plan_attention(const tiletune_attention_desc* desc, tiletune_plan** plan);

// Rounds a description's lengths up, and its strides with them, so that one plan serves a cache as it grows.
// Descriptions that round to the same bytes can share a plan: launch it with `actual` set to the description
// as it was. A problem that was tuned keeps its lengths, and so its config.
tiletune_status tiletune_round_attention(tiletune_attention_desc* desc);

// With 1, a plan for a new size runs at once on a kernel that is already loaded, while its own compiles on
// another thread. Its results may change in the last bits when that one takes over. It is 0 at first. A
// launch that is being captured, or that comes after a call with 0, waits for the plan's own kernel.
void tiletune_background_compile(int enabled);

// Waits for the plan's own kernel, which all later launches use.
tiletune_status tiletune_plan_wait(const tiletune_plan* plan);

// These queue the work on the stream, and may be captured in a graph. The first launch on a stream
// allocates its scratch memory, and the first with pointers of another alignment may compile.
tiletune_status tiletune_gemm(const tiletune_plan* plan, const tiletune_gemm_args* args);
tiletune_status tiletune_attention(const tiletune_plan* plan, const tiletune_attention_args* args);

// One of "problem", "perfconfig", "match" (as in /v1/best, or "given"), "stale" ("true" or "false"),
// "warning" (why a daemon or database was passed over, or "") and "stand_in" (the perfconfig that runs while
// the plan's own compiles, or ""). It is null for another name, and lives as
// long as the plan.
const char* tiletune_plan_info(const tiletune_plan* plan, const char* name);

// Launches in flight and captured graphs stay valid. Null is ignored.
void tiletune_plan_destroy(tiletune_plan* plan);

#ifdef __cplusplus
}
#endif

#endif
