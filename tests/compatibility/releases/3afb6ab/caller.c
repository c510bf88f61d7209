// A program written against this release's header, and run with today's library.
//
// Only gemm's structs have grown since 81406e1. The earlier callers check the others.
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

static void test_epilogue(void) {
  const float a[] = {1, 2}, b[] = {1, -1, 3, 0, 1, -1, 0, 2}, bias[] = {1, 1, 1, 1}, c[] = {10, 20, 30, 40};
  float d[4] = {0};
  tiletune_gemm_desc desc = gemm_desc(1, 4, 2, TILETUNE_F32, TILETUNE_F32);
  desc.bias.type = desc.c.type = TILETUNE_F32;
  desc.activation = TILETUNE_RELU;
  desc.residual = 1;
  tiletune_gemm_args args = gemm_args(a, b, d);
  args.bias = bias;
  args.c = c;
  args.beta = 1;
  CHECK(run_gemm(desc, args) == TILETUNE_OK);
  CHECK(near(d, (const float[]){14, 20, 34, 45}, 4));

  desc.gated = 1;
  CHECK(run_gemm(desc, args) == TILETUNE_OK);
  CHECK(near(d, (const float[]){26, 20}, 2));
}

static void test_activations(void) {
  const tiletune_activation activations[] = {TILETUNE_GELU, TILETUNE_GELU_TANH, TILETUNE_SILU};
  const float one = 1, expected[] = {0.841345f, 0.841192f, 0.731059f};
  for (int i = 0; i < 3; ++i) {
    float d = 0;
    tiletune_gemm_desc desc = gemm_desc(1, 1, 1, TILETUNE_F32, TILETUNE_F32);
    desc.activation = (int32_t)activations[i];
    CHECK(run_gemm(desc, gemm_args(&one, &one, &d)) == TILETUNE_OK);
    CHECK(near(&d, &expected[i], 1));
  }
}

static void test_groups(void) {
  const float a[] = {1, 2, 3, 4}, b[] = {10, 100};
  const int32_t ends[] = {1, 3};
  float d[] = {-1, -1, -1, -1};
  tiletune_gemm_desc desc = gemm_desc(4, 1, 1, TILETUNE_F32, TILETUNE_F32);
  desc.groups = 2;
  tiletune_gemm_args args = gemm_args(a, b, d);
  args.group_ends = ends;
  CHECK(run_gemm(desc, args) == TILETUNE_OK);
  CHECK(near(d, (const float[]){10, 200, 300, -1}, 4));
}

static void test_block_scales(void) {
  unsigned char ones[2 * 256];
  memset(ones, 0x38, sizeof(ones));
  // A's scales are column-major.
  const float scale_a[] = {1, 2, 3, 4}, scale_b[] = {1, 10};
  float d[2] = {0};
  tiletune_gemm_desc desc = gemm_desc(2, 1, 256, TILETUNE_E4M3, TILETUNE_F32);
  desc.block_scales = 1;
  desc.scale_a.line = 1;
  desc.scale_a.depth = 2;
  tiletune_gemm_args args = gemm_args(ones, ones, d);
  args.scale_a = scale_a;
  args.scale_b = scale_b;
  CHECK(run_gemm(desc, args) == TILETUNE_OK);
  CHECK(near(d, (const float[]){128 * 31, 128 * 42}, 2));
}

int main(void) {
  unsetenv("TILETUNE_SERVER");
  unsetenv("TILETUNE_DB");
  test_epilogue();
  test_activations();
  test_groups();
  test_block_scales();
  return failures == 0 ? 0 : 1;
}
