// Requests and responses as handlers see them, free of Beast.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/error.hpp"
#include "common/base/json.hpp"

namespace promptherd::http {

using Fields = std::map<std::string, std::string, std::less<>>;

struct Request {
  // Each is empty if absent.
  std::string header(std::string_view lower_case_name) const;
  std::string option(std::string_view name) const;

  // A query parameter. Refuses one that is no whole number in range.
  std::optional<std::int64_t> integer_option(std::string_view name, std::int64_t lowest, std::int64_t highest) const;

  // An empty body counts as {}. Refuses anything but an object with known keys.
  Json json(const std::vector<std::string>& known_keys) const;

  std::string method;
  std::string target;  // As sent.
  Fields headers;
  std::string body;
  bool from_owner = false;  // It came from a socket of the server's user, or from a client that has the home's key.

  // For a handler that works for long. It may be called only while the handler or its `resume` runs.
  std::function<bool()> client_has_left = [] { return false; };

  // Set on admission.
  Fields query;
  Fields path;                  // What the route's {names} matched, decoded.
  std::int64_t job = 0;         // Whose token it carries, on a worker route.
  bool read_only = false;       // Its token or session is.
  std::shared_ptr<void> guard;  // Kept until the response has been sent.
};

struct Response;

// An answer that is not ready. It holds no thread while it waits, and is dropped if the client goes.
struct Later {
  Duration timeout;
  std::uint64_t seen = 0;  // `resume` is called once the listener's signal has counted more changes, or at the timeout.
  std::function<Response()> resume;
};

struct Response {
  int status = 200;
  std::string content_type{};
  std::string body{};
  Fields headers{};
  // Gives the body in pieces, and then an empty one. If it throws, the client sees a broken connection.
  std::function<std::string()> stream{};
  // If set, `stream` is asked at this interval until the client goes, and an empty piece means that there is no news.
  // No thread is held in between.
  std::optional<Duration> interval{};
  std::optional<Later> later{};
};

// Takes a body that is too large for memory.
struct Receiver {
  std::function<void(std::string_view)> write;
  std::function<Response()> finish;
};

Response json_response(const Json& value, int status = 200);
Response wait_for(Duration timeout, std::uint64_t seen, std::function<Response()> resume);

// An RFC 9457 problem document.
Response problem(int status, std::string_view title, const std::string& marked, const ErrorData& data = {});

// For the exception that is being handled. One that is no Error is logged as a fault of ours.
Response problem_from_exception();

}  // namespace promptherd::http
