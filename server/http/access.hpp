#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/http/token_file.hpp"
#include "server/service/route.hpp"

namespace tiletune {

struct ListenAddress {
  std::string host;  // Without an IPv6 address's brackets.
  int port = 0;
};

// "HOST:PORT" or "[IPV6]:PORT". Throws InputError.
ListenAddress parse_listen_address(std::string_view text);

// Judges by the text alone, without DNS: a web page can make its own name resolve to loopback.
bool is_loopback(std::string_view host);

// The headers that decide whether a request is let in. An absent one is empty.
struct Credentials {
  std::string host;
  std::string origin;
  std::string fetch_site;
  std::string authorization;
};

struct AccessPolicy {
  bool on_loopback = true;
  bool read_only = false;
  bool is_private = false;  // Reads need the token too.
  std::shared_ptr<TokenFile> token;
  std::vector<std::string> allowed_hosts;  // Host names that a proxy in front of the daemon may use.

  // These throw ServiceError (401 or 403).
  void check_origin(const Credentials& given, std::string_view path) const;
  void check_route(const Credentials& given, const Route& route) const;
};

}  // namespace tiletune
