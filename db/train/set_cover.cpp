#include "db/train/set_cover.hpp"

#include <Cbc_C_Interface.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>

#include "base/shared_library.hpp"

namespace tiletune {

std::vector<uint32_t> fewest_members(std::vector<std::vector<uint32_t>> sets) {
  if (sets.empty()) return {};
  std::ranges::sort(sets);
  sets.erase(std::unique(sets.begin(), sets.end()), sets.end());
  std::map<uint32_t, std::vector<int>> sets_of_member;
  for (size_t index = 0; index < sets.size(); ++index) {
    for (const uint32_t member : sets[index]) sets_of_member[member].push_back(static_cast<int>(index));
  }
  std::vector<CoinBigIndex> starts{0};
  std::vector<int> rows;
  for (const auto& [member, indices] : sets_of_member) {
    rows.insert(rows.end(), indices.begin(), indices.end());
    starts.push_back(static_cast<CoinBigIndex>(rows.size()));
  }
  const std::vector<double> ones(rows.size(), 1);
  const int columns = static_cast<int>(sets_of_member.size());

  static const SharedLibrary cbc({"libCbcSolver.so.3", "libCbcSolver.so.3.1", "libCbcSolver.so"},
                                 "an exact cover needs CBC (Debian: coinor-libcbc3)");
  static std::mutex one_solver;  // CBC keeps its state in globals.
  const std::lock_guard lock(one_solver);
  const std::unique_ptr<Cbc_Model, decltype(&Cbc_deleteModel)> model(TILETUNE_FUNCTION(cbc, Cbc_newModel)(),
                                                                     TILETUNE_FUNCTION(cbc, Cbc_deleteModel));
  TILETUNE_FUNCTION(cbc, Cbc_loadProblem)(model.get(), columns, static_cast<int>(sets.size()), starts.data(),
                                          rows.data(), ones.data(), nullptr, ones.data(), ones.data(),
                                          ones.data(), nullptr);
  for (int column = 0; column < columns; ++column)
    TILETUNE_FUNCTION(cbc, Cbc_setInteger)(model.get(), column);
  TILETUNE_FUNCTION(cbc, Cbc_setLogLevel)(model.get(), 0);
  TILETUNE_FUNCTION(cbc, Cbc_setParameter)(model.get(), "seconds", "60");
  TILETUNE_FUNCTION(cbc, Cbc_solve)(model.get());
  if (TILETUNE_FUNCTION(cbc, Cbc_isProvenOptimal)(model.get()) == 0) {
    throw std::runtime_error("no smallest cover was proved within a minute; try a lower threshold");
  }
  const double* taken = TILETUNE_FUNCTION(cbc, Cbc_getColSolution)(model.get());
  std::vector<uint32_t> members;
  for (const auto& [member, indices] : sets_of_member) {
    if (*taken++ > 0.5) members.push_back(member);
  }
  return members;
}

}  // namespace tiletune
