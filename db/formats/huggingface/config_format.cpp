// A Hugging Face config.json as a list of problems.

#include <fmt/format.h>

#include "base/error.hpp"
#include "db/formats/file_format.hpp"
#include "db/formats/huggingface/transformer.hpp"
#include "db/formats/io/json_text.hpp"
#include "db/formats/io/line_reader.hpp"

namespace tiletune {
namespace {

bool is_model_config(const Input& input) {
  const LineReader lines(input);
  const std::string_view head = json_head(lines.head());
  const auto has = [&](std::string_view key) { return head.find(key) != std::string_view::npos; };
  return head.starts_with('{') &&
         (has("\"hidden_size\"") || has("\"model_type\"") || has("\"architectures\""));
}

void read_model_config(const Input& input, const ProblemFileOptions& options, Workload& workload) {
  const JsonText config(LineReader(input).whole(), input.name);
  const auto warn = [&](const std::string& message) {
    if (options.warn) options.warn(fmt::format("{}: {}", input.name, message));
  };
  try {
    if (!config.value.is_object()) throw InputError("a model's config must be a JSON object");
    huggingface::add_forward_passes(huggingface::read_transformer(config.value, options.serving.type, warn),
                                    options.serving, warn, workload);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", input.name, error.what()));
  }
}

}  // namespace

FileFormat huggingface_format() {
  return {.name = "huggingface",
          .description = "a Hugging Face config.json",
          .recognize = is_model_config,
          .read_problems = read_model_config};
}

}  // namespace tiletune
