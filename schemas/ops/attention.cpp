#include "schemas/ops/attention.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "schemas/operation.hpp"
#include "schemas/ops/fusion.hpp"
#include "schemas/ops/problem_line.hpp"

namespace tiletune {
namespace {

void read_form(ProblemLine& line, AttentionProblem& shape) {
  shape.page_size = line.size("-page_size", 0, 0);
  shape.packed = line.boolean("-packed").value_or(shape.is_paged());
  shape.kv_type = line.optional_type("-kv_datatype");
  shape.softcap = line.boolean("-softcap").value_or(false);
  shape.sinks = line.boolean("-sinks").value_or(false);
  shape.shared_kv = line.boolean("-shared_kv").value_or(false);
  shape.with_mask = line.boolean("-mask").value_or(false);
  if (shape.packed && !line.has("-causal_align")) shape.causal_align = CausalAlign::bottom;
}

std::string attention_form_text(const AttentionProblem& attention) {
  std::string text;
  if (attention.is_paged()) {
    text += fmt::format(" -page_size {}", attention.page_size);
  } else if (attention.packed) {
    text += " -packed true";
  }
  if (attention.kv_type) text += fmt::format(" -kv_datatype {}", to_string(*attention.kv_type));
  if (attention.softcap) text += " -softcap true";
  if (attention.sinks) text += " -sinks true";
  if (attention.shared_kv) text += " -shared_kv true";
  if (attention.with_mask) text += " -mask true";
  return text;
}

// The types that a line without -t stands for.
std::vector<DataType> attention_types(const ProblemLine& line, const AttentionProblem& shape) {
  if (shape.kv_type || shape.packed || shape.shared_kv) return {DataType::f16, DataType::bf16};
  if (line.arch().rocmlir.matrix == RocmlirMatrix::wmma) return {DataType::i8, DataType::f16, DataType::bf16};
  return {DataType::i8, DataType::f32, DataType::f16, DataType::bf16};
}

AttentionProblem read_attention_shape(ProblemLine& line) {
  AttentionProblem shape{
      .causal = line.boolean("-causal").value_or(false),
      .causal_align = static_cast<CausalAlign>(line.choice("-causal_align", {"top", "bottom"})),
      .return_lse = line.boolean("-return_lse").value_or(false),
      .split_kv = line.size("-split_kv", 1),
      .g = line.size("-g", 1),
      .seq_q = line.size("-seq_len_q"),
      .seq_k = line.size("-seq_len_k"),
      .heads_q = line.size("-num_heads_q", 1),
      .heads_kv = line.size("-num_heads_kv", 1),
      .dim_qk = line.size("-head_dim_qk"),
      .dim_v = line.size("-head_dim_v"),
      .with_scale = line.boolean("-with-attn-scale").value_or(false),
      .with_bias = line.boolean("-with-attn-bias").value_or(false),
      .trans_bias = line.boolean("-transBias").value_or(false),
      .sliding_window = line.size("-sliding_window_size", 0, 0),
      .look_back = std::max<int64_t>(line.size("-sliding_window_look_back", 0, -1), 0)};
  read_form(line, shape);
  // Two names of one run-time input, which is no part of the problem.
  line.text("-current_seq_len");
  line.text("-last_valid_kv_index");
  if (shape.sliding_window > 0 && shape.look_back > 0)
    throw InputError("give -sliding_window_size or -sliding_window_look_back, not both");
  if (!shape.causal && shape.sliding_window == 0) shape.causal_align = CausalAlign::top;
  if (shape.split_kv > 1 && !shape.return_lse) throw InputError("-split_kv above 1 needs -return_lse true");
  if (shape.trans_bias && !shape.with_bias) throw InputError("-transBias true needs -with-attn-bias true");
  return shape;
}

std::vector<AttentionProblem> read_attentions(ProblemLine& line) {
  std::vector problems{read_attention_shape(line)};
  const auto out_type = line.optional_type("-out_datatype");
  const auto every = attention_types(line, problems[0]);
  vary(problems, line.input_types(every), [&](AttentionProblem& attention, TypePair types) {
    if (types.first != types.second) throw InputError("-t: attention takes one input type, not a pair");
    attention.type = types.first;
    attention.out_type = out_type.value_or(usual_attention_output(types.first));
    if (attention.kv_type == attention.type) attention.kv_type.reset();
  });
  const bool has_one_layout = problems[0].packed || problems[0].shared_kv;
  const auto vary_transpose = [&](std::string_view flag, bool AttentionProblem::* member, bool usual) {
    if (!has_one_layout || line.has(flag)) line.vary_transpose(problems, flag, member, usual);
  };
  vary_transpose("-transQ", &AttentionProblem::trans_q, false);
  vary_transpose("-transK", &AttentionProblem::trans_k, true);
  vary_transpose("-transV", &AttentionProblem::trans_v, false);
  vary_transpose("-transO", &AttentionProblem::trans_out, false);
  for (const AttentionProblem& attention : problems) {
    if (const auto reason = why_senseless(attention)) throw InputError(*reason);
  }
  return problems;
}

class AttentionOperation final : public OperationOf<AttentionProblem> {
 public:
  AttentionOperation()
      : OperationOf(
            {.name = "attention",
             .typical_sizes = {"-g 32 -seq_len_q 4096 -seq_len_k 4096 -head_dim_qk 128 -head_dim_v 128",
                               "-g 32 -seq_len_q 512 -seq_len_k 512 -head_dim_qk 64 -head_dim_v 64",
                               "-g 32 -seq_len_q 1 -seq_len_k 4096 -head_dim_qk 128 -head_dim_v 128"},
             .extreme_sizes = {"-g 1 -seq_len_q 1 -seq_len_k 1 -head_dim_qk 1 -head_dim_v 1",
                               "-g 300 -seq_len_q 70001 -seq_len_k 70001 -head_dim_qk 511 -head_dim_v 511 "
                               "-with-attn-bias true"},
             .rocmlir = RocmlirKernel{"attention", true}}) {}

 private:
  bool recognizes(const FlagLine& line) const override {
    return line.has("-seq_len_q") || line.has("-seq_len_k") || line.has("-transQ");
  }

  std::vector<Problem> parse(ProblemLine& line) const override {
    std::vector<AttentionProblem> problems = read_attentions(line);
    Fusion fusion = read_fusion(line);
    fusion.allows_split_k = true;
    fusion.shares_scale_and_bias = line.boolean("-share-attn-scale-bias").value_or(false);
    fusion.dequantization_inputs = line.size("-num_dequant_inputs", 0, 0);
    return with_fusion(std::move(problems), fusion);
  }

  std::string text_of(const AttentionProblem& attention) const override {
    std::string text = fmt::format("-t {} ", to_string(attention.type));
    if (attention.out_type != usual_attention_output(attention.type)) {
      text += fmt::format("-out_datatype {} ", to_string(attention.out_type));
    }
    text += fmt::format("-transQ {} -transK {} -transV {} -transO {} -causal {} -return_lse {} -split_kv {} ",
                        attention.trans_q, attention.trans_k, attention.trans_v, attention.trans_out,
                        attention.causal, attention.return_lse, attention.split_kv);
    text += fmt::format("-g {} -seq_len_q {} -seq_len_k {} -num_heads_q {} -num_heads_kv {} ", attention.g,
                        attention.seq_q, attention.seq_k, attention.heads_q, attention.heads_kv);
    text += fmt::format("-head_dim_qk {} -head_dim_v {} -with-attn-scale {} -with-attn-bias {}",
                        attention.dim_qk, attention.dim_v, attention.with_scale, attention.with_bias);
    if (attention.trans_bias) text += " -transBias true";
    if (attention.sliding_window != 0)
      text += fmt::format(" -sliding_window_size {}", attention.sliding_window);
    if (attention.look_back != 0) text += fmt::format(" -sliding_window_look_back {}", attention.look_back);
    if (attention.causal_align == CausalAlign::bottom && !attention.packed) text += " -causal_align bottom";
    return text + attention_form_text(attention) + fusion_text(attention.fusion);
  }

  std::optional<Problem> plain_form(const Problem& problem) const override {
    const auto& attention = problem.as<AttentionProblem>();
    AttentionProblem plain = attention;
    plain.with_bias = attention.with_bias || attention.with_mask;
    plain.packed = plain.softcap = plain.sinks = plain.shared_kv = plain.with_mask = false;
    plain.page_size = 0;
    plain.kv_type.reset();
    // On a square, both alignments are the same mask, and the top is the usual spelling.
    if (attention.packed && attention.seq_q == attention.seq_k) plain.causal_align = CausalAlign::top;
    return plain == attention ? std::nullopt : std::optional<Problem>(plain);
  }

  DataType input_type_of(const AttentionProblem& attention) const override { return attention.type; }
  Fusion fusion_of(const AttentionProblem& attention) const override { return attention.fusion; }

  void replace_types(AttentionProblem& attention, const TypeMap& replace) const override {
    for (DataType* type : {&attention.type, &attention.out_type}) *type = replace(*type);
    if (attention.kv_type) attention.kv_type = replace(*attention.kv_type);
  }

  Work work_of(const AttentionProblem& p) const override {
    const auto tensor = [&p](double heads, double rows, double columns, DataType type) {
      return static_cast<double>(p.g) * heads * rows * columns * size_of(type);
    };
    const int score_inputs = int{p.with_scale} + int{p.with_bias};
    return {.flops = 2.0 * p.g * std::max(p.heads_q, p.heads_kv) * p.seq_q * p.seq_k * (p.dim_qk + p.dim_v),
            .bytes = tensor(p.heads_q, p.seq_q, p.dim_qk, p.type) +
                     tensor(p.heads_kv, p.seq_k, p.dim_qk, p.key_type()) +
                     (p.shared_kv ? 0 : tensor(p.heads_kv, p.seq_k, p.dim_v, p.value_type())) +
                     (p.with_mask ? tensor(p.heads_q, p.seq_q, p.seq_k, DataType::i8) : 0) +
                     tensor(p.heads_q, p.seq_q, p.dim_v, p.out_type) +
                     score_inputs * tensor(p.heads_q, p.seq_q, p.seq_k, p.out_type),
            .batches = static_cast<double>(p.g) * p.heads_q,
            .rows = static_cast<double>(p.seq_q),
            .columns = static_cast<double>(p.dim_v),
            .depth = static_cast<double>(p.seq_k),
            .inner_depth = static_cast<double>(p.dim_qk),
            .batches_sharing_operands = static_cast<double>(std::max<int64_t>(p.heads_q / p.heads_kv, 1))};
  }

  Attributes attributes_of(const AttentionProblem& p) const override {
    using enum Attribute::Trait;
    // The ranker takes a few pairs of flags as one input, which then has no weight of its own.
    Attributes attributes{
        label_attribute("trans_q", p.trans_q, 1, kNotRanked),
        label_attribute("trans_out", p.trans_out, 0.5, kNotRanked),
        label_attribute("trans_q_and_out", int{p.trans_q} + 2 * int{p.trans_out}, 0),
        label_attribute("trans_k", p.trans_k, 1),
        label_attribute("trans_v", p.trans_v, 1),
        label_attribute("causal", p.causal, 1),
        size_attribute("dim_qk", p.dim_qk, 3, kFixedByLayer | kCompiledIn),
        size_attribute("dim_v", p.dim_v, 3, kFixedByLayer | kCompiledIn | kNotRanked),
        size_attribute("heads_q", p.heads_q, 0, kFixedByLayer | kNotRanked),
        size_attribute("heads_kv", p.heads_kv, 0, kFixedByLayer | kNotRanked),
        size_attribute("seq_k", p.seq_k, 0.5, kFixedByLayer | kNotRanked),
        size_attribute("seq_q", p.seq_q, 1, kNotRanked),
        size_attribute("all_heads", static_cast<double>(p.g) * p.heads_q, 0.5, kNotRanked),
        size_attribute("heads_per_key_head", std::max<int64_t>(p.heads_q / p.heads_kv, 1), 0.5),
        label_attribute("with_scale", p.with_scale, 1, kNotRanked),
        label_attribute("with_bias", p.with_bias, 1, kNotRanked),
        label_attribute("score_inputs", int{p.with_scale} + int{p.with_bias}, 0),
        size_attribute("split_kv", p.split_kv, 0.5),
        label_attribute("has_window", p.sliding_window > 0, 0.5, kNotRanked),
        size_attribute("window", p.sliding_window, 0),
        label_attribute("return_lse", p.return_lse, 0.1, kNotRanked),
        label_attribute("type", p.type, 0.01, kNotRanked)};
    add_fusion_attributes(p.fusion, attributes);
    attributes.push_back(size_attribute("look_back_keys", p.look_back > 0 ? p.look_back + 1 : 0, 0.25));
    // New attributes go last, as stored rankers know the earlier ones by position.
    attributes.insert(
        attributes.end(),
        {label_attribute("packed", p.packed, 1), size_attribute("page_size", p.page_size, 0.25),
         label_attribute("narrow_keys", p.kv_type.has_value(), 2), label_attribute("softcap", p.softcap, 0.5),
         label_attribute("sinks", p.sinks, 0.1), label_attribute("shared_kv", p.shared_kv, 2),
         label_attribute("with_mask", p.with_mask, 1)});
    return attributes;
  }

  Tile guess_tile(const FieldByName& field) const override {
    Tile tile{.rows = field({"block_q", "block_m", "mPerBlockG0", "block_size_m"}),
              .columns = field({"block_dv", "nPerBlockG1"}),
              .depth = field({"block_n", "block_k", "nPerBlockG0", "block_size_n"}),
              .packs_batches = field({"pack_heads"}) > 0};
    // rocMLIR computes the scores transposed.
    if (field({"mPerBlockG1"}) > 0) std::swap(tile.rows, tile.depth);
    return tile;
  }
};

}  // namespace

Op attention_op() {
  static const AttentionOperation operation;
  return Op(operation);
}

std::optional<std::string> why_senseless(const AttentionProblem& p) {
  if (p.is_paged() && (p.page_size < kSmallestPage || !std::has_single_bit<uint64_t>(p.page_size)))
    return fmt::format("-page_size must be a power of two, at least {}, not {}", kSmallestPage, p.page_size);
  if (p.is_paged() && !p.packed) return "-page_size cannot go with -packed false";
  if (p.kv_type && !(is_fp8(*p.kv_type) && size_of(p.type) == 2))
    return "-kv_datatype is for 8-bit floats under f16 or bf16 queries";
  if (p.shared_kv && (p.dim_v > p.dim_qk || p.value_type() != p.key_type()))
    return "-shared_kv true needs values that fit in the keys: no wider, and of the same type";
  if (p.shared_kv && (!p.trans_k || p.trans_v)) return "-shared_kv true needs -transK true and -transV false";
  if (!p.packed) return std::nullopt;
  if (p.trans_q || !p.trans_k || p.trans_v || p.trans_out)
    return "packed sequences need -transQ false -transK true -transV false -transO false";
  if (p.with_scale || p.with_bias || p.with_mask)
    return "packed sequences take no -with-attn-scale, -with-attn-bias or -mask";
  if ((p.causal || p.sliding_window > 0) && p.causal_align != CausalAlign::bottom)
    return "the masks of packed sequences align to the bottom";
  return std::nullopt;
}

DataType usual_attention_output(DataType input) {
  if (size_of(input) > 1) return input;
  return input == DataType::i8 ? DataType::f16 : DataType::bf16;
}

}  // namespace tiletune
