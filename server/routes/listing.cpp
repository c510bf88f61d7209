#include "server/routes/listing.hpp"

#include <fmt/format.h>

#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tiletune {
namespace {

// "-M=64" is "-m 64".
std::string as_searched(std::string_view text) {
  std::string plain = lower_case(text);
  std::ranges::replace(plain, '=', ' ');
  return plain;
}

bool is_flag_word(std::string_view word) { return word.starts_with('-') && !to_integer(word); }

}  // namespace

// A flag and its value form one term, and numbers match only in full: "-m 64" does not find "-m 640".
ProblemSearch::ProblemSearch(const Params& params) {
  const std::string search = as_searched(params.text("search").value_or(""));
  const std::vector<std::string_view> words = split_words(search);
  for (size_t index = 0; index < words.size(); ++index) {
    const std::string_view word = words[index];
    if (is_flag_word(word) && index + 1 < words.size() && !is_flag_word(words[index + 1])) {
      terms_.push_back(fmt::format(" {} {} ", word, words[++index]));
    } else {
      terms_.push_back(to_integer(word) || word == "f16" ? fmt::format(" {} ", word) : std::string(word));
    }
  }
}

bool ProblemSearch::finds(std::string_view problem, Op op, std::string_view kernels,
                          const DeviceKey& device) const {
  if (terms_.empty()) return true;
  const std::string line =
      as_searched(fmt::format(" {} {} {} {} {} ", problem, to_string(op), kernels, device.arch, device.name));
  return std::ranges::all_of(terms_,
                             [&](const std::string& term) { return line.find(term) != std::string::npos; });
}

SortKey device_sort_key(const DeviceKey& device) {
  return fmt::format("{} {}", device.name.empty() ? device.arch : device.name, device.cus);
}

Listing::Listing(const Params& params, const std::vector<std::string_view>& columns, int64_t usual_limit,
                 int64_t highest_limit)
    : offset_(params.integer("offset", 0, INT32_MAX).value_or(0)),
      limit_(params.integer("limit", 1, highest_limit).value_or(usual_limit)) {
  const auto sort = params.text("sort");
  if (!sort) return;
  is_descending_ = sort->starts_with('-');
  column_ = sort->substr(is_descending_ ? 1 : 0);
  if (std::ranges::count(columns, column_) == 0) {
    throw InputError(fmt::format("sort: {} is not {}, with or without a - for descending order",
                                 excerpt(*sort), joined_with_or(columns)));
  }
}

bool Listing::comes_before(const SortKey& left, const SortKey& right) const {
  if (left.index() != right.index()) return left.index() > right.index();
  const SortKey& lower = is_descending_ ? right : left;
  const SortKey& higher = is_descending_ ? left : right;
  // Numbers within a text compare by value, so "-m 64" comes before "-m 128".
  if (const auto* text = std::get_if<std::string>(&lower))
    return strverscmp(text->c_str(), std::get<std::string>(higher).c_str()) < 0;
  return lower < higher;
}

}  // namespace tiletune
