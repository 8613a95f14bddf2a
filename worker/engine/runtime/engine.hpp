#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/base/json.hpp"

namespace promptherd {

struct ShownPictures;

struct Request {
  Json id;
  std::string prompt;
  std::uint64_t seed = 0;
  Json params = Json::object();
  std::filesystem::path dir;
  // Null unless it is a conversation, which then stands in place of `prompt`. A content is a text, or a list of
  // {"type": "text", "text"} and {"type": "image", "path"}.
  Json messages;
  std::vector<std::filesystem::path> attachments{};  // They last until the request is answered.
  std::shared_ptr<const ShownPictures> pictures{};   // Those of `messages`, once they are decoded.
};

// The device had no memory for some work. It stays usable, and less work may fit.
class OutOfMemory : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The ids of unanswered requests.
struct EngineProgress {
  std::vector<Json> advanced;  // Those that the last step worked on.
  std::vector<Json> waiting;   // Those that wait their turn.
};

// A loaded model, as the protocol loop sees it. One thread makes every call.
class Engine {
 public:
  virtual ~Engine() = default;

  // How many unanswered requests it wants. It queues any beyond that.
  virtual int capacity() const = 0;

  // fp32, fp16 or bf16.
  virtual std::string dtype() const = 0;

  // Queues the request. Throws an Error, and keeps nothing, if the request can never succeed.
  virtual void add(const Request& request) = 0;

  // Whether any request is unanswered.
  virtual bool busy() const = 0;

  // Does a short stretch of work and returns the replies that it completed, as the protocol spells them.
  // An exception means that the engine is beyond use.
  virtual std::vector<Json> step() = 0;

  // The worker times out a request that is in neither list for too long.
  virtual EngineProgress progress() const = 0;
};

}  // namespace promptherd
