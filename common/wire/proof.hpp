// How a client of ours learns, on each plain connection and before it sends its token, that the server has that token.
// A port is anyone's once its server has ended.
//
//   GET /api/v1/proofs?key_id=ID&challenge=TEXT  ->  {"proof": HMAC}
//
// The key is the token's SHA-256, since that is all that the server keeps of a job's token.
#pragma once

#include "common/system/hash.hpp"

namespace promptherd::wire {

inline constexpr std::string_view proof_path = "/api/v1/proofs";

// Tells the server which key is meant. The rest of the key stays secret.
inline std::string key_id_of(std::string_view key) { return std::string(key.substr(0, 16)); }

inline std::string proof_for(std::string_view key, std::string_view challenge) { return hmac(key, challenge); }

}  // namespace promptherd::wire
