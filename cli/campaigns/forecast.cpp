#include "cli/campaigns/forecast.hpp"

#include "cli/show/output.hpp"
#include "cli/show/table.hpp"
#include "cli/show/usage.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {

std::string describe_forecast(const Json& forecast) {
  std::vector<Row> rows = {{"FIGURE", "ESTIMATE", "95 % INTERVAL"}};
  const auto add = [&](const char* key, const std::string& title, std::string (*format)(double)) {
    const Json* figure = find_member(forecast, key);
    rows.push_back(figure == nullptr ? Row{title, "-", "the pilot measured no GPU"}
                                     : Row{title, format(figure->at("estimate")),
                                           format(figure->at("low")) + " to " + format(figure->at("high"))});
  };
  const auto time = [](double seconds) { return format_duration(Duration(std::llround(1000 * seconds))); };
  const auto share = [](double part) { return fmt::format("{:.0f} %", 100 * part); };
  add("gpu_hours", "Allocated GPU hours",
      [](double hours) { return fmt::format("{:.{}f}", hours, hours < 0.1 ? 4 : 2); });
  add("computing_seconds", "Computing time", time);
  add("seconds", fmt::format("Time with {}, without queueing", count_of(forecast.at("workers"), "worker")), time);
  add("joules", "Energy", format_energy);
  add("bytes", "Disk", [](double bytes) { return format_bytes(std::llround(bytes)); });
  add("cut", "Cut answers", share);
  add("failed", "Failed prompts", share);
  std::string text =
      fmt::format("Forecast for all {}, from a sample of {}:\n{}", count_of(forecast.at("prompts"), "prompt"),
                  dump_json(forecast.at("sample")), indent(format_table(rows), "  "));
  if (const Json* limit = find_member(forecast, "token_limit")) {
    text += fmt::format(
        "\n  The intervals are wide because a few answers may run on to {}. A lower max_tokens narrows them.",
        count_of(*limit, "token"));
  }
  return text;
}

}  // namespace promptherd::cli
