#pragma once

#include <vector>

#include "db/formats/problem_list.hpp"

namespace tiletune {

bool is_onnx_model(const Input& input);

// The model's gemms and attentions. The ONNX library is loaded only here, so other commands start without it.
std::vector<Problem> read_onnx_model(const Input& input, const ProblemFileOptions& options);

}  // namespace tiletune
