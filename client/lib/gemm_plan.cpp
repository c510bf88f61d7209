#include <cmath>

#include "client/lib/arguments.hpp"
#include "client/lib/footprint.hpp"
#include "client/lib/plan.hpp"
#include "kernels/gemm/launch.hpp"
#include "kernels/space/perfconfig.hpp"

namespace tiletune {
namespace {

constexpr std::string_view kOnlyFp8 = "is only for 8-bit floats";

GemmProblem problem_of(const tiletune_gemm_desc& desc) {
  const GemmProblem problem{.a_type = type_of(desc.a, "a"),
                            .b_type = type_of(desc.b, "b"),
                            .out_type = type_of(desc.d, "d"),
                            .trans_a = desc.a.transposed != 0,
                            .trans_b = desc.b.transposed != 0,
                            .g = positive(desc.g, "g"),
                            .m = positive(desc.m, "m"),
                            .n = positive(desc.n, "n"),
                            .k = positive(desc.k, "k"),
                            .fast_accum = desc.fast_accum != 0,
                            .scales = desc.row_scales != 0 ? Scales::row : Scales::tensor};
  if (desc.c.transposed != 0 || desc.d.transposed != 0) refuse("c and d", "must be row-major");
  if (desc.c.type != TILETUNE_ABSENT && desc.c.type != desc.d.type) refuse("c", "must have d's type");
  if (!is_fp8(problem.a_type) && problem.fast_accum) refuse("fast_accum", kOnlyFp8);
  if (!is_fp8(problem.a_type) && desc.row_scales != 0) refuse("row_scales", kOnlyFp8);
  return problem;
}

GemmLayout strides_of(const tiletune_gemm_desc& desc) {
  const auto matrix = [&desc](const tiletune_tensor& tensor, int64_t rows, int64_t columns, Use use,
                              const char* name) {
    if (tensor.head_stride != 0) refuse(name, "has a head_stride, which is only for attention");
    const HeadsLayout layout = layout_of(tensor, {desc.g, 1, rows, columns}, use, name);
    return MatrixLayout{.ld = layout.ld, .batch_stride = layout.batch_stride};
  };
  GemmLayout layout{.a = matrix(desc.a, desc.m, desc.k, Use::input, "a"),
                    .b = matrix(desc.b, desc.k, desc.n, Use::input, "b"),
                    .d = matrix(desc.d, desc.m, desc.n, Use::output, "d")};
  if (desc.c.type != TILETUNE_ABSENT) layout.c = matrix(desc.c, desc.m, desc.n, Use::input, "c");
  return layout;
}

// From 2^24 on, a float may not be the whole number that the caller meant.
bool is_small_whole(float value) { return std::abs(value) < 0x1p24F && std::trunc(value) == value; }

class PlannedGemm final : public tiletune_plan {
 public:
  PlannedGemm(const tiletune_gemm_desc& desc, const GemmProblem& problem)
      : tiletune_plan(desc.device, problem),
        problem_(problem),
        aligned_(strides_of(desc)),
        a_(desc.a, {desc.g, 1, desc.m, desc.k}),
        b_(desc.b, {desc.g, 1, desc.k, desc.n}),
        c_(desc.c, {desc.g, 1, desc.m, desc.n}),
        d_(desc.d, {desc.g, 1, desc.m, desc.n}) {
    choice =
        desc.perfconfig != nullptr
            ? Choice{canonical_perfconfig(desc.perfconfig, {.op = problem.op()}), std::string(kGivenMatch)}
            : look_up(device.device().info(), problem, [](const std::string&) { return true; });
    launcher_for(aligned_);
  }

  using tiletune_plan::launch;
  void launch(const tiletune_gemm_args& args) const override {
    const GemmLayout layout = checked_layout(args);
    const GemmOperands operands{args.a,       args.b,      layout.c ? args.c : nullptr,
                                args.d,       args.alpha,  args.beta,
                                args.scale_a, args.scale_b};
    device.launch(launcher_for(layout), operands, static_cast<Stream>(args.stream));
  }

 private:
  GemmLayout checked_layout(const tiletune_gemm_args& args) const {
    GemmLayout layout = aligned_;
    layout.a.alignment = alignment_of(args.a, problem_.a_type, "a");
    layout.b.alignment = alignment_of(args.b, problem_.b_type, "b");
    layout.d.alignment = alignment_of(args.d, problem_.out_type, "d");
    if (d_.may_overlap(args.d, a_, args.a) || d_.may_overlap(args.d, b_, args.b))
      refuse("the output", "must not overlap a or b");
    if (args.beta == 0) {
      layout.c.reset();
    } else {
      if (!layout.c) refuse("beta", "is not 0, and there is no c");
      layout.c->alignment = alignment_of(args.c, problem_.out_type, "c");
      const bool is_in_place = args.c == args.d && layout.c == layout.d;
      if (!is_in_place && d_.may_overlap(args.d, c_, args.c))
        refuse("c", "overlaps the output, with other strides or another start");
    }
    if (problem_.out_type == DataType::i32 && !(is_small_whole(args.alpha) && is_small_whole(args.beta))) {
      refuse("alpha and beta", "must be whole numbers below 2^24 for an i32 output");
    }
    check_optional(args.scale_a, is_fp8(problem_.a_type), "scale_a", kOnlyFp8);
    check_optional(args.scale_b, is_fp8(problem_.a_type), "scale_b", kOnlyFp8);
    return layout;
  }

  const GemmLauncher& launcher_for(const GemmLayout& layout) const {
    return launchers_.get(device.device(), layout,
                          [&] { return prepare(device.device(), problem_, choice.perfconfig, layout); });
  }

  GemmProblem problem_;
  GemmLayout aligned_;
  Footprint a_, b_, c_, d_;
  mutable LauncherCache<GemmLayout, GemmOperands> launchers_;
};

}  // namespace

std::unique_ptr<tiletune_plan> make_plan(const tiletune_gemm_desc& desc) {
  return std::make_unique<PlannedGemm>(desc, problem_of(desc));
}

}  // namespace tiletune
