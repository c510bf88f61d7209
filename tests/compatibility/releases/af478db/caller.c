// A program written against this release's header, and run with today's library.
//
// Only the answer has grown since 3afb6ab, by `field_kinds`. The earlier callers check the rest.
#define _DEFAULT_SOURCE  // NOLINT(bugprone-reserved-identifier): it declares setenv.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tiletune.h"

static int fail(const char* what) {
  fprintf(stderr, "%s (last error: %s)\n", what, tiletune_last_error());
  return 1;
}

// The argument is the release's named.db.
int main(int count, char** arguments) {
  if (count != 2) return fail("usage: caller DATABASE");
  unsetenv("TILETUNE_SERVER");
  setenv("TILETUNE_DB", arguments[1], 1);
  const char* const config = "block_m=16,block_n=32,fast=True,keep=0.5,order=rows";
  tiletune_query query = TILETUNE_QUERY_INIT;
  query.problem = "-op norm -m 16 -n 64 -t f16";
  query.arch = "gfx90a";
  query.kernels = "mine";
  const tiletune_answer* answer = NULL;
  if (tiletune_best(&query, &answer) != TILETUNE_OK) return fail("there is no answer");
  if (tiletune_answer_size() < sizeof(tiletune_answer)) return fail("the answer has shrunk");
  if (strcmp(answer->perfconfig, config) != 0 || strcmp(answer->match, "exact") != 0)
    return fail(answer->perfconfig);

  const int32_t kinds[] = {TILETUNE_FIELD_WHOLE, TILETUNE_FIELD_WHOLE, TILETUNE_FIELD_BOOLEAN,
                           TILETUNE_FIELD_DECIMAL, TILETUNE_FIELD_WORD};
  if (answer->field_count != 5 || memcmp(answer->field_kinds, kinds, sizeof(kinds)) != 0)
    return fail("the fields' kinds have changed");
  if (answer->fields[1].number != 32 || strcmp(answer->fields[3].text, "0.5") != 0)
    return fail("the fields' values have changed");
  return 0;
}
