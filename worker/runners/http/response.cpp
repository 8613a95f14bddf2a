#include "worker/runners/http/response.hpp"

#include <algorithm>
#include <cmath>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/loops.hpp"
#include "common/base/reasoning.hpp"
#include "common/base/text.hpp"
#include "worker/runners/reply_keys.hpp"

namespace promptherd::worker {
namespace {

constexpr std::size_t max_message_bytes = 2000;

// An event for each token takes some hundred times the token's bytes.
constexpr std::size_t max_response_bytes = std::size_t{1} << 30U;

// OpenAI's shape is {"error": {"message", "code"}}. SGLang leaves out the outer object, and FastAPI has {"detail"}.
ServerError error_in(const Json& body, int status) {
  const Json* inner = find_member(body, "error");
  const Json& error = inner != nullptr ? *inner : body;
  const Json* code = find_member(error, "code");
  const Json* message = find_member(error, "message");
  if (message == nullptr) message = find_member(error, "detail");
  const Json& said = message != nullptr ? *message : error;
  // Within a stream, the status was 200 before anything went wrong.
  if (status == 200) status = code != nullptr && code->is_number_integer() && *code >= 400 ? code->get<int>() : 500;
  return {status, shorten(said.is_string() ? said.get<std::string>() : dump_json(said), max_message_bytes)};
}

Json token_of(const Json& token, const Json& logprob) { return {{"token", token}, {"logprob", logprob}}; }

// Known only where each choice is one token, and all are among the likeliest.
Json probabilities_of(const Json& choices, const std::string& text, const Json& logprobs) {
  if (logprobs.empty() || logprobs.front().at("token") != text) return {};
  const Json& top = logprobs.front().at("top");
  Json shares = Json::object();
  double total = 0;
  for (const Json& choice : choices) {
    const auto found = std::ranges::find(top, choice, [](const Json& entry) { return entry.at("token"); });
    if (found == top.end()) return {};
    total += (shares[choice.get<std::string>()] = std::exp(found->at("logprob").get<double>())).get<double>();
  }
  for (Json& share : shares) share = share.get<double>() / total;
  return shares;
}

}  // namespace

bool Response::add(const Arrival& arrival) try {
  status_ = arrival.status;
  unread_ += arrival.body;
  bytes_ += arrival.body.size();
  if (bytes_ > max_response_bytes) refuse("it is larger than 1 GiB");
  if (!arrival.is_stream || status_ != 200) {
    if (arrival.end != Arrival::End::whole) return false;
    const Json body = try_parse_json(unread_);
    if (status_ != 200) error_ = error_in(body.is_discarded() ? Json(trim(unread_)) : body, status_);
    if (status_ == 200) add_event(expect_object(body, "it"));
    return status_ == 200;
  }
  if (arrival.end == Arrival::End::whole) unread_ += '\n';
  bool has_advanced = false;
  std::size_t start = 0;
  for (std::size_t end = 0; (end = unread_.find('\n', start)) != std::string::npos; start = end + 1)
    has_advanced |= add_line(std::string_view(unread_).substr(start, end - start));
  unread_.erase(0, start);
  return has_advanced && !error_;
} catch (const std::exception& error) {
  error_ = {500, fmt::format("its response is not as OpenAI's API has it: {}", shorten(error.what(), 200))};
  unread_.clear();
  return false;
}

// Anything else, such as a comment that keeps the connection alive, is no progress.
bool Response::add_line(std::string_view line) {
  if (!line.starts_with("data:")) return false;
  line = trim(line.substr(5));
  if (!line.empty() && line != "[DONE]") add_event(parse_json(line, "an event"));
  return true;
}

void Response::add_event(const Json& event) {
  if (find_member(event, "error") != nullptr || text_or_empty(event, "object") == "error")
    error_ = error_in(event, 200);
  if (const Json* usage = find_member(event, "usage")) usage_ = *usage;
  if (const Json* data = find_member(event, "data")) embedding_ = data->at(0).at("embedding");
  if (const Json* choices = find_member(event, "choices"); choices != nullptr && !choices->empty())
    add_choice(choices->at(0));
}

void Response::add_choice(const Json& choice) {
  if (find_member(choice, "finish_reason") != nullptr) finish_reason_ = choice.at("finish_reason");
  if (const Json* logprobs = find_member(choice, "logprobs")) add_logprobs(*logprobs);
  text_ += note_piece(text_or_empty(choice, "text"));
  const Json* message = find_member(choice, "delta");
  if (message == nullptr) message = find_member(choice, "message");
  if (message == nullptr) return;
  text_ += note_piece(text_or_empty(*message, "content"));
  // Some releases of vLLM send it under both names.
  reasoning_ += note_piece(
      text_or_empty(*message, find_member(*message, "reasoning") != nullptr ? "reasoning" : "reasoning_content"));
  if (const Json* calls = find_member(*message, "tool_calls")) add_tool_calls(*calls);
}

std::string Response::note_piece(std::string piece) {
  if (stops_loops_ && !piece.empty()) {
    piece_starts_.push_back(stream_.size());
    stream_ += piece;
  }
  return piece;
}

// A busy server joins tokens into pieces as it likes, so it is the bytes that repeat.
bool Response::must_stop() {
  const std::size_t pieces = piece_starts_.size();
  if (error_ || !finish_reason_.empty() || pieces <= loop_tokens || pieces < checked_pieces_ + 16) return false;
  checked_pieces_ = pieces;
  const bool loops = ends_in_loop(std::span<const char>(stream_), stream_.size() - piece_starts_[pieces - loop_tokens]);
  if (!loops && pieces < longest_answer) return false;
  finish_reason_ = loops ? "loop" : "length";
  usage_["completion_tokens"] = pieces;
  return true;
}

// A chat's are a list of objects, and a completion's are lists side by side.
void Response::add_logprobs(const Json& logprobs) {
  const auto add = [&](Json entry, std::vector<Json> top) {
    std::ranges::stable_sort(top, std::greater(), [](const Json& other) { return other.at("logprob").get<double>(); });
    entry["top"] = std::move(top);
    logprobs_.push_back(std::move(entry));
  };
  for (const Json& entry : logprobs.value("content", Json())) {
    std::vector<Json> top;
    for (const Json& other : entry.value("top_logprobs", Json()))
      top.push_back(token_of(other.at("token"), other.at("logprob")));
    add(token_of(entry.at("token"), entry.at("logprob")), std::move(top));
  }
  const Json* tokens = find_member(logprobs, "tokens");
  const Json* tops = find_member(logprobs, "top_logprobs");
  for (std::size_t i = 0; tokens != nullptr && i < tokens->size(); ++i) {
    std::vector<Json> top;
    if (tops != nullptr && i < tops->size()) {
      for (const auto& other : tops->at(i).items()) top.push_back(token_of(other.key(), other.value()));
    }
    add(token_of(tokens->at(i), logprobs.at("token_logprobs").at(i)), std::move(top));
  }
}

// In a stream they come in pieces, which `index` joins.
void Response::add_tool_calls(const Json& calls) {
  for (const Json& piece : calls) {
    const std::size_t index = std::min(piece.value("index", tool_calls_.size()), tool_calls_.size());
    if (index == tool_calls_.size())
      tool_calls_.push_back({{"id", ""}, {"type", "function"}, {"function", {{"name", ""}, {"arguments", ""}}}});
    Json& call = tool_calls_[index];
    if (const std::string id = text_or_empty(piece, "id"); !id.empty()) call["id"] = id;
    for (const char* key : {"name", "arguments"})
      call["function"][key].get_ref<std::string&>() += note_piece(text_or_empty(piece.value("function", Json()), key));
  }
}

std::optional<ServerError> Response::error() const {
  if (error_) return error_;
  if (finish_reason_ == "abort" || finish_reason_ == "error") return ServerError{500, "it gave the request up"};
  if (finish_reason_.empty() && embedding_.is_null()) return ServerError{0, "its response broke off"};
  return std::nullopt;
}

wire::Result Response::result(const wire::Request& request, std::string_view engine) && {
  wire::Result result{.meta = Json::object()};
  for (const char* key : {"prompt_tokens", "completion_tokens"}) {
    if (const Json* count = find_member(usage_, key)) result.meta[key] = *count;
  }
  if (request.task == Task::embed) {
    result.meta.erase("completion_tokens");
    result.extras = read_extras({{"embedding", std::move(embedding_)}});
    return result;
  }
  result.meta["finish_reason"] = finish_reason_;
  // llama.cpp repeats the message that it continues.
  if (engine == "llama.cpp" && request.params.value("continue_final_message", Json()) == true &&
      !request.messages.is_null()) {
    if (const std::string begun = text_or_empty(request.messages.back(), "content"); text_.starts_with(begun))
      text_.erase(0, begun.size());
  }
  if (reasoning_.empty() && request.params.value("raw", Json()) != true) reasoning_ = take_reasoning(text_);
  if (!reasoning_.empty()) result.extras["reasoning"] = reasoning_;
  if (!tool_calls_.empty()) result.extras["tool_calls"] = std::move(tool_calls_);

  if (const Json* choices = find_member(request.params, "choices")) {
    if (finish_reason_ == "stop" && !is_listed(Json(text_), *choices))
      refuse_field("choices",
                   "the server has ignored 'choices', since its answer is none of them. Use another engine.");
    if (Json shares = probabilities_of(*choices, text_, logprobs_); !shares.is_null())
      result.extras["choices"] = std::move(shares);
  }
  if (const Json* count = find_member(request.params, "logprobs")) {
    if (logprobs_.empty() && !text_.empty())
      refuse_field("logprobs", "the server has ignored 'logprobs'. Leave that out, or use another engine.");
    for (Json& entry : logprobs_) {
      auto& top = entry["top"].get_ref<Json::array_t&>();
      top.resize(std::min(top.size(), count->get<std::size_t>()));
    }
    result.extras["logprobs"] = std::move(logprobs_);
  }
  result.text = std::move(text_);
  return result;
}

}  // namespace promptherd::worker
