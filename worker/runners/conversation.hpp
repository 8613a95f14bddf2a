// A prompt's messages: its pictures, and the turns that follow one another.
#pragma once

#include <functional>

#include "worker/runners/attempt.hpp"

namespace promptherd::worker {

// What the attempt asks next: the prompt itself, or its next turn after the answers so far. If that is a conversation,
// its parts name every attached picture.
wire::Request request_of_turn(const Attempt& attempt);

// The request's `messages`, or else its text and pictures as the one message of a user.
Json as_conversation(const wire::Request& request);

// A content in which `describe` has made a new part for each picture, from its place among the attachments. Only text
// and pictures are kept.
Json with_picture_parts(const Json& content, const std::function<Json(std::size_t)>& describe);

// Whether another turn follows the one that the attempt is at.
inline bool has_next_turn(const Attempt& attempt) { return attempt.answered.size() < attempt.prompt.turns.size(); }

// The attempt at the turn after the one that gave this answer. It takes over the answer's folder.
Attempt next_turn(Attempt attempt, AttemptOutput answer);

// What is reported of the whole attempt, given the end of its last turn or the failure of any.
AttemptOutput join_turns(const Attempt& attempt, AttemptOutput last);

}  // namespace promptherd::worker
