#pragma once

#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <string>
#include <tiletune/tiletune.hpp>

namespace tiletune::testing {

struct SmallGemm {
  static constexpr std::array<float, 4> kProduct{4, 5, 10, 11};

  SmallGemm() {
    desc.device = "cpu";
    desc.m = desc.n = 2;
    desc.k = 3;
    desc.a.type = desc.b.type = desc.d.type = TILETUNE_F32;
    args.a = a.data();
    args.b = b.data();
    args.d = d.data();
  }
  SmallGemm(const SmallGemm&) = delete;
  SmallGemm& operator=(const SmallGemm&) = delete;

  alignas(16) std::array<float, 6> a{1, 2, 3, 4, 5, 6};
  alignas(16) std::array<float, 6> b{1, 0, 0, 1, 1, 1};
  alignas(16) std::array<float, 4> d{};
  GemmDesc desc;
  GemmArgs args;
};

inline std::string refusal_of(const std::function<void(SmallGemm&)>& change) {
  SmallGemm gemm;
  change(gemm);
  try {
    Gemm(gemm.desc).operator()(gemm.args);
    return "accepted";
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), TILETUNE_INVALID_ARGUMENT);
    return error.what();
  }
}

}  // namespace tiletune::testing
