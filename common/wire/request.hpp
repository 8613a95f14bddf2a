// A result is a function of a request and an engine version. Both are values with a digest.
#pragma once

#include <array>
#include <map>

#include "common/base/params.hpp"

namespace promptherd::wire {

// A file of a result, or one that is attached to a prompt.
struct ResultFile {
  std::string name;
  std::int64_t size = 0;
  std::string sha256;
};

// A prompt as it is stored and leased, with only what it adds to its campaign.
struct Prompt {
  std::int64_t index = 0;
  std::string text;
  std::uint32_t seed = 0;
  Json params;         // Its own, or null.
  bool alone = false;  // It was in flight when an engine died, and must have the engine to itself.
  Json messages;       // Null unless it is a conversation.

  // In `messages`, a content may be a list of parts: {"type": "text", "text": ...} and {"type": "image", "attachment":
  // N}, with a place in this list. Any that no part names go before the text of the first user's message that is asked.
  std::vector<ResultFile> attachments{};

  // The user's messages after `text` or `messages`. Each is asked once the one before it has been answered.
  std::vector<std::string> turns{};

  Json meta{};  // The row's other columns. Only a user's own engine may ask for them.
};

// All that one prompt asks of an engine.
struct Request {
  std::string digest() const;

  std::optional<Task> task;  // Empty if the engine declares none.
  std::string text;          // Of a conversation, the user's last message.
  Json messages;
  std::uint32_t seed = 0;
  Json params;  // The effective ones.
  std::vector<ResultFile> attachments{};
  std::vector<std::string> turns{};
};

// `params` are the campaign's effective ones.
Request request_of(std::optional<Task> task, const Json& params, const Prompt& prompt);

inline constexpr std::array extra_keys = {"json",       "choices",   "logprobs", "reasoning",
                                          "tool_calls", "embedding", "messages"};

struct Result {
  Json text;  // Text or null.
  std::vector<ResultFile> files;
  Json meta;
  Json extras{};  // Null, or those of `extra_keys` that apply. For "embedding", see embedding.hpp.
  int flags = 0;  // See flags.hpp.
};

struct VersionFile {
  std::string path;
  std::int64_t size = 0;
  std::string sha256;
};

// What decides an engine's answers. The release of promptherd is no part of it, and neither is where its files lie.
struct EngineVersion {
  static EngineVersion from(const Json& stored);
  Json to_json() const;
  std::string digest() const;

  std::string engine;                        // "builtin", "command", "script", or its name.
  std::string revision;                      // The commit of a model from the Hub.
  Json arguments;                            // The command, or the parameters that loading depends on.
  std::map<std::string, VersionFile> files;  // Each other file that it reads, by name.
};

// What a result's `made_by` shows of an engine version's digest.
inline std::string short_digest(const std::string& digest) { return digest.substr(0, 12); }

// Whatever the order of their keys, and with 1 equal to 1.0.
bool is_same_value(const Json& a, const Json& b);

}  // namespace promptherd::wire
