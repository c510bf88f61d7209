#pragma once

#include <memory>

#include "server/http/access.hpp"
#include "server/service/service.hpp"

namespace tiletune {

// Offers a service over HTTP.
class HttpServer {
 public:
  // Binds the address, or throws.
  HttpServer(Service& service, const ListenAddress& address, AccessPolicy policy);
  ~HttpServer();

  int port() const;

  // Serves until the descriptor is readable, and then finishes the requests under way.
  void run(int stop_descriptor);

 private:
  class Protocol;
  std::unique_ptr<Protocol> protocol_;
};

}  // namespace tiletune
