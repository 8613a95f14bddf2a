// An inference server's response to one request, put together as it arrives.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/wire/request.hpp"
#include "worker/runners/http/connections.hpp"

namespace promptherd::worker {

struct ServerError {
  int status = 0;  // 0 if the response broke off.
  std::string message;
};

class Response {
 public:
  explicit Response(bool stops_loops) : stops_loops_(stops_loops) {}

  // Returns whether the answer has got on.
  bool add(const Arrival& arrival);

  // Whether a stream that is still coming has run into a loop, or is as long as an answer may be. It then has a result.
  bool must_stop();

  // Once the last arrival has been added. A stream that ends without saying why is no answer.
  std::optional<ServerError> error() const;

  // Throws an Error if the server has ignored a part of the request.
  wire::Result result(const wire::Request& request, std::string_view engine) &&;

 private:
  bool add_line(std::string_view line);
  void add_event(const Json& event);
  void add_choice(const Json& choice);
  std::string note_piece(std::string piece);
  void add_logprobs(const Json& logprobs);
  void add_tool_calls(const Json& calls);

  bool stops_loops_;
  std::string stream_;                     // Its thoughts, text and calls as they came, if it stops loops.
  std::vector<std::size_t> piece_starts_;  // In that. A piece has at least one token.
  std::size_t checked_pieces_ = 0;
  int status_ = 0;
  std::string unread_;
  std::size_t bytes_ = 0;
  std::optional<ServerError> error_;
  std::string text_;
  std::string reasoning_;
  std::string finish_reason_;
  Json logprobs_ = Json::array();
  Json tool_calls_ = Json::array();
  Json embedding_;
  Json usage_;
};

}  // namespace promptherd::worker
