#include "worker/runners/process/moved_paths.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace promptherd::worker {
namespace {

bool is_one_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

// One character of a command as the shell reads it.
struct Letter {
  char value;
  char quote;         // The one that it stands in, or 0.
  bool separates;     // It is between words.
  std::size_t start;  // With its backslash, if it has one.
  std::size_t end;
};

std::vector<Letter> letters_of(std::string_view command) {
  std::vector<Letter> letters;
  char quote = 0;
  for (std::size_t i = 0; i < command.size(); ++i) {
    const char c = command[i];
    if (c == '\\' && quote != '\'' && i + 1 < command.size()) {
      letters.push_back({command[i + 1], quote, false, i, i + 2});
      ++i;
    } else if (c == quote || (quote == 0 && is_one_of(c, "'\""))) {
      quote = quote == 0 ? c : '\0';
    } else {
      letters.push_back({c, quote, quote == 0 && is_one_of(c, " \t\n;&|<>()`"), i, i + 1});
    }
  }
  return letters;
}

bool spells(const std::vector<Letter>& letters, std::size_t at, const std::string& path) {
  const std::size_t end = at + path.size();
  if (end > letters.size()) return false;
  if (at > 0 && !letters[at - 1].separates && !is_one_of(letters[at - 1].value, "=:")) return false;
  if (end < letters.size() && !letters[end].separates && !is_one_of(letters[end].value, "/:")) return false;
  return std::equal(path.begin(), path.end(), &letters[at],
                    [](char c, const Letter& letter) { return letter.value == c && !letter.separates; });
}

std::string quote_of(const Letter& letter) { return letter.quote == 0 ? "" : std::string(1, letter.quote); }

}  // namespace

MovedPaths::MovedPaths(const std::map<std::string, std::string>& moved, const fs::path& start) {
  for (const auto& [from, to] : moved) moves_.push_back({tidy_path(from), tidy_path(start / to)});
  std::ranges::sort(moves_, std::greater(), [](const Move& move) { return move.from.size(); });
}

std::string MovedPaths::path(const std::string& on_server) const {
  for (const Move& move : moves_) {
    if ((on_server + "/").starts_with(move.from + "/")) return move.to + on_server.substr(move.from.size());
  }
  return on_server;
}

std::string MovedPaths::command(std::string_view text) const {
  const std::vector<Letter> letters = letters_of(text);
  std::string result;
  std::size_t copied = 0;
  for (std::size_t at = 0; at < letters.size(); ++at) {
    const auto move = std::ranges::find_if(moves_, [&](const Move& each) { return spells(letters, at, each.from); });
    if (move == moves_.end()) continue;
    const Letter& first = letters[at];
    at += move->from.size() - 1;
    // The quotes around the old path are closed and opened again, so that the new one can bring its own.
    result += text.substr(copied, first.start - copied);
    result += quote_of(first) + shell_quote(move->to) + quote_of(letters[at]);
    copied = letters[at].end;
  }
  return result.append(text.substr(copied));
}

wire::EngineSpec MovedPaths::spec(wire::EngineSpec on_server) const {
  wire::EngineSpec here = std::move(on_server);
  here.folder = path(here.folder);
  here.command = command(here.command);
  for (std::string& each : here.paths) each = path(each);
  for (const char* member : {"/model", "/params/lora", "/params/vae", "/inputs"}) {
    const Json::json_pointer pointer(member);
    if (!here.config.contains(pointer)) continue;
    // A lone value iterates as a list of one.
    for (Json& value : here.config[pointer]) {
      if (value.is_string()) value = path(value.get<std::string>());
    }
  }
  return here;
}

}  // namespace promptherd::worker
