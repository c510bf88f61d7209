#include "schemas/ops/carried.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "schemas/operation.hpp"
#include "schemas/ops/fusion.hpp"

namespace tiletune {
namespace {

std::string conv_word(TypePair types) {
  if (types.first == DataType::f32) return "conv";
  if (types.first == DataType::f16) return "convfp16";
  if (types.first == DataType::bf16) return "convbfp16";
  if (types.first == DataType::i8) return "convint8";
  if (types.first == types.second) return fmt::format("conv{}", to_string(types.first));
  return fmt::format("conv{}_{}", to_string(types.first), to_string(types.second));
}

using Carried = std::vector<CarriedProblem>;

void add_flag(Carried& problems, std::string_view flag, const std::vector<std::string>& values) {
  vary(problems, values,
       [&](CarriedProblem& each, const std::string& value) { each.flags.emplace_back(flag, value); });
}

void add_transposes(ProblemLine& line, Carried& problems, std::initializer_list<std::string_view> flags) {
  for (const auto flag : flags) {
    vary(problems, line.transposes(flag),
         [&](CarriedProblem& each, bool value) { each.flags.emplace_back(flag, value ? "true" : "false"); });
  }
}

void add_sizes(ProblemLine& line, Carried& problems, std::initializer_list<std::string_view> flags,
               std::optional<int64_t> if_omitted = std::nullopt) {
  for (const auto flag : flags) {
    add_flag(problems, flag, {std::to_string(line.size(flag, if_omitted, if_omitted.value_or(1)))});
  }
}

void add_layouts(ProblemLine& line, Carried& problems, std::initializer_list<std::string_view> flags) {
  for (const auto flag : flags) {
    const auto given = line.text(flag);
    if (!given && !line.expands()) line.note_missing(flag);
    std::string layout = upper_case(given.value_or("NCHW"));
    // Some files name a filter's axes K, C, Y, X and an output's channels K.
    std::ranges::replace(layout, 'K', flag == "-f" ? 'N' : 'C');
    std::ranges::replace(layout, 'Y', 'H');
    std::ranges::replace(layout, 'X', 'W');
    if (layout.size() < 4 || layout.size() > 6 ||
        layout.find_first_not_of("NGCHWD012") != std::string::npos) {
      throw InputError(
          fmt::format("{} must be a layout such as NCHW or NGC01, not {}", flag, excerpt(*given)));
    }
    add_flag(problems, flag, given ? std::vector{layout} : std::vector<std::string>{"NHWC", "NCHW"});
  }
}

void add_conv_sizes(ProblemLine& line, Carried& problems) {
  add_sizes(line, problems, {"-n", "-c", "-H", "-W", "-k", "-y", "-x"});
  add_sizes(line, problems, {"-p", "-q"}, 0);
  add_sizes(line, problems, {"-u", "-v", "-l", "-j", "-g"}, 1);
}

Carried read_conv_gemms(ProblemLine& line) {
  line.respect_case();
  Carried problems{{.operation = conv_gemm_op()}};
  vary(problems, fused_pair_types(line, conv_gemm_op()),
       [](CarriedProblem& each, TypePair types) { each.type = types.first; });
  add_layouts(line, problems, {"-f", "-I"});
  add_transposes(line, problems, {"-transC", "-transO"});
  add_conv_sizes(line, problems);
  add_sizes(line, problems, {"-gemmO"});
  return problems;
}

std::vector<TypePair> conv_types(ProblemLine& line) {
  const std::string_view word = line.word();
  if (!word.empty())
    return {word.size() == 4 ? TypePair{DataType::f32, DataType::f32}
                             : parse_type_pair("conv", word.substr(4))};
  if (!line.expands()) line.note_missing("a leading word such as convfp16");
  std::vector<TypePair> types{{DataType::f32, DataType::f32},
                              {DataType::f16, DataType::f16},
                              {DataType::bf16, DataType::bf16},
                              {DataType::i8, DataType::i8}};
  if (line.arch().rocmlir.tunes_fp8) types.emplace_back(DataType::fp8, DataType::fp8);
  return types;
}

Carried read_convs(ProblemLine& line) {
  line.respect_case();
  line.choice("-m", {"conv"});  // MIOpenDriver's mode and timing switch.
  line.choice("-t", {"1", "0"});
  Carried problems{{.operation = conv_op()}};
  vary(problems, conv_types(line), [](CarriedProblem& each, TypePair types) {
    each.type = types.first;
    each.word = conv_word(types);
  });
  if (line.has("-F") || !line.expands()) {
    add_flag(problems, "-F", {std::to_string(1 << line.choice("-F", {"1", "2", "4"}))});
  } else {
    add_flag(problems, "-F", {"1", "2", "4"});
    // 8-bit convolutions run forward only.
    std::erase_if(problems,
                  [](const auto& each) { return size_of(each.type) == 1 && each.flags[0].second != "1"; });
  }
  add_layouts(line, problems, {"-f", "-I", "-O"});
  add_conv_sizes(line, problems);
  return problems;
}

// It is 1 for a flag that the problem lacks.
int64_t flag_value(const CarriedProblem& problem, std::string_view flag) {
  for (const auto& [name, value] : problem.flags) {
    if (name == flag) return to_integer(value).value_or(1);
  }
  return 1;
}

int64_t capped_product(std::initializer_list<int64_t> sizes) {
  double product = 1;
  for (const int64_t size : sizes) product *= static_cast<double>(size);
  return static_cast<int64_t>(std::clamp(product, 1.0, 0x1p53));
}

// The gemm that does a convolution's work.
GemmProblem implied_gemm(const CarriedProblem& problem) {
  const auto size = [&](std::string_view flag) { return flag_value(problem, flag); };
  GemmProblem gemm{.a_type = problem.type,
                   .b_type = problem.type,
                   .out_type = usual_gemm_output(problem.type),
                   .g = size("-g")};
  const auto positions = [&](auto image, auto filter, auto padding, auto stride, auto dilation) {
    const int64_t reach = (size(filter) - 1) * size(dilation) + 1;
    return std::max<int64_t>(1, (size(image) + 2 * size(padding) - reach) / size(stride) + 1);
  };
  gemm.m = std::max<int64_t>(1, size("-k") / gemm.g);
  gemm.n = capped_product(
      {size("-n"), positions("-H", "-y", "-p", "-u", "-l"), positions("-W", "-x", "-q", "-v", "-j")});
  gemm.k = capped_product({size("-c") / gemm.g, size("-y"), size("-x")});
  if (size("-F") == 2) std::swap(gemm.m, gemm.k);
  if (size("-F") == 4) std::swap(gemm.n, gemm.k);
  return gemm;
}

// The compiler numbers the image's axes, and adds the groups: before a filter's axes, and after an image's N.
std::string compiler_layout(std::string_view flag, std::string layout) {
  if (layout.find('D') != std::string::npos) return layout;
  std::ranges::replace(layout, 'H', '0');
  std::ranges::replace(layout, 'W', '1');
  if (layout.size() == 4 && layout.find('G') == std::string::npos)
    layout.insert(flag == "-f" ? 0 : layout.find('N') + 1, "G");
  return layout;
}

std::string list_layout(std::string_view flag, const std::string& layout) {
  for (const char* usual : {"NCHW", "NHWC"}) {
    if (compiler_layout(flag, usual) == compiler_layout(flag, layout)) return usual;
  }
  return layout;
}

template <class Respell>
Problem with_layouts(CarriedProblem problem, Respell respell) {
  for (auto& [flag, value] : problem.flags) {
    if (flag == "-f" || flag == "-I" || flag == "-O") value = respell(flag, value);
  }
  return problem;
}

class CarriedOperation final : public OperationOf<CarriedProblem> {
 public:
  using Recognize = bool (*)(const FlagLine&);
  using Read = Carried (*)(ProblemLine&);

  CarriedOperation(std::string_view name, RocmlirKernel kernel, Recognize recognize, Read read)
      : OperationOf({.name = name, .rocmlir = kernel}), recognize_(recognize), read_(read) {}

 private:
  bool recognizes(const FlagLine& line) const override { return recognize_(line); }

  std::vector<Problem> parse(ProblemLine& line) const override {
    Carried problems = read_(line);
    return with_fusion(std::move(problems), read_fusion(line));
  }

  std::string text_of(const CarriedProblem& carried) const override {
    const std::string type =
        carried.word.empty() ? fmt::format("-t {}", to_string(carried.type)) : carried.word;
    return type + flags_text(carried.flags) + fusion_text(carried.fusion);
  }

  DataType input_type_of(const CarriedProblem& carried) const override { return carried.type; }
  Fusion fusion_of(const CarriedProblem& carried) const override { return carried.fusion; }

  std::vector<Problem> synonyms(const Problem& problem) const override {
    const auto& carried = problem.as<CarriedProblem>();
    return {with_layouts(carried, compiler_layout), with_layouts(carried, list_layout)};
  }

  // A word of 8-bit floats stays as it was written, since it may name a pair of them.
  void replace_types(CarriedProblem& carried, const TypeMap& replace) const override {
    carried.type = replace(carried.type);
    if (!carried.word.empty() && !is_fp8(carried.type))
      carried.word = conv_word({carried.type, carried.type});
  }

  Work work_of(const CarriedProblem& carried) const override {
    const GemmProblem first = implied_gemm(carried);
    Work work = tiletune::work_of(first);
    const int64_t second_width = facts.rocmlir->is_fused_pair ? flag_value(carried, "-gemmO") : 0;
    work.flops = 2.0 * first.g * first.m * first.n * (first.k + second_width);
    return work;
  }

  Attributes attributes_of(const CarriedProblem& carried) const override {
    const GemmProblem gemm = implied_gemm(carried);
    return flag_attributes(carried.flags, gemm, gemm.m, carried.fusion);
  }

  Recognize recognize_;
  Read read_;
};

}  // namespace

std::vector<TypePair> fused_pair_types(ProblemLine& line, Op op) {
  if (!line.word().empty()) throw InputError(fmt::format("a {} problem gives its type by -t", to_string(op)));
  return line.input_types({DataType::f32, DataType::f16, DataType::bf16});
}

std::string flags_text(const WrittenFlags& flags) {
  std::string text;
  for (const auto& [flag, value] : flags) text += fmt::format(" {} {}", flag, value);
  return text;
}

Attributes flag_attributes(const WrittenFlags& flags, const GemmProblem& gemm, int64_t channels,
                           const Fusion& fusion) {
  using enum Attribute::Trait;
  Attributes attributes{size_attribute("channels", channels, 0, kFixedByLayer | kNotRanked),
                        size_attribute("depth", gemm.k, 0, kFixedByLayer | kNotRanked),
                        label_attribute("type", gemm.a_type, 0.01, kNotRanked)};
  for (const auto& [flag, value] : flags) {
    const auto size = flag == "-F" ? std::nullopt : to_integer(value);
    attributes.push_back(size ? size_attribute(flag, *size, 1, kNotRanked | kCompiledIn)
                              : label_attribute(flag, label_of(value), 4, kNotRanked));
  }
  for (Attribute each : gemm_shape_attributes(gemm)) {
    each.weight = 0;
    if ((each.traits & kNotRanked) == 0) attributes.push_back(each);
  }
  add_fusion_attributes(fusion, attributes);
  return attributes;
}

Op conv_op() {
  static const CarriedOperation operation(
      "conv", {"conv"}, [](const FlagLine& line) { return !line.word().empty() || line.has("-H"); },
      read_convs);
  return Op(operation);
}

Op conv_gemm_op() {
  static const CarriedOperation operation(
      "conv_gemm", {"convelementwisegemm", true},
      [](const FlagLine& line) { return line.has("-gemmO") && line.has("-H"); }, read_conv_gemms);
  return Op(operation);
}

}  // namespace tiletune
