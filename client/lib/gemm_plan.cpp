#include <cmath>

#include "client/lib/arguments.hpp"
#include "client/lib/footprint.hpp"
#include "client/lib/gemm_desc.hpp"
#include "client/lib/plan.hpp"

namespace tiletune {
namespace {

// From 2^24 on, a float may not be the whole number that the caller meant.
bool is_small_whole(float value) { return std::abs(value) < 0x1p24F && std::trunc(value) == value; }

class PlannedGemm final : public PlanOf<GemmProblem, GemmLayout, GemmOperands> {
 public:
  PlannedGemm(const tiletune_gemm_desc& desc, const GemmProblem& gemm) : PlanOf(desc.device, gemm) {
    const GemmLayout layout = gemm_layout_of(desc, gemm);
    footprints_ = gemm_footprints_of(desc, gemm, layout);
    GemmProblem large = gemm;
    large.m = kLargeLength;
    start(layout, desc.perfconfig, large);
  }

  using tiletune_plan::launch;
  void launch(const tiletune_gemm_args& args) const override {
    const GemmLayout layout = checked_layout(args);
    const GemmOperands operands{args.a,         args.b,       layout.c ? args.c : nullptr,
                                args.d,         args.alpha,   args.beta,
                                args.scale_a,   args.scale_b, args.bias,
                                args.group_ends};
    run(layout, operands, static_cast<Stream>(args.stream));
  }

 private:
  GemmLayout checked_layout(const tiletune_gemm_args& args) const {
    GemmLayout layout = aligned();
    layout.a.alignment = alignment_of(args.a, problem().a_type, "a");
    layout.b.alignment = alignment_of(args.b, problem().b_type, "b");
    layout.d.alignment = alignment_of(args.d, problem().out_type, "d");
    if (overlaps_output(args, footprints_.a, args.a) || overlaps_output(args, footprints_.b, args.b))
      refuse("the output", "must not overlap a or b");
    if (args.beta == 0) {
      if (problem().epilogue.residual)
        refuse("beta", "is 0, which would leave the residual out; set it to 1");
      layout.c.reset();
    } else {
      if (!layout.c) refuse("beta", "is not 0, and there is no c");
      layout.c->alignment = alignment_of(args.c, problem().out_type, "c");
      const bool is_in_place = args.c == args.d && layout.c == layout.d;
      if (!is_in_place && overlaps_output(args, footprints_.c, args.c))
        refuse("c", "overlaps the output, with other strides or another start");
    }
    if (problem().out_type == DataType::i32 && !(is_small_whole(args.alpha) && is_small_whole(args.beta))) {
      refuse("alpha and beta", "must be whole numbers below 2^24 for an i32 output");
    }
    check_small_inputs(args);
    return layout;
  }

  bool overlaps_output(const tiletune_gemm_args& args, const Footprint& input, const void* pointer) const {
    return footprints_.d.may_overlap(args.d, input, pointer);
  }

  void check_small_inputs(const tiletune_gemm_args& args) const {
    const auto check = [&](const void* pointer, const Footprint& footprint, DataType type, const char* name) {
      alignment_of(pointer, type, name);
      if (overlaps_output(args, footprint, pointer)) refuse(name, "overlaps the output");
    };
    const auto check_scale = [&](const float* scale, const Footprint& footprint, const char* name) {
      if (scale == nullptr && problem().scales != Scales::block) return;
      if (!problem().is_scaled()) refuse(name, "is only for 8-bit floats, and for i8 with row scales");
      check(scale, footprint, DataType::f32, name);
    };
    check_scale(args.scale_a, footprints_.scale_a, "scale_a");
    check_scale(args.scale_b, footprints_.scale_b, "scale_b");
    if (problem().epilogue.bias) {
      check(args.bias, footprints_.bias, problem().out_type, "bias");
    } else if (args.bias != nullptr) {
      refuse("bias", "is given, and the plan has none");
    }
    if (problem().is_grouped()) {
      check(args.group_ends, footprints_.group_ends, DataType::i32, "group_ends");
    } else if (args.group_ends != nullptr) {
      refuse("group_ends", "is given, and the plan has no groups");
    }
  }

  GemmFootprints footprints_;
};

}  // namespace

std::unique_ptr<tiletune_plan> make_plan(const tiletune_gemm_desc& desc) {
  return std::make_unique<PlannedGemm>(desc, gemm_problem_of(desc));
}

}  // namespace tiletune
