#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "kernels/attention/verify/host_reference.hpp"

namespace tiletune {
namespace {

using verify::Index;

// K as [dim, key] and V as [key, dim], so that the inner loops run along memory.
struct KeysAndValues {
  std::vector<float> k;
  std::vector<float> v;
};

KeysAndValues decode_head(const verify::AttentionReferenceParams& params,
                          const verify::ReferenceSequence& sequence, Index head) {
  const Index keys = sequence.keys;
  KeysAndValues decoded{std::vector<float>(keys * params.k.columns),
                        std::vector<float>(keys * params.v.columns)};
  const auto decode_row = [&](const verify::Tensor& tensor, Index key, float* to, Index step) {
    const Index row = key_offset(params, tensor, sequence, head, key);
    for (Index i = 0; i < tensor.columns; ++i)
      to[i * step] = static_cast<float>(load(tensor, row + i * tensor.column_stride));
  };
  for (Index key = 0; key < keys; ++key) {
    decode_row(params.k, key, &decoded.k[key], keys);
    decode_row(params.v, key, &decoded.v[key * params.v.columns], 1);
  }
  return decoded;
}

void compute_slot(const verify::AttentionReferenceParams& params, const KeysAndValues& decoded,
                  const verify::ReferenceSequence& sequence, Index head, Index slot) {
  const Index row = params.row_of_slot[slot];
  const auto [first, end] = visible_keys(params, sequence, row);
  const Index width = params.v.columns;
  std::vector<double> scores(end - first);
  for (Index i = 0; i < params.q.columns; ++i) {
    const double query =
        load(params.q, query_offset(params, sequence, head, row) + i * params.q.column_stride);
    const float* keys = decoded.k.data() + i * sequence.keys + first;
    for (size_t j = 0; j < scores.size(); ++j) scores[j] += query * keys[j];
  }
  const double sink = params.sinks == nullptr ? -HUGE_VAL : params.sinks[head];
  double top = sink;
  for (Index key = first; key < end; ++key) {
    double& score = scores[key - first];
    score =
        is_masked(params, sequence.batch, head, row, key)
            ? -HUGE_VAL
            : score_of(params, sequence.batch, head, row, key, score, [](double x) { return std::tanh(x); });
    top = std::max(top, score);
  }
  std::vector<double> out(width);
  double total = top == -HUGE_VAL ? 0 : std::exp(sink - top);
  double squares = 0;
  for (Index key = first; key < end && top != -HUGE_VAL; ++key) {
    const double weight = std::exp(scores[key - first] - top);
    total += weight;
    squares += weight * weight;
    for (Index i = 0; i < width; ++i) out[i] += weight * decoded.v[key * width + i];
  }
  const double inverse = total == 0 ? 0 : 1 / total;
  for (Index i = 0; i < width; ++i)
    params.out[slot * width + i] = static_cast<float>(out[i] * inverse * params.v_scale);
  params.lse[slot] = static_cast<float>(total == 0 ? top : top + std::log(total));
  params.weight_norm[slot] = static_cast<float>(std::sqrt(squares) * inverse);
}

}  // namespace

void host_reference(const verify::AttentionReferenceParams& params) {
  const Index group = params.q.heads / params.k.heads;
  for (const verify::ReferenceSequence& sequence : std::span(params.sequences, params.sequence_count)) {
    KeysAndValues decoded;
    Index slot = sequence.first_slot;
    for (Index head = 0; head < params.q.heads; ++head) {
      if (head % group == 0) decoded = decode_head(params, sequence, head / group);
      for (Index i = 0; i < sequence.rows_per_head; ++i)
        compute_slot(params, decoded, sequence, head, slot++);
    }
  }
}

}  // namespace tiletune
