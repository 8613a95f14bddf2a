// All that the command line prints goes through here. Answers go to standard output, and the rest to standard error.
#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "common/base/json.hpp"

namespace promptherd::cli {

// The reader of standard output has gone, as `head` does.
class OutputClosed : public std::exception {};

// Spells out what could steer a terminal, as in \x1b: control characters but newline and tab, and broken UTF-8.
std::string harmless(std::string_view text);

// Harmless, and with each run of white space made one space.
std::string one_line(std::string_view text);

// A key that is equal for messages which differ only in a count, its plural, or the lines after the first.
std::string gist(std::string_view message);

// Puts `prefix` before every line.
std::string indent(std::string_view text, std::string_view prefix);

// Writes the bytes as they are. Throws OutputClosed or an Error.
void write_output(std::string_view bytes);

void print_json(const Json& value);

// `object` for a script, or `text` for a person.
void answer(bool as_json, const Json& object, std::string_view text);

// A harmless line on standard output.
template <class... Args>
void say(fmt::format_string<Args...> message, Args&&... args) {
  write_output(harmless(fmt::format(message, std::forward<Args>(args)...)) + "\n");
}

// A harmless line on standard error, in place of the passing line.
void note_line(std::string_view line);

template <class... Args>
void note(fmt::format_string<Args...> message, Args&&... args) {
  note_line(fmt::format(message, std::forward<Args>(args)...));
}

// The columns of the terminal on standard error, or 0 if there is none that can redraw a line.
int terminal_width();

// Draws a line on that terminal which the next one, or a note, replaces. Empty text removes it. Any thread may call.
void show_passing_line(std::string_view line);

}  // namespace promptherd::cli
