#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/http/message.hpp"

namespace promptherd::http {

enum class Access { open, reader, owner, worker };

// Handlers may block. They run on a pool of threads, never on the event loop.
struct Route {
  std::string method;
  std::string pattern;  // A segment such as {id} matches any one.
  Access access = Access::owner;
  std::vector<std::string> options{};  // The query parameters that it takes.
  std::function<Response(const Request&)> handle{};
  std::function<Receiver(const Request&)> receive{};  // In place of `handle`.
};

// Throws if the request may not use a route with that access.
using Authorizer = std::function<void(Request&, Access)>;

// Sees every response before it is sent, on the event loop, and may change it.
using Finisher = std::function<void(const Request&, Response&)>;

class Router {
 public:
  Router(std::vector<Route> routes, Authorizer authorize, Finisher finisher)
      : routes_(std::move(routes)), authorize_(std::move(authorize)), finisher_(std::move(finisher)) {}

  const std::vector<Route>& routes() const { return routes_; }
  void finish(const Request& request, Response& response) const { finisher_(request, response); }

  // Finds the route, authorizes the request and fills it in, all before its body is read. If there is no such
  // route, returns null and sets `refusal`. Throws an Error for the other reasons to turn it away.
  const Route* admit(Request& request, Response& refusal) const;

 private:
  std::vector<Route> routes_;
  Authorizer authorize_;
  Finisher finisher_;
};

}  // namespace promptherd::http
