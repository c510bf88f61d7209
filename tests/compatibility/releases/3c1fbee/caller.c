// A program written against this release's header, and run with today's library.
//
// Only attention's structs have grown since af478db. The earlier callers check the others.
// Equal scores make the output the mean of the values that a query sees.
#define _DEFAULT_SOURCE  // NOLINT(bugprone-reserved-identifier): it declares MAP_ANONYMOUS.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tiletune.h"

#define REQUIRE(condition) require(condition, __LINE__)
#define FENCED(value) fenced(&(value), sizeof(value))

static const float kZeros[32] = {0};
static float counting[32];  // 0, 1, 2 and so on.
static float out[3];

static void require(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d fails (last error: %s)\n", line, tiletune_last_error());
  exit(1);
}

// A copy that ends where its page does, so that a library which goes past this release's struct faults.
static void* fenced(const void* value, size_t size) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
  return memcpy(pages + page - size, value, size);
}

static int gave(int row, float expected) { return fabsf(out[row] - expected) < 1e-4f; }

static tiletune_attention_desc described(int64_t queries, int64_t keys) {
  tiletune_attention_desc desc = TILETUNE_ATTENTION_DESC_INIT;
  desc.device = "cpu";
  desc.seq_q = queries;
  desc.seq_k = keys;
  desc.dim_qk = desc.dim_v = 1;
  desc.q.type = desc.k.type = desc.v.type = desc.out.type = TILETUNE_F32;
  return desc;
}

static tiletune_attention_args equal_scores(void) {
  tiletune_attention_args args = TILETUNE_ATTENTION_ARGS_INIT;
  args.q = args.k = kZeros;
  args.v = counting;
  args.out = out;
  return args;
}

static void run(tiletune_attention_desc desc, tiletune_attention_args args) {
  tiletune_plan* plan = NULL;
  out[0] = out[1] = out[2] = -1;
  REQUIRE(tiletune_plan_attention(FENCED(desc), &plan) == TILETUNE_OK);
  REQUIRE(tiletune_attention(plan, FENCED(args)) == TILETUNE_OK);
  REQUIRE(tiletune_plan_wait(plan) == TILETUNE_OK);
  REQUIRE(strcmp(tiletune_plan_info(plan, "stand_in"), "") == 0);
  tiletune_plan_destroy(plan);
}

static void test_mask_and_sinks(void) {
  const int8_t mask[] = {0, 1, 0, 1};
  tiletune_attention_desc desc = described(1, 4);
  tiletune_attention_args args = equal_scores();
  desc.mask.type = TILETUNE_I8;
  args.mask = mask;
  run(desc, args);
  REQUIRE(gave(0, 2));

  desc.sinks = 1;
  args.sinks = kZeros;
  run(desc, args);
  REQUIRE(gave(0, 4.0f / 3));
}

static void test_softcap_and_shared_values(void) {
  const float q = 100;
  tiletune_attention_desc desc = described(1, 2);
  tiletune_attention_args args = equal_scores();
  desc.softcap = desc.shared_kv = 1;
  args.q = &q;
  args.k = counting;
  args.v = NULL;
  args.softcap = log(3);  // The weights are then 1 and 3.
  run(desc, args);
  REQUIRE(gave(0, 0.75f));
}

static void test_packed_and_paged(void) {
  const int32_t query_starts[] = {0, 2, 3}, key_starts[] = {0, 3, 8};
  tiletune_attention_desc desc = described(0, 0);
  tiletune_attention_args args = equal_scores();
  desc.packed = desc.causal = 1;
  desc.g = desc.max_query_len = 2;
  desc.query_tokens = 3;
  desc.key_tokens = desc.max_key_len = 8;
  args.query_starts = query_starts;
  args.key_starts = key_starts;
  run(desc, args);
  REQUIRE(gave(0, 0.5f) && gave(1, 1) && gave(2, 5));

  const int32_t lengths[] = {3, 5}, table[] = {1, 1, 0, 1};
  desc.page_size = 16;
  desc.key_tokens = desc.table_stride = 2;
  args.key_starts = NULL;
  args.key_lengths = lengths;
  args.block_table = table;
  run(desc, args);
  REQUIRE(gave(0, 16.5f) && gave(1, 17) && gave(2, 2));
}

static void test_one_plan_serves_a_growing_cache(void) {
  const tiletune_attention_desc shorter = described(1, 5), longer = described(1, 9);
  tiletune_attention_desc* rounded = FENCED(shorter);
  REQUIRE(tiletune_round_attention(rounded) == TILETUNE_OK);
  tiletune_attention_args args = equal_scores();
  args.actual = FENCED(shorter);
  run(*rounded, args);
  REQUIRE(gave(0, 2));
  args.actual = FENCED(longer);
  run(*rounded, args);
  REQUIRE(gave(0, 4));
}

int main(void) {
  unsetenv("TILETUNE_SERVER");
  unsetenv("TILETUNE_DB");
  for (int i = 0; i < 32; ++i) counting[i] = (float)i;
  for (int in_background = 0; in_background < 2; ++in_background) {
    tiletune_background_compile(in_background);
    test_mask_and_sinks();
    test_softcap_and_shared_values();
    test_packed_and_paged();
    test_one_plan_serves_a_growing_cache();
  }
  return 0;
}
