#pragma once

// Where a packed problem's sequences lie, for the host and every device. The numbers come from the caller's
// device memory and may be anything, so each is clamped here, and no kernel reads them in another way.
namespace tt {

struct Sequence {
  int first_query;  // Its token in Q and the output.
  int queries;
  int first_key;  // Its token in K and V, or 0 with pages.
  int keys;
};

struct PackedSequences {
  const int* query_starts;  // [sequences + 1]
  const int* key_starts;    // [sequences + 1], or null with pages.
  const int* key_lengths;   // [sequences], with pages.
  const int* block_table;   // [sequences, table_stride], with pages.
  long long table_stride;
  int query_tokens;
  int key_tokens;  // With pages, this counts the pages.
  int most_queries;
  int most_keys;  // With pages, no more than a row of the table holds.

  static constexpr int clamp(int value, int most) { return value < 0 ? 0 : (value > most ? most : value); }

  // A real call would move all of a kernel's parameters to private memory.
  __attribute__((always_inline)) constexpr Sequence at(int index) const {
    const int first_query = clamp(query_starts[index], query_tokens);
    const int queries = clamp(clamp(query_starts[index + 1], query_tokens) - first_query, most_queries);
    if (key_starts == nullptr) return {first_query, queries, 0, clamp(key_lengths[index], most_keys)};
    const int first_key = clamp(key_starts[index], key_tokens);
    return {first_query, queries, first_key,
            clamp(clamp(key_starts[index + 1], key_tokens) - first_key, most_keys)};
  }

  // The sequence must have a key in this page of its own.
  constexpr int page_of(int index, int own_page) const {
    return clamp(block_table[index * table_stride + own_page], key_tokens - 1);
  }
};

}  // namespace tt
