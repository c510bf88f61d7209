// A program written against this release's header, and run with today's library.
//
// Every struct ends where an unreadable page begins, so a library that reads or writes past the size that
// this release gave it crashes.
#define _DEFAULT_SOURCE  // NOLINT(bugprone-reserved-identifier): it declares MAP_ANONYMOUS.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tiletune.h"

#define CHECK(condition) check(condition, #condition, __LINE__)
#define FENCED(value) fenced(&(value), sizeof(value))

static int failures = 0;

static void check(int holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s (last error: %s)\n", line, text, tiletune_last_error());
  ++failures;
}

// A read-only copy, which lasts until the next call.
static const void* fenced(const void* value, size_t size) {
  static char* pages = NULL;
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  if (pages == NULL) pages = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages, page, PROT_READ | PROT_WRITE) != 0) abort();
  const void* copy = memcpy(pages + page - size, value, size);
  if (mprotect(pages, page, PROT_READ) != 0) abort();
  return copy;
}

static int is(const char* text, const char* expected) { return text != NULL && strcmp(text, expected) == 0; }

static int near(const float* values, const float* expected, int count) {
  for (int i = 0; i < count; ++i) {
    if (!(fabsf(values[i] - expected[i]) < 1e-4f)) return 0;
  }
  return 1;
}

static tiletune_status run_gemm(tiletune_gemm_desc desc, tiletune_gemm_args args) {
  tiletune_plan* plan = NULL;
  tiletune_status status = tiletune_plan_gemm(FENCED(desc), &plan);
  if (status == TILETUNE_OK) status = tiletune_gemm(plan, FENCED(args));
  tiletune_plan_destroy(plan);
  return status;
}

static tiletune_status run_attention(tiletune_attention_desc desc, tiletune_attention_args args) {
  tiletune_plan* plan = NULL;
  tiletune_status status = tiletune_plan_attention(FENCED(desc), &plan);
  if (status == TILETUNE_OK) status = tiletune_attention(plan, FENCED(args));
  tiletune_plan_destroy(plan);
  return status;
}

static tiletune_gemm_desc gemm_desc(int64_t m, int64_t n, int64_t k, tiletune_type in, tiletune_type out) {
  tiletune_gemm_desc desc = TILETUNE_GEMM_DESC_INIT;
  desc.device = "cpu";
  desc.m = m;
  desc.n = n;
  desc.k = k;
  desc.a.type = desc.b.type = (int32_t)in;
  desc.d.type = (int32_t)out;
  return desc;
}

static tiletune_gemm_args gemm_args(const void* a, const void* b, void* d) {
  tiletune_gemm_args args = TILETUNE_GEMM_ARGS_INIT;
  args.a = a;
  args.b = b;
  args.d = d;
  return args;
}

static void test_gemm_layouts(void) {
  const float a[] = {1, 2, 3, 4, 5, 6};
  const float b[] = {1, 0, 0, 1, 1, 1};
  float d[12] = {0};
  tiletune_gemm_desc desc = gemm_desc(2, 2, 3, TILETUNE_F32, TILETUNE_F32);
  CHECK(run_gemm(desc, gemm_args(a, b, d)) == TILETUNE_OK);
  CHECK(near(d, (const float[]){4, 5, 10, 11}, 4));

  // Two batch entries share B. A is column-major, and D's rows are padded.
  const float columns[] = {1, 4, 2, 5, 3, 6, 0, 0, 1, 0, 0, 1, 0, 0};
  const float c[] = {1, 1, 1, 1, 2, 2, 2, 2};
  desc.g = 2;
  desc.a.transposed = 1;
  desc.a.batch_stride = 8;
  desc.b.batch_stride = TILETUNE_BROADCAST;
  desc.c.type = TILETUNE_F32;
  desc.d.ld = 3;
  tiletune_gemm_args args = gemm_args(columns, b, memset(d, 0, sizeof(d)));
  args.c = c;
  args.alpha = 2;
  args.beta = 10;
  CHECK(run_gemm(desc, args) == TILETUNE_OK);
  CHECK(near(d, (const float[]){18, 20, 0, 30, 32, 0, 22, 20, 0, 20, 22, 0}, 12));
}

static void test_gemm_types(void) {
  // The bits of 2 in each type.
  const struct {
    tiletune_type type;
    uint16_t two;
  } types[] = {{TILETUNE_F16, 0x4000}, {TILETUNE_BF16, 0x4000},   {TILETUNE_E4M3, 0x40},
               {TILETUNE_E5M2, 0x40},  {TILETUNE_E4M3FNUZ, 0x48}, {TILETUNE_E5M2FNUZ, 0x44}};
  // The next value above 2 tells apart the types that spell 2 alike.
  const float next[] = {2.001953125f, 2.015625f, 2.25f, 2.5f, 2.25f, 2.5f};
  for (int i = 0; i < 6; ++i) {
    const uint16_t above = (uint16_t)(types[i].two + 1);
    float d = 0;
    CHECK(run_gemm(gemm_desc(1, 1, 1, types[i].type, TILETUNE_F32), gemm_args(&types[i].two, &above, &d)) ==
          TILETUNE_OK);
    CHECK(d == 2 * next[i]);
  }

  const int8_t bytes[] = {100, -3};
  int32_t wide = 0;
  int8_t narrow = 0;
  CHECK(run_gemm(gemm_desc(1, 1, 2, TILETUNE_I8, TILETUNE_I32), gemm_args(bytes, bytes, &wide)) ==
        TILETUNE_OK);
  CHECK(run_gemm(gemm_desc(1, 1, 2, TILETUNE_I8, TILETUNE_I8), gemm_args(bytes, bytes, &narrow)) ==
        TILETUNE_OK);
  CHECK(wide == 10009 && narrow == 127);
}

// These are the last fields of both structs.
static void test_gemm_scales(void) {
  const uint8_t twos[] = {0x40, 0x40};
  const float of_a[] = {1, 2};
  const float of_b[] = {3, 5};
  float d[4] = {0};
  tiletune_gemm_desc desc = gemm_desc(2, 2, 1, TILETUNE_E4M3, TILETUNE_F32);
  tiletune_gemm_args args = gemm_args(twos, twos, d);
  args.scale_a = of_a;
  args.scale_b = of_b;
  CHECK(run_gemm(desc, args) == TILETUNE_OK);
  CHECK(near(d, (const float[]){12, 12, 12, 12}, 4));
  desc.fast_accum = desc.row_scales = 1;
  CHECK(run_gemm(desc, args) == TILETUNE_OK);
  CHECK(near(d, (const float[]){12, 20, 24, 40}, 4));
}

static tiletune_attention_desc attention_desc(int64_t seq_q, int64_t seq_k, tiletune_type in,
                                              tiletune_type out) {
  tiletune_attention_desc desc = TILETUNE_ATTENTION_DESC_INIT;
  desc.device = "cpu";
  desc.seq_q = seq_q;
  desc.seq_k = seq_k;
  desc.dim_qk = desc.dim_v = 1;
  desc.q.type = desc.k.type = desc.v.type = (int32_t)in;
  desc.out.type = (int32_t)out;
  return desc;
}

static tiletune_attention_args attention_args(const void* q, const void* k, const void* v, void* out) {
  tiletune_attention_args args = TILETUNE_ATTENTION_ARGS_INIT;
  args.q = q;
  args.k = k;
  args.v = v;
  args.out = out;
  return args;
}

// With equal scores, a query's output is the mean of the values that it sees.
static void test_attention_masks(void) {
  const float zeros[4] = {0};
  const float v[] = {1, 2, 6, 11};
  const int32_t length = 3;
  float out[2] = {0};
  float lse[2] = {0};
  tiletune_attention_desc desc = attention_desc(2, 4, TILETUNE_F32, TILETUNE_F32);
  tiletune_attention_args args = attention_args(zeros, zeros, v, out);
  CHECK(run_attention(desc, args) == TILETUNE_OK && near(out, (const float[]){5, 5}, 2));
  desc.causal = 1;
  CHECK(run_attention(desc, args) == TILETUNE_OK && near(out, (const float[]){1, 1.5f}, 2));
  desc.align_bottom = 1;
  CHECK(run_attention(desc, args) == TILETUNE_OK && near(out, (const float[]){3, 5}, 2));
  args.key_lengths = &length;
  CHECK(run_attention(desc, args) == TILETUNE_OK && near(out, (const float[]){1.5f, 3}, 2));
  desc.sliding_window = 2;
  desc.return_lse = 1;
  args.lse = lse;
  CHECK(run_attention(desc, args) == TILETUNE_OK && near(out, (const float[]){1.5f, 4}, 2));
  CHECK(near(lse, (const float[]){logf(2), logf(2)}, 2));
}

static void test_attention_scores(void) {
  const float q[] = {1, 2};
  const float k[] = {0, logf(3)};
  const float v[] = {0, 1};
  const float score_scale[] = {1, 2, 1, 0};
  const float bias[] = {logf(3), 0};
  float out[2] = {0};
  tiletune_attention_desc desc = attention_desc(1, 2, TILETUNE_F32, TILETUNE_F32);
  desc.heads_q = 2;
  tiletune_attention_args args = attention_args(q, k, v, out);
  CHECK(run_attention(desc, args) == TILETUNE_OK && near(out, (const float[]){0.75f, 0.9f}, 2));
  args.scale = 2;
  CHECK(run_attention(desc, args) == TILETUNE_OK && near(out, (const float[]){0.9f, 81.0f / 82}, 2));
  desc.score_scale.type = desc.bias.type = TILETUNE_F32;
  desc.bias.head_stride = TILETUNE_BROADCAST;
  args.scale = 1;
  args.score_scale = score_scale;
  args.bias = bias;
  CHECK(run_attention(desc, args) == TILETUNE_OK && near(out, (const float[]){0.75f, 0.25f}, 2));
}

static void test_attention_scales(void) {
  const uint8_t two = 0x40;
  const float scales[] = {0.5f, 3, 4};
  uint16_t out = 0;
  float lse = 0;
  tiletune_attention_desc desc = attention_desc(1, 1, TILETUNE_E4M3, TILETUNE_BF16);
  desc.return_lse = 1;
  tiletune_attention_args args = attention_args(&two, &two, &two, &out);
  args.lse = &lse;
  args.q_scale = &scales[0];
  args.k_scale = &scales[1];
  args.v_scale = &scales[2];
  CHECK(run_attention(desc, args) == TILETUNE_OK);
  CHECK(out == 0x4100 && near(&lse, (const float[]){6}, 1));  // 8 in bf16.
}

static void test_given_configs(void) {
  tiletune_gemm_desc gemm = gemm_desc(2, 2, 3, TILETUNE_F32, TILETUNE_F32);
  gemm.perfconfig = "v1:0,48,64,64,6,2,0,0,0,0,0,0,0,0,0,0,0,0,0";
  tiletune_plan* plan = NULL;
  CHECK(tiletune_plan_gemm(FENCED(gemm), &plan) == TILETUNE_OK);
  CHECK(is(tiletune_plan_info(plan, "problem"),
           "-t f32 -out_datatype f32 -transA false -transB false -g 1 -m 2 -n 2 -k 3"));
  CHECK(is(tiletune_plan_info(plan, "perfconfig"), gemm.perfconfig));
  CHECK(is(tiletune_plan_info(plan, "match"), "given"));
  CHECK(is(tiletune_plan_info(plan, "stale"), "false"));
  CHECK(is(tiletune_plan_info(plan, "warning"), ""));
  CHECK(tiletune_plan_info(plan, "nonsense") == NULL);
  tiletune_plan_destroy(plan);

  tiletune_attention_desc attention = attention_desc(2, 4, TILETUNE_F32, TILETUNE_F32);
  attention.perfconfig = "attn:v1:0,64,128,0,0,62,62,0,0,0,0,0,0,0";
  CHECK(tiletune_plan_attention(FENCED(attention), &plan) == TILETUNE_OK);
  CHECK(is(tiletune_plan_info(plan, "perfconfig"), attention.perfconfig));
  tiletune_plan_destroy(plan);
}

static void test_best(void) {
  tiletune_query query = TILETUNE_QUERY_INIT;
  const tiletune_answer* answer = NULL;
  query.problem = "-t bf16 -transB true -g 1 -m 500 -n 4000 -k 3000";
  query.arch = "sm_90";
  CHECK(tiletune_best(FENCED(query), &answer) == TILETUNE_OK);
  CHECK(answer != NULL && is(answer->match, "predicted") && is(answer->warning, ""));
  CHECK(answer != NULL && answer->perfconfig[0] == 'v' && (answer->stale == 0 || answer->stale == 1));
  query.cus = 7;
  query.chiplets = 1;
  CHECK(tiletune_best(FENCED(query), &answer) == TILETUNE_OK && is(answer->match, "fallback"));
  query.arch = "cpu";
  CHECK(tiletune_best(FENCED(query), &answer) == TILETUNE_OK && is(answer->match, "default"));
  query.kernels = "nobody's";
  CHECK(tiletune_best(FENCED(query), &answer) == TILETUNE_NOT_FOUND);
  query.chiplets = -1;
  CHECK(tiletune_best(FENCED(query), &answer) == TILETUNE_INVALID_ARGUMENT);
}

static void test_refusals(void) {
  float x[3] = {0};
  tiletune_plan* plan = NULL;
  tiletune_gemm_desc desc = gemm_desc(1, 1, 1, TILETUNE_F32, TILETUNE_F32);
  tiletune_gemm_args args = gemm_args(&x[0], &x[1], &x[2]);
  CHECK(tiletune_plan_gemm(NULL, &plan) == TILETUNE_INVALID_ARGUMENT && plan == NULL);
  CHECK(strlen(tiletune_last_error()) > 0);
  CHECK(tiletune_gemm(NULL, FENCED(args)) == TILETUNE_INVALID_ARGUMENT);
  CHECK(run_gemm(desc, gemm_args(NULL, &x[1], &x[2])) == TILETUNE_INVALID_ARGUMENT);
  CHECK(run_gemm(gemm_desc(-1, 1, 1, TILETUNE_F32, TILETUNE_F32), args) == TILETUNE_INVALID_ARGUMENT);
  CHECK(run_gemm(gemm_desc(1, 1, 1, TILETUNE_ABSENT, TILETUNE_F32), args) == TILETUNE_INVALID_ARGUMENT);
  desc.size = 0;
  CHECK(run_gemm(desc, args) == TILETUNE_INVALID_ARGUMENT);
}

int main(void) {
  unsetenv("TILETUNE_SERVER");
  unsetenv("TILETUNE_DB");
  CHECK(strlen(tiletune_version()) > 0);
  test_gemm_layouts();
  test_gemm_types();
  test_gemm_scales();
  test_attention_masks();
  test_attention_scores();
  test_attention_scales();
  test_given_configs();
  test_best();
  test_refusals();
  return failures == 0 ? 0 : 1;
}
