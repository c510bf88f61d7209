#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace tiletune {

// One self-contained translation unit with one `extern "C"` kernel, which takes one struct by value.
struct KernelSource {
  std::string entry;
  std::string text;
  // Set for a user's source, whose kernel may be any: its name in C++, such as "norm<float, 256>". `entry`
  // then only names the source in messages.
  std::string user_kernel;
};

// Joins generated text (the config, as macros or constants) and embedded device files, named from the
// project's root. Each `#include "..."` is replaced by that file, once, so includes must be unconditional.
KernelSource compose_source(std::string entry, std::string_view prelude,
                            std::initializer_list<std::string_view> files);

}  // namespace tiletune
