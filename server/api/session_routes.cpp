// Routes by which the server proves itself to a client, and lets a browser in by a link.
#include "common/base/error.hpp"
#include "common/wire/proof.hpp"
#include "server/api/authorize.hpp"
#include "server/api/dashboard.hpp"
#include "server/api/replies.hpp"

namespace promptherd::api {
namespace {

std::string text_in(const Json& body, const std::string& key) {
  return expect_string(body.value(key, Json()), "'" + key + "'");
}

Response make_code(Services& services, const Request& request) {
  const Json body = request.json({"read_only", "keep_server"});
  const bool read_only = expect_boolean(body.value("read_only", Json(false)), "'read_only'");
  if (expect_boolean(body.value("keep_server", Json(false)), "'keep_server'")) services.lifetime.hold(code_lifetime);
  return http::json_response(invite(services, read_only ? Role::reader : Role::owner), 201);
}

Response sign_in(Services& services, const Request& request) {
  const Json body = request.json({"code", "full_only"});
  const std::string given = replace_all(lower_case(trim(text_in(body, "code"))), "-", "");
  const SessionKey key = session_key(services);
  const TimePoint now = wall_clock();
  if (expect_boolean(body.value("full_only", Json(false)), "'full_only'") &&
      (role_of_token(services, given) == Role::reader ||
       role_of_session(key, services.dashboard.sign_ins.peek(given, now).value_or(""), now) == Role::reader)) {
    throw Error(ErrorKind::conflict, "this code is for a read-only session. It is still good.", {.code = "read_only"});
  }
  std::string session = services.dashboard.sign_ins.redeem(given, now).value_or("");
  if (const auto role = role_of_token(services, given)) session = make_session(key, *role, now);
  const auto role = role_of_session(key, session, now);
  if (!role) {
    fail(ErrorKind::unauthorized,
         "this code is wrong, was used already or is older than {}. `promptherd dashboard` prints a new one.",
         count_of(code_lifetime.count(), "minute"));
  }
  if (role == Role::owner) expect_owner(services, request);
  return http::json_response({{"session", session}, {"read_only", role == Role::reader}}, 201);
}

Response prove(Services& services, const Request& request) {
  const Json body = request.json({"id", "challenge"});
  if (!text_in(body, "id").starts_with("reader-")) expect_owner(services, request);
  return http::json_response(
      {{"proof", prove_session(session_key(services), text_in(body, "id"), text_in(body, "challenge"))}});
}

// Another user gets a proof for the read-only token alone, or could pass a client's challenge on and pose as the
// server.
Response prove_token(Services& services, const Request& request) {
  const std::string id = request.option("key_id");
  const Tokens::Pair tokens = services.tokens.current();
  std::string key = sha256(tokens.read_only);
  if (wire::key_id_of(key) != id) {
    expect_owner(services, request);
    key = sha256(tokens.full);
  }
  if (wire::key_id_of(key) != id) key = services.store.read(token_digest_from, id);
  if (key.empty() || wire::key_id_of(key) != id) fail(ErrorKind::not_found, "this server has no such token.");
  return http::json_response({{"proof", wire::proof_for(key, request.option("challenge"))}});
}

// The answer is opened now, so that the page hears of a refusal, and is read once the link is followed.
Response offer_download(Services& services, const Request& request) {
  const Json body = request.json({"path", "name"});
  const std::string path = text_in(body, "path");
  if (!path.starts_with("/campaigns/") || !(contains(path, "/export") || contains(path, "/files/")))
    refuse("'path' must be that of an export or a result file, such as /campaigns/c3/export?format=jsonl.");
  Response response = get_within(services, "/api/v1" + path, request.read_only);
  response.headers["Content-Disposition"] = attachment(text_in(body, "name"));
  return http::json_response({{"code", services.dashboard.downloads.issue(std::move(response), wall_clock())}}, 201);
}

Response download(Services& services, const Request& request) {
  auto response = services.dashboard.downloads.redeem(request.path.at("code"), wall_clock());
  if (!response) fail(ErrorKind::not_found, "this link was used already, or is too old. Start the download again.");
  if (response->stream) {
    response->stream = services.dashboard.download_outcomes.watch(
        request.path.at("code"),
        [stream = std::move(response->stream), guard = services.lifetime.enter()] { return stream(); });
  }
  return *response;
}

Response show_download_outcome(Services& services, const Request& request) {
  return http::json_response(services.dashboard.download_outcomes.view(request.path.at("code")));
}

}  // namespace

void add_session_routes(RouteTable& table) {
  table.add_at("GET", std::string(wire::proof_path), http::Access::open, prove_token, {"key_id", "challenge"});
  table.add("POST", "/sessions/codes", make_code);
  table.add_at("POST", "/api/v1/sessions", http::Access::open, sign_in);
  table.add_at("POST", "/api/v1/sessions/proofs", http::Access::open, prove);
  table.add_at("POST", "/api/v1/downloads", http::Access::reader, offer_download);
  table.add_at("GET", "/api/v1/downloads/{code}", http::Access::open, download);
  table.add("GET", "/downloads/{code}/outcome", show_download_outcome);
}

}  // namespace promptherd::api
