// A program written against this release's header, and run with today's library.
//
// Only the query and its answer have grown since 9b381d1, whose caller checks the other structs.
#define _DEFAULT_SOURCE  // NOLINT(bugprone-reserved-identifier): it declares MAP_ANONYMOUS.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tiletune.h"

#define CHECK(condition) check(condition, #condition, __LINE__)

static int failures = 0;

static void check(int holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s (last error: %s)\n", line, text, tiletune_last_error());
  ++failures;
}

static int is(const char* text, const char* expected) { return text != NULL && strcmp(text, expected) == 0; }

// The query ends where an unreadable page begins, so a library that reads past this release's size crashes.
static tiletune_status best(tiletune_query query, const tiletune_answer** answer) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0) abort();
  const tiletune_status status =
      tiletune_best(memcpy(pages + page - sizeof(query), &query, sizeof(query)), answer);
  munmap(pages, 2 * page);
  return status;
}

static tiletune_query query_for(const char* arch) {
  tiletune_query query = TILETUNE_QUERY_INIT;
  query.problem = "-t bf16 -transB true -g 1 -m 500 -n 4096 -k 4096";
  query.arch = arch;
  return query;
}

static void test_candidates_and_fields(void) {
  const char* const candidates[] = {"v2:3,256,224,64,4,2,1,1,1,8,1", "v2:3,224,256,64,2,4,1,1,1,8,1"};
  const tiletune_answer* answer = NULL;
  tiletune_query query = query_for("gfx942");
  query.candidates = candidates;
  query.candidate_count = 1;
  CHECK(best(query, &answer) == TILETUNE_OK);
  if (answer == NULL) return;
  CHECK(is(answer->perfconfig, candidates[0]) && is(answer->applies, "known") && answer->build != NULL);
  CHECK(answer->field_count >= 10);
  if (answer->field_count < 2) return;
  const tiletune_field second = answer->fields[1];
  CHECK(is(second.name, "block_n") && is(second.text, "224") && second.number == 224 && second.is_number);

  query.candidate_count = 0;
  CHECK(best(query, &answer) != TILETUNE_OK);
}

static void test_builds(void) {
  const tiletune_answer* answer = NULL;
  tiletune_query query = query_for("sm_90");
  query.build = "1+older";
  CHECK(best(query, &answer) == TILETUNE_OK);
  CHECK(answer != NULL && answer->stale == 1 && strlen(answer->build) > 0 && !is(answer->build, query.build));
}

int main(void) {
  unsetenv("TILETUNE_SERVER");
  unsetenv("TILETUNE_DB");
  CHECK(tiletune_answer_size() >= sizeof(tiletune_answer));
  test_candidates_and_fields();
  test_builds();
  return failures == 0 ? 0 : 1;
}
