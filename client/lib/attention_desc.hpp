#pragma once

#include <tiletune/tiletune.h>

#include <array>

#include "client/lib/footprint.hpp"

// Reads the C API's description of an attention. All functions throw InputError, naming the field.
namespace tiletune {

// One of an attention's tensors, and where each struct keeps it.
struct AttentionTensor {
  const char* name;
  Use use;
  tiletune_tensor tiletune_attention_desc::* described;
  HeadsLayout AttentionLayout::* layout;

  // K or V, which have a row for each key.
  bool is_keys() const { return layout == &AttentionLayout::k || layout == &AttentionLayout::v; }
};

inline constexpr auto kAttentionTensors = std::to_array<AttentionTensor>({
    {"q", Use::input, &tiletune_attention_desc::q, &AttentionLayout::q},
    {"k", Use::input, &tiletune_attention_desc::k, &AttentionLayout::k},
    {"v", Use::input, &tiletune_attention_desc::v, &AttentionLayout::v},
    {"score_scale", Use::scores, &tiletune_attention_desc::score_scale, &AttentionLayout::score_scale},
    {"bias", Use::scores, &tiletune_attention_desc::bias, &AttentionLayout::bias},
    {"mask", Use::scores, &tiletune_attention_desc::mask, &AttentionLayout::mask},
    {"out", Use::output, &tiletune_attention_desc::out, &AttentionLayout::out},
});

// A value for each of kAttentionTensors.
template <class Value>
using PerTensor = std::array<Value, kAttentionTensors.size()>;

// A description after its checks.
struct DescribedAttention {
  // A window counts as one if it would mask any of the description's keys, or of `planned_keys`.
  explicit DescribedAttention(const tiletune_attention_desc& desc, int64_t planned_keys = 0);

  AttentionProblem problem;
  AttentionLayout layout;          // With aligned pointers.
  PerTensor<Extents> stored{};     // Transposed tensors have their lines as rows.
  PerTensor<int> element_bytes{};  // 0 for a tensor that is absent.
  Extents lse{};
};

}  // namespace tiletune
