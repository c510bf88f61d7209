// Routes for other machines: a backup, and what a sweep there starts from.

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "db/store/migrate.hpp"
#include "server/http/slots.hpp"
#include "server/service/json.hpp"
#include "server/service/service.hpp"
#include "server/sweep/schedule/miss_claims.hpp"
#include "server/sweep/schedule/seed.hpp"

namespace tiletune {
namespace {

using nlohmann::json;
namespace fs = std::filesystem;

// Each copy takes disk space until its client has read it.
struct CopySlots final : ServicePart {
  explicit CopySlots(Service& /*service*/) {}
  Slots backups{2};
  Slots seeds{4};
};

// The file is made in TMPDIR, so a backup works while the database's own disk is full or read-only.
Response database_response(Slots& slots, const std::string& kind,
                           const std::function<void(const fs::path&)>& write) {
  const auto slot = std::make_shared<Slot>(slots, kind);
  const TemporaryFolder folder(fs::temp_directory_path() / "tiletune-copy");
  write(folder / "copy.db");
  const auto file = std::make_shared<std::ifstream>(folder / "copy.db", std::ios::binary);
  return {.content_type = "application/vnd.sqlite3", .stream = [slot, file](const Sink& sink) {
            std::vector<char> block(size_t{1} << 16);
            while (const auto count = file->read(block.data(), std::ssize(block)).gcount())
              sink({block.data(), static_cast<size_t>(count)});
            if (!file->eof()) throw std::runtime_error("cannot read the copy of the database");
          }};
}

json body_with_fields(const Request& request, const ParameterNames& known) {
  json body = parse_json_object(request.body);
  for (const auto& [name, value] : body.items()) check_parameter_name(name, known);
  return body;
}

Response get_backup(Service& service, const Request& /*request*/) {
  return database_response(service.part<CopySlots>().backups, "backups",
                           [&](const fs::path& path) { service.store()->connection().copy_to(path); });
}

int64_t schema_read_by(const Request& request) {
  if (request.schema.empty()) return kOldestWrittenSchema;
  const Params header{{kSchemaHeader, request.schema}};
  return header.integer(kSchemaHeader, kOldestWrittenSchema, INT32_MAX).value();
}

Response post_seed(Service& service, const Request& request) {
  const json body = body_with_fields(request, {"sweep", "devices"});
  if (!body.value("sweep", json()).is_object()) throw InputError("sweep: expected a sweep's options");
  const sweep::SweepOptions options = sweep::read_options(body.at("sweep").dump());
  const auto devices = sweep::read_devices(body.value("devices", json::array()));
  const int64_t schema = schema_read_by(request);
  return database_response(service.part<CopySlots>().seeds, "seeds", [&](const fs::path& path) {
    sweep::write_seed(*service.store(), options, devices, schema, path);
  });
}

Response post_claims(Service& service, const Request& request) {
  json body = body_with_fields(request, {"devices", "limit", "tried", "given_up", "renewed", "retry_failed"});
  sweep::ClaimRequest claim{.devices = sweep::read_devices(body.value("devices", json())),
                            .tried = sweep::text_set_in(body, "tried"),
                            .given_up = sweep::text_set_in(body, "given_up"),
                            .renewed = sweep::text_set_in(body, "renewed")};
  const Params params = scalar_fields(body);
  params.required("limit");
  claim.limit = static_cast<size_t>(params.integer("limit", 0, INT32_MAX).value());
  claim.retry_failed = params.flag("retry_failed");
  return json_response({{"problems", service.part<sweep::MissClaims>().claim(claim)}});
}

const AddRoute kBackup({.method = "GET", .path = "/v1/backup", .handler = get_backup});
// It only reads, but a tuner that may not send results should learn so before it measures.
const AddRoute kSeed({.method = "POST", .path = "/v1/seed", .handler = post_seed, .effect = Effect::writes});
const AddRoute kClaims(
    {.method = "POST", .path = "/v1/claims", .handler = post_claims, .effect = Effect::writes});

}  // namespace
}  // namespace tiletune
