#include "db/formats/vllm/config_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "db/formats/file_format.hpp"
#include "db/formats/io/json_text.hpp"
#include "db/formats/io/line_reader.hpp"
#include "db/formats/vllm/file_name.hpp"

namespace tiletune {
namespace {

using nlohmann::ordered_json;

constexpr const char* kTritonVersionKey = "triton_version";
constexpr size_t kLargestConfigFile = 256 << 10;
constexpr int kMostLayoutBlanks = 8;

// Python would keep the last of two equal keys, which hides a mistake in editing or merging.
ordered_json parse_without_repeats(const std::string& text, const std::string& name) {
  std::vector<std::set<std::string>> keys;
  return ordered_json::parse(text, [&](int /*depth*/, ordered_json::parse_event_t event, ordered_json& item) {
    using enum ordered_json::parse_event_t;
    if (event == object_start) keys.emplace_back();
    if (event == object_end) keys.pop_back();
    if (event == key && !keys.back().insert(item.get<std::string>()).second)
      throw InputError(fmt::format("{}: the key {} is given twice", name, excerpt(item.get<std::string>())));
    return true;
  });
}

ConfigFileLayout layout_of(std::string_view text, const ordered_json& file) {
  ConfigFileLayout layout;
  const size_t first_key = text.find('"');
  if (const size_t line = text.find_last_of("\r\n", first_key); line < first_key) {
    if (const size_t indent = first_key - line - 1; indent > 1 && indent <= kMostLayoutBlanks)
      layout.indent = static_cast<int>(indent);
  }
  const auto line_breaks = std::ranges::count(text.substr(text.rfind('}')), '\n');
  layout.final_line_breaks = static_cast<int>(std::min<int64_t>(line_breaks, kMostLayoutBlanks));
  if (const auto version = file.find(kTritonVersionKey); version != file.end() && version->is_string())
    layout.triton_version = version->get<std::string>();
  return layout;
}

std::string perfconfig_of_entry(const ordered_json& entry) {
  if (!entry.is_object()) throw InputError("it must be an object of launch parameters");
  std::vector<std::string> fields;
  for (const auto& [name, value] : entry.items()) {
    if (!is_identifier(name)) throw InputError(fmt::format("{} is not a parameter's name", excerpt(name)));
    if (value.is_boolean() && name != kBlockSizeM) {
      fields.push_back(name + (value.get<bool>() ? "=True" : "=False"));
      continue;
    }
    const uint64_t least = name.starts_with("BLOCK_SIZE_") ? 1 : 0;
    if (!value.is_number_unsigned() || value.get<uint64_t>() < least ||
        value.get<uint64_t>() > kLargestSize) {
      throw InputError(fmt::format("{} must be a whole number from {} to {}, not {}", name, least,
                                   kLargestSize, excerpt(value.dump())));
    }
    fields.push_back(name + '=' + value.dump());
  }
  if (!entry.contains(kBlockSizeM)) throw InputError(fmt::format("it has no {}", kBlockSizeM));
  return fmt::format("{}", fmt::join(fields, ","));
}

// A product that is not known is its own arch, as a runner's may be.
std::string arch_of_device(const std::string& device) {
  if (const auto product = product_named(device)) return std::string(product->arch);
  std::string arch = lower_case(device);
  std::ranges::replace_if(arch, [](char c) { return !is_digit(c) && (c < 'a' || c > 'z'); }, '_');
  return arch;
}

ConfigFileName labelled_name(const std::string& path, const ResultLabels& labels) {
  try {
    ConfigFileName name = parse_config_file_name(path);
    name.device = labels.device_name.value_or(name.device);
    if (name.op == kFusedMoeOp) name.flags.insert(labels.layer_sizes.begin(), labels.layer_sizes.end());
    return name;
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path, error.what()));
  }
}

template <const std::string_view& consumer>
bool is_config_file_of(const Input& input) {
  if (consumer_of(input.name) != consumer) return false;
  const LineReader lines(input);
  const std::string_view head = json_head(lines.head());
  if (looks_like_config_file(input.name)) return true;
  // One that lost its name is recognized too, so that the error can say so. AITER's files have the same
  // parameters, under keys that are no token counts.
  if (!head.starts_with('{') || head.find(kBlockSizeM) == std::string_view::npos) return false;
  const std::string_view key = head.substr(head.find('"') + 1);
  return key.starts_with(kTritonVersionKey) || key.find_first_of("0123456789") == 0;
}

template <const std::string_view& consumer>
FileFormat config_file_format(std::string_view description) {
  return {.name = consumer,
          .description = description,
          .recognize = is_config_file_of<consumer>,
          .read_results = read_config_file,
          .is_written_by_route = true,
          .content_type = "application/json",
          .usual_kernels = {consumer},
          .takes_max_version = false,
          .holds_named_problems = [](std::string_view) { return true; }};
}

}  // namespace

std::string ConfigFileLayout::note() const {
  ordered_json note{{"indent", indent}, {"final_line_breaks", final_line_breaks}};
  if (triton_version) note[kTritonVersionKey] = *triton_version;
  return kNoteMark + note.dump(-1, ' ', true);
}

ConfigFileLayout ConfigFileLayout::from_note(std::string_view note) {
  ConfigFileLayout layout;
  if (!note.starts_with(kNoteMark)) return layout;
  // A merged database may hold any text here.
  const auto members = nlohmann::json::parse(note.substr(1), nullptr, false);
  const auto read_count = [&](const char* key, int& count) {
    if (const auto found = members.find(key); found != members.end() && found->is_number_unsigned())
      count = static_cast<int>(std::min<uint64_t>(found->get<uint64_t>(), kMostLayoutBlanks));
  };
  read_count("indent", layout.indent);
  read_count("final_line_breaks", layout.final_line_breaks);
  if (const auto found = members.find(kTritonVersionKey); found != members.end() && found->is_string())
    layout.triton_version = found->get<std::string>();
  return layout;
}

void read_config_file(const Input& input, const ResultLabels& labels, const ResultVisitor& visitor) {
  ConfigFileName name = labelled_name(input.name, labels);
  const std::string text = LineReader(input).whole();
  if (text.size() > kLargestConfigFile)
    throw InputError(fmt::format("{}: a config file has at most {} bytes", input.name, kLargestConfigFile));
  const JsonText checked(text, input.name);
  if (!checked.value.is_object())
    throw InputError(input.name + ": a config file must be an object from token counts to configs");
  const ordered_json file = parse_without_repeats(text, input.name);
  const ConfigFileLayout layout = layout_of(text, file);
  if (file.size() == (layout.triton_version ? 1 : 0)) throw InputError(input.name + ": it has no configs");

  ResultRow row{.setup = {.build = labels.build.value_or(triton_folder_of(input.name)),
                          .device = {.name = name.device}},
                .measurement = {.role = Role::winner, .problem_spelling = layout.note()}};
  set_target(row, arch_of_device(name.device));
  const std::string kernels = labels.kernels.value_or(std::string(consumer_of(input.name)));
  std::set<int64_t> token_counts;
  auto place = checked.lines.begin();
  for (const auto& [key, entry] : file.items()) {
    const int64_t line = (place++)->line;
    if (key == kTritonVersionKey && layout.triton_version) continue;
    try {
      const auto tokens = to_integer(key);
      if (!tokens || *tokens < 0 || *tokens > kLargestSize) throw InputError("its key is not a token count");
      if (!token_counts.insert(*tokens).second) throw InputError("its token count is given twice");
      name.flags[kTokensKey] = std::to_string(*tokens);
      row.measurement.problem = NamedProblem(name.op, name.flags);
      set_perfconfig(row, perfconfig_of_entry(entry), kernels);
    } catch (const InputError& error) {
      visitor.bad_row(fmt::format("{}:{}: entry {}: {}", input.name, line, excerpt(key), error.what()));
      continue;
    }
    ++row.measurement.stamp;
    visitor.row(row);
  }
}

std::string config_file_text(const std::vector<ConfigFileEntry>& entries, const ConfigFileLayout& layout) {
  ordered_json file = ordered_json::object();
  if (layout.triton_version) file[kTritonVersionKey] = *layout.triton_version;
  for (const ConfigFileEntry& entry : entries) {
    ordered_json& config = file[std::to_string(entry.tokens)];
    for (const ConfigField& field : entry.fields)
      std::visit([&](const auto& value) { config[field.name] = value; }, field.value);
  }
  return file.dump(layout.indent, ' ', true) + std::string(layout.final_line_breaks, '\n');
}

// db/formats/vllm/config_export.hpp writes them, since it needs predictions.
FileFormat vllm_format() { return config_file_format<kVllm>("a vLLM config file"); }
FileFormat sglang_format() { return config_file_format<kSglang>("an SGLang config file"); }

}  // namespace tiletune
