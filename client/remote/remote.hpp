#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "server/service/message.hpp"

namespace tiletune {

// Sends one request to a daemon, and returns its reply whatever the status. With a sink, the body of a
// successful reply is streamed to it instead. Throws InputError for a malformed URL, and ServiceError (503)
// if no reply comes, or once `request.abandoned` is stopped.
Response call_daemon(const std::string& url, const std::string& token, const Request& request,
                     const Sink& sink = {});

// Likewise, for a short reply. It returns by the deadline, whether the time goes into resolving the host's
// name, connecting, writing or reading. A daemon that asks for a token gets the one in TILETUNE_TOKEN_FILE.
Response call_daemon_until(std::chrono::steady_clock::time_point deadline, const std::string& url,
                           const Request& request);

// The file's one line, without blanks or a byte-order mark. Throws InputError.
std::string read_token_file(const std::filesystem::path& path);

}  // namespace tiletune
