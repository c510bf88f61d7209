#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schemas/config_field.hpp"
#include "schemas/perfconfig.hpp"

// Reads the perfconfigs of any kernel set: the built-in one, rocMLIR's two, and users' own.
namespace tiletune {

// Reads any known version. Throws InputError, naming the cause. A user's perfconfig is refused only if it is
// empty, very long or holds control characters.
Perfconfig parse_perfconfig(std::string_view text, const ConfigContext& context);
// Gives none where that throws.
std::optional<Perfconfig> parse_if_readable(std::string_view text, const ConfigContext& context);
std::string canonical_perfconfig(std::string_view text, const ConfigContext& context);
// Whether a file's spelling is served in place of the canonical text, which old rocMLIR compilers need. A
// built-in config is always served in its oldest version.
bool keeps_spelling(std::string_view spelling, std::string_view kernels);
// Another arch's config may have fields that mean nothing on this one.
bool is_readable(std::string_view text, const ConfigContext& context);

// Whether the arch reads a config of another arch, and has the matrix unit that it is for.
bool suits_arch(std::string_view text, const ConfigContext& context);

// Whether a stored config is a built-in one with a version, family or field that this release lacks.
bool is_from_later_release(std::string_view text, std::string_view kernels, Op op);

// The config for a compiler that knows versions up to `highest`: the text itself if it is old enough, else
// an older version that says the same, if there is one.
std::optional<std::string> spelling_up_to(int highest, std::string_view text, const ConfigContext& context);

// Such configs add partial results in the output type, so a result says nothing of other types.
bool adds_with_atomics(std::string_view text, const ConfigContext& context);

// A config's fields by name, in order. A built-in config has its family's own, and rocMLIR's those of the
// newest version. A user's are named by the text itself, as in "block=64,warps=4", or by `runner_fields`. The
// result is empty where the names are unknown.
std::vector<ConfigField> config_fields(std::string_view text, const ConfigContext& context,
                                       std::span<const std::string> runner_fields = {});

// The config's integers, such that a position means the same in all configs of one set and operation.
std::vector<int64_t> aligned_values(std::string_view text, std::string_view kernels, Op op);

}  // namespace tiletune
