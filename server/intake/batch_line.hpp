// A line of an OpenAI batch file, as prompts.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/intake/prompt_object.hpp"

namespace promptherd {

inline constexpr std::string_view chat_endpoint = "/v1/chat/completions";
inline constexpr std::string_view completions_endpoint = "/v1/completions";
inline constexpr std::string_view responses_endpoint = "/v1/responses";
inline constexpr std::string_view embeddings_endpoint = "/v1/embeddings";
inline constexpr std::string_view images_endpoint = "/v1/images/generations";

const std::vector<std::string>& batch_endpoints();
Task task_of_endpoint(std::string_view url);

// Whether it is meant to be one.
bool is_batch_line(const Json& value);

// Refuses a line that is not {custom_id, method, url, body}, whatever its body asks for.
void check_batch_line(const Json& line);

// Refuses as check_batch_line does. What its body asks for and cannot have becomes the prompt's refusal. The body's
// `model` is not looked at. Where it asks for several answers, each is a prompt with the id CUSTOM_ID#N, and with
// `source_id` and `answers` in its meta.
std::vector<NewPrompt> read_batch_line(const Json& line, const Declaration& engine, Reading& reading);

}  // namespace promptherd
