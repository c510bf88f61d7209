#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tiletune {

// The interface between tiletune and its ONNX module. They are built together, so it can use C++ types.

struct OnnxRequest {
  std::string_view model;
  std::map<std::string, int64_t> dims;
};

struct OnnxReply {
  std::vector<std::string> problems;
  std::vector<std::string> warnings;
  std::string error;
};

extern "C" __attribute__((visibility("default"))) void tiletune_onnx_problems(const OnnxRequest* request,
                                                                              OnnxReply* reply);

}  // namespace tiletune
