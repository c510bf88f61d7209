#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "db/formats/vllm/layers.hpp"
#include "db/select/select.hpp"

// Chooses the config for each of a file's token counts.
namespace tiletune {

// The token counts of vLLM's tuner. The consumers take the nearest entry, however far away it is.
inline constexpr auto kTokenLadder =
    std::to_array<int64_t>({1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 1536, 2048, 3072, 4096});

enum class RungSource { measured, imported, predicted };

std::string_view to_string(RungSource source);

struct Rung {
  int64_t tokens = 0;
  std::string perfconfig;
  RungSource source = RungSource::measured;
};

// Which configs can be the entry for a token count.
struct RungFilter {
  std::function<bool(int64_t tokens, const std::string& perfconfig)> accepts = [](auto, auto&) {
    return true;
  };
  std::string wording;  // For the error: " with ...".
};

// All that is stored under one file's name, in the order in which it answers.
class LayersOfFile {
 public:
  // Throws InputError if the layers that come first differ in their device, or in more than f16 and bf16.
  explicit LayersOfFile(std::vector<const StoredLayer*> layers);

  const StoredLayer& first() const { return *layers_.front(); }
  // Whether the file is written just as it was imported.
  bool is_copy() const { return !first().has_times; }

  // A copy's entries, or else the whole ladder and every other token count that is stored. Throws InputError
  // if `filter` leaves one of those without a config.
  std::vector<Rung> rungs(Store& store, const Selector& selector, const std::string& build,
                          const RungFilter& filter) const;

 private:
  std::vector<const StoredLayer*> layers_;
};

}  // namespace tiletune
