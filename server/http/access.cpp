#include "server/http/access.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tiletune {
namespace {

// These hold no data. Probes have no token, and the dashboard must load before it can ask for one.
constexpr std::array<std::string_view, 5> kOpenPaths{"/", "/web/{file}", "/healthz", "/openapi.json",
                                                     "/json/{file}"};

std::string_view without_port(std::string_view authority) {
  if (authority.starts_with('[')) return authority.substr(1, authority.find(']') - 1);
  return authority.substr(0, authority.find(':'));
}

// A constant-time comparison: the time depends only on the length of the guess.
bool is_same_secret(std::string_view guess, std::string_view secret) {
  volatile size_t difference = guess.size() ^ secret.size();
  for (size_t index = 0; index < guess.size(); ++index) {
    difference = difference | static_cast<unsigned char>(guess[index] ^ secret[index % secret.size()]);
  }
  return difference == 0;
}

}  // namespace

ListenAddress parse_listen_address(std::string_view text) {
  constexpr int kLastPort = 65535;
  const size_t colon = text.rfind(':');
  const auto port = colon == std::string_view::npos ? std::nullopt : to_integer(text.substr(colon + 1));
  const std::string_view host = without_port(text);
  if (!port || *port < 0 || *port > kLastPort || host.empty() ||
      host.size() + (text.starts_with('[') ? 2 : 0) != colon) {
    throw InputError(
        fmt::format("--listen: {} is not HOST:PORT, such as 127.0.0.1:7433 or [::1]:7433", excerpt(text)));
  }
  return {std::string(host), static_cast<int>(*port)};
}

bool is_loopback(std::string_view host) {
  const std::string text(host);
  in_addr four{};
  in6_addr six{};
  if (inet_pton(AF_INET, text.c_str(), &four) == 1) return ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
  if (inet_pton(AF_INET6, text.c_str(), &six) == 1) return IN6_IS_ADDR_LOOPBACK(&six);
  return same_letters(host, "localhost");
}

void AccessPolicy::check_origin(const Credentials& given, std::string_view path) const {
  const auto is_allowed = [&](std::string_view authority) {
    return std::ranges::any_of(allowed_hosts, [&](const std::string& name) {
      return same_letters(without_port(name), without_port(authority));
    });
  };
  // Guards against DNS rebinding: a page that points its own name at 127.0.0.1 has the daemon's origin.
  if (on_loopback && !given.host.empty() && !is_loopback(without_port(given.host)) &&
      !is_allowed(given.host)) {
    throw ServiceError(403,
                       fmt::format("Host {} is not this daemon's; behind a proxy, name it with --allow-host",
                                   excerpt(given.host)));
  }
  const size_t scheme_end = given.origin.find("://");
  const std::string authority = scheme_end == std::string::npos ? "" : given.origin.substr(scheme_end + 3);
  const bool is_own = !authority.empty() && (same_letters(authority, given.host) || is_allowed(authority));
  // A link from elsewhere may open the dashboard, which holds no data itself.
  const bool is_foreign_fetch =
      path != "/" && (given.fetch_site == "cross-site" || given.fetch_site == "same-site");
  if ((!given.origin.empty() && !is_own) || is_foreign_fetch) {
    throw ServiceError(403, "this daemon does not answer web pages of another origin");
  }
}

void AccessPolicy::check_route(const Credentials& given, const Route& route) const {
  constexpr std::string_view kScheme = "Bearer ";
  const bool writes = route.effect == Effect::writes;
  const bool needs_token =
      token && (writes || (is_private && std::ranges::count(kOpenPaths, route.path) == 0));
  const std::string_view header = given.authorization;
  if (needs_token && header.empty()) {
    throw ServiceError(
        401, fmt::format(
                 "a {} needs the daemon's token, as a bearer token; give --token-file or TILETUNE_TOKEN_FILE",
                 writes ? "write" : "read"));
  }
  if (needs_token && !(same_letters(header.substr(0, kScheme.size()), kScheme) &&
                       is_same_secret(trimmed(header.substr(kScheme.size())), token->token()))) {
    throw ServiceError(401, "that is not the daemon's token");
  }
  if (writes && read_only) throw ServiceError(403, "this daemon is read-only");
}

}  // namespace tiletune
