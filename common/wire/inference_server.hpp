// What the command of an engine with a name may count on. The server writes that command, and the worker runs it.
//
//   $folder    A new folder that only this user can enter. It holds the engine's program, if that is one of ours.
//   $threads   The engine's share of the job's cores, or empty.
//   {port}     Where an inference server is to listen on loopback, unless it takes a socket.
#pragma once

#include <string>
#include <string_view>

#include <fmt/format.h>

namespace promptherd::wire {

// The name of the engine that --server gives.
inline constexpr std::string_view any_server = "server";

inline constexpr const char* server_key_variable = "PROMPTHERD_SERVER_KEY";

// The command finds $folder open there. A socket's path has at most 107 bytes, and the folder's own may be longer.
inline constexpr int folder_descriptor = 7;

inline std::string server_socket_in(int descriptor) { return fmt::format("/proc/self/fd/{}/server.sock", descriptor); }

// Both have routes that ask for no key, so a port would let other users in.
inline bool listens_on_socket(std::string_view engine) { return engine == "vllm" || engine == "llama.cpp"; }

inline bool is_inference_server(std::string_view engine) {
  return listens_on_socket(engine) || engine == "sglang" || engine == any_server;
}

// As vLLM and SGLang call one of ours, or none.
inline std::string_view torch_dtype(std::string_view dtype) {
  if (dtype == "fp32") return "float32";
  if (dtype == "fp16") return "float16";
  return dtype == "bf16" ? "bfloat16" : "auto";
}

}  // namespace promptherd::wire
