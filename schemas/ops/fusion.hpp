#pragma once

#include <string>
#include <vector>

#include "schemas/flag_line.hpp"
#include "schemas/problem.hpp"

// rocMLIR's flags for fusions, which each of its operations takes.
namespace tiletune {

// Reads the flags that are not attention's alone.
Fusion read_fusion(FlagLine& line);

// Empty without fusions. Otherwise it starts with a space.
std::string fusion_text(const Fusion& fusion);

void add_fusion_attributes(const Fusion& fusion, Attributes& attributes);

template <class Details>
std::vector<Problem> with_fusion(std::vector<Details> problems, const Fusion& fusion) {
  for (Details& problem : problems) problem.fusion = fusion;
  return {problems.begin(), problems.end()};
}

}  // namespace tiletune
