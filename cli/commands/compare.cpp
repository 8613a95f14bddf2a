#include "cli/commands/commands.hpp"
#include "cli/results/claim.hpp"
#include "cli/results/exporter.hpp"
#include "cli/show/output.hpp"
#include "cli/show/table.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

constexpr std::size_t most_lines = 12;

// Lines of at most `width` bytes, broken at blanks where there are any.
std::vector<std::string> wrap(const std::string& text, std::size_t width) {
  std::vector<std::string> lines;
  for (const std::string& paragraph : split(replace_all(harmless(text), "\t", " "), '\n')) {
    for (std::string_view rest = trim(paragraph); !rest.empty() && lines.size() <= most_lines;) {
      std::size_t end = std::min(rest.size(), width);
      if (end < rest.size() && rest.rfind(' ', end) != std::string_view::npos) end = rest.rfind(' ', end);
      while (end < rest.size() && (static_cast<unsigned char>(rest[end]) & 0xC0U) == 0x80U) --end;
      lines.emplace_back(rest.substr(0, end));
      rest = trim(rest.substr(end));
    }
  }
  if (lines.size() > most_lines) lines.back() = "...";
  return lines;
}

std::string answer_in(const Json& result) {
  std::string text = text_of(result, "text");
  if (text.empty()) text = text_of(result, "files");
  if (text.empty()) text = result.contains("embedding") ? "(an embedding)" : "(no text)";
  return result.at("flags").empty() ? text : fmt::format("[{}] {}", text_of(result, "flags"), text);
}

void say_pair(const Json& pair, const Json& comparison) {
  const Json& a = pair.at("a");
  say("\n{}: {}", a.at("id").is_null() ? text_of(a, "index") : one_line(text_of(a, "id")),
      shorten(one_line(text_of(a, "prompt")), 200));
  const auto width = static_cast<std::size_t>(std::max((terminal_width() > 0 ? terminal_width() : 120) / 2 - 3, 20));
  std::array sides = {wrap(answer_in(a), width), wrap(answer_in(pair.at("b")), width)};
  const std::size_t count = std::max(sides[0].size(), sides[1].size());
  for (auto& side : sides) side.resize(count);
  say("  {:{}} | {}", text_of(comparison, "a"), width, text_of(comparison, "b"));
  for (std::size_t line = 0; line < count; ++line) say("  {:{}} | {}", sides[0][line], width, sides[1][line]);
}

void say_summary(const Json& comparison) {
  const std::string a = text_of(comparison, "a");
  const std::string b = text_of(comparison, "b");
  std::vector<Row> rows = {{"SETTING", a, b}};
  const auto shown = [](const Json& value) {
    return value.is_null() ? "-" : shorten(value.is_string() ? value.get<std::string>() : dump_json(value), 50);
  };
  for (const Json& setting : comparison.at("settings"))
    rows.push_back({text_of(setting, "name"), shown(setting.at("a")), shown(setting.at("b"))});
  say("{}\n", rows.size() > 1 ? format_table(rows) : "Their settings are the same.");

  const Json& counts = comparison.at("counts");
  const auto count = [&](const char* key) { return counts.at(key).get<std::int64_t>(); };
  std::string text = fmt::format("Aligned by {}: {} of {} {}.", text_of(comparison, "aligned_by"), count("different"),
                                 count_of(count("same") + count("different"), "answer"),
                                 count("different") == 1 ? "differs" : "differ");
  if (count("unfinished") > 0) text += fmt::format(" Without a result in one or both: {}.", count("unfinished"));
  if (count("only_a") > 0) text += fmt::format(" Only in {}: {}.", a, count("only_a"));
  if (count("only_b") > 0) text += fmt::format(" Only in {}: {}.", b, count("only_b"));
  say("{}", text);
}

void compare_campaigns(const Arguments& arguments) {
  Connection connection(arguments.value("home"));
  const Campaign a = campaign_or_folder(connection, arguments.operand);
  const std::string route = a.route("/comparisons/" + campaign_or_folder(connection, arguments.second_operand).id);
  if (arguments.has("all")) {
    relay_to_output(connection, api_target(route + "/pairs"));
    return;
  }
  const Json comparison =
      get(connection, route, {{"limit", std::to_string(arguments.integer("limit", 0, 1000).value_or(10))}});
  if (arguments.json()) {
    print_json(comparison);
    return;
  }
  say_summary(comparison);
  for (const Json& pair : comparison.at("pairs")) say_pair(pair, comparison);
  if (comparison.at("counts").at("different") > comparison.at("pairs").size())
    note("\n--limit shows more of them, and --all prints every pair as JSON.");
}

}  // namespace

CommandSpec compare_spec() {
  return {
      .name = "compare",
      .operand = "CAMPAIGN CAMPAIGN",
      .summary = "Compare the settings and answers of two campaigns",
      .details =
          "You can also give a folder of results as a CAMPAIGN.\n"
          "Prompts are matched by id if both campaigns have ids, and otherwise by their text.",
      .options = {{"limit", "N", "How many differing answers to show side by side (default: 10)"},
                  {"all", "", "Print every pair as a line of JSON"}},
      .examples = {"c3 c4 --all | jq 'select(.verdict == \"different\")'", "greedy/ sampled/", "c3 c4"},
      .action = compare_campaigns,
  };
}

}  // namespace promptherd::cli
