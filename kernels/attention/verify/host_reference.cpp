#include <algorithm>
#include <cmath>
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

KeysAndValues decode_head(const verify::AttentionReferenceParams& params, Index batch, Index head) {
  const Index keys = params.k.rows;
  KeysAndValues decoded{std::vector<float>(keys * params.k.columns),
                        std::vector<float>(keys * params.v.columns)};
  const auto element = [&](const verify::Tensor& tensor, Index key, Index i) {
    return static_cast<float>(load(tensor, offset_of(tensor, batch, head, key, i)));
  };
  for (Index key = 0; key < keys; ++key) {
    for (Index i = 0; i < params.k.columns; ++i) decoded.k[i * keys + key] = element(params.k, key, i);
    for (Index i = 0; i < params.v.columns; ++i)
      decoded.v[key * params.v.columns + i] = element(params.v, key, i);
  }
  return decoded;
}

void compute_slot(const verify::AttentionReferenceParams& params, const KeysAndValues& decoded, Index batch,
                  Index head, Index slot) {
  const Index row = row_of(params, slot);
  const auto [first, end] = visible_keys(params, batch, row);
  const Index width = params.v.columns;
  std::vector<double> scores(end - first);
  for (Index i = 0; i < params.q.columns; ++i) {
    const double query = load(params.q, offset_of(params.q, batch, head, row, i));
    const float* keys = decoded.k.data() + i * params.k.rows + first;
    for (size_t j = 0; j < scores.size(); ++j) scores[j] += query * keys[j];
  }
  double top = -HUGE_VAL;
  for (Index key = first; key < end; ++key) {
    double& score = scores[key - first];
    score = score_of(params, batch, head, row, key, score);
    top = std::max(top, score);
  }
  std::vector<double> out(width);
  double total = 0;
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
  Index slot = 0;
  for (Index batch = 0; batch < params.q.batches; ++batch) {
    KeysAndValues decoded;
    for (Index head = 0; head < params.q.heads; ++head) {
      if (head % group == 0) decoded = decode_head(params, batch, head / group);
      for (Index i = 0; i < params.rows_per_head; ++i) compute_slot(params, decoded, batch, head, slot++);
    }
  }
}

}  // namespace tiletune
