#include "server/web/files.hpp"

#include <algorithm>
#include <span>

#include "base/embedded_file.hpp"

namespace tiletune {

std::span<const EmbeddedFile> served_files();

namespace {

const char* content_type_of(std::string_view path) {
  if (path.ends_with(".html")) return "text/html; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  if (path.ends_with(".js")) return "text/javascript; charset=utf-8";
  return path.ends_with(".svg") ? "image/svg+xml" : "application/json";
}

Response served_file(std::string_view path) {
  const auto files = served_files();
  const auto found = std::ranges::find(files, path, &EmbeddedFile::path);
  if (found == files.end()) throw ServiceError(404, "there is no such file");
  return {.content_type = content_type_of(path), .body = std::string(found->content)};
}

}  // namespace

Response web_file(const std::string& name) { return served_file("server/web/static/" + name); }
Response api_file(const std::string& name) { return served_file("schemas/" + name); }

}  // namespace tiletune
