#pragma once

#include "db/formats/file_format.hpp"
#include "schemas/ops/named.hpp"
#include "server/service/message.hpp"

// The parts of the import and export routes that are about vLLM's and SGLang's config files.
namespace tiletune {

class Service;

// The parameters `hidden` and `topk`, as a problem's flags.
NamedFlags read_layer_sizes(const Params& params);

// There is a file for each layer and device, so the reply is JSON that lists them.
Response config_files_response(Service& service, const Params& params, const FileFormat& format);

}  // namespace tiletune
