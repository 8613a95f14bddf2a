#include "cli/show/usage.hpp"

#include <array>
#include <cmath>

#include <fmt/format.h>

#include "cli/link/api.hpp"
#include "cli/show/output.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

using Format = std::string (*)(double);

// Three digits, with the prefix that suits them.
std::string scaled(double value, std::string_view unit) {
  constexpr std::array prefixes = {"", "k", "M", "G", "T"};
  std::size_t step = 0;
  for (; value >= 999.5 && step + 1 < prefixes.size(); ++step) value /= 1000;
  return fmt::format("{:.3g} {}{}", value, prefixes.at(step), unit);
}

std::string joules(double value) { return scaled(value, "J"); }
std::string watts(double value) { return fmt::format("{:.0f} W", value); }
std::string bytes(double value) { return format_bytes(std::llround(value)); }
std::string traffic(double value) { return bytes(value) + "/s"; }
std::string percent(double value) { return fmt::format("{:.0f} %", value); }
std::string megahertz(double value) { return fmt::format("{:.0f} MHz", value); }
std::string celsius(double value) { return fmt::format("{:.0f} C", value); }
std::string whole(double value) { return fmt::format("{:.0f}", value); }
std::string seconds(double value) { return format_duration(Duration(std::llround(value * 1000))); }

struct Figure {
  const char* key;
  const char* title;
  Format format;
};

constexpr std::array<Figure, 9> gauges = {{{"power_watts", "Power", watts},
                                           {"memory_used_bytes", "Memory used", bytes},
                                           {"sm_percent", "SM busy", percent},
                                           {"memory_percent", "Memory busy", percent},
                                           {"sm_clock_mhz", "SM clock", megahertz},
                                           {"memory_clock_mhz", "Memory clock", megahertz},
                                           {"temperature_celsius", "Temperature", celsius},
                                           {"pcie_rx_bytes_per_second", "PCIe in", traffic},
                                           {"pcie_tx_bytes_per_second", "PCIe out", traffic}}};

// Null if it is absent.
const Json& part_of(const Json& object, std::string_view key) {
  static const Json nothing;
  const Json* part = find_member(object, key);
  return part == nullptr ? nothing : *part;
}

std::string figure_in(const Json& object, std::string_view key, Format format, const char* unknown = "") {
  const Json& value = part_of(object, key);
  return value.is_number() ? format(value.get<double>()) : unknown;
}

// Those that are known, each before its title.
std::string list_of(const Json& object, std::initializer_list<Figure> figures) {
  std::vector<std::string> parts;
  for (const Figure& figure : figures) {
    const std::string text = figure_in(object, figure.key, figure.format);
    if (!text.empty()) parts.emplace_back(trim(text + " " + figure.title));
  }
  return join(parts, ", ");
}

std::string source_in_words(const std::string& source) {
  if (source.empty()) return "";
  if (source == "counter") return "; from the GPU's counter";
  return source == "power" ? "; integrated from its power" : "; partly integrated from its power";
}

}  // namespace

std::string format_energy(double joules) {
  return scaled(joules, "J") + (joules < 3600 ? "" : fmt::format(" ({})", scaled(joules / 3600, "Wh")));
}

std::vector<Row> campaign_usage_rows(const Json& campaign) {
  const Json& energy = part_of(campaign, "energy");
  const Json hours = campaign.value("gpu_hours", Json::object());
  const Format in_time = [](double value) { return seconds(3600 * value); };
  return {{"Energy", list_of(energy, {{"joules", "", format_energy},
                                      {"joules_per_image", "per image", joules},
                                      {"joules_per_thousand_tokens", "per 1,000 tokens", joules}})},
          {"GPU time", hours.value("allocated", 0.0) == 0 ? ""
                                                          : list_of(hours, {{"allocated", "allocated", in_time},
                                                                            {"computing", "computing", in_time}})},
          {"Budget",
           figure_in(campaign, "max_gpu_hours", [](double most) { return fmt::format("{:g} GPU hours", most); })}};
}

std::vector<Row> job_usage_rows(const Json& job) {
  const Json& energy = part_of(job, "energy");
  return {
      {"Time", list_of(part_of(job, "time"), {{"queued_seconds", "queued", seconds},
                                              {"loading_seconds", "loading", seconds},
                                              {"computing_seconds", "computing", seconds},
                                              {"idle_seconds", "idle", seconds}})},
      {"Energy", list_of(energy, {{"joules", "", format_energy}, {"idle_joules", "of it idle or loading", joules}}) +
                     source_in_words(text_of(energy, "source"))},
      {"GPU time", figure_in(energy, "gpu_seconds", seconds)},
      {"Engine", list_of(part_of(job, "engine"),
                         {{"cpu_seconds", "of CPU time", seconds}, {"peak_memory_bytes", "of memory at most", bytes}})},
      {"No GPU metrics", text_of(job, "metrics_notice")}};
}

std::string brief_energy(const Json& job) { return figure_in(part_of(job, "energy"), "joules", joules); }

std::string describe_gpu(const Json& gpu) {
  std::vector<Row> table = {{"GAUGE", "MIN", "MEAN", "MAX", "LAST"}};
  for (const Figure& gauge : gauges) {
    Row& row = table.emplace_back(Row{gauge.title});
    for (const char* key : {"min", "mean", "max", "last"}) {
      row.push_back(figure_in(part_of(part_of(gpu, "gauges"), gauge.key), key, gauge.format, "-"));
    }
  }
  const Json& counters = part_of(gpu, "counters");
  std::vector<Row> notes = {{"Energy", figure_in(gpu, "energy_joules", format_energy)},
                            {"Errors", list_of(counters, {{"ecc_corrected_errors", "corrected ECC", whole},
                                                          {"ecc_uncorrected_errors", "uncorrected ECC", whole},
                                                          {"pcie_replays", "PCIe replays", whole},
                                                          {"xid_errors", "Xid", whole}})},
                            {"Xids", text_of(gpu, "xids")},
                            {"Slowed", list_of(counters, {{"power_slowdown_seconds", "by power", seconds},
                                                          {"thermal_slowdown_seconds", "by heat", seconds},
                                                          {"sync_boost_slowdown_seconds", "by sync boost", seconds}})},
                            {"Fault", text_of(gpu, "fault")}};
  std::erase_if(notes, [](const Row& row) { return row[1].empty(); });
  return fmt::format("{} on {} ({}, driver {})\n{}", one_line(text_of(gpu, "uuid")), one_line(text_of(gpu, "host")),
                     one_line(text_of(gpu, "name")), one_line(text_of(gpu, "driver")),
                     indent(format_table(table) + (notes.empty() ? "" : "\n\n" + format_table(notes)), "  "));
}

std::string describe_live_gpus(const Json& jobs) {
  std::vector<Row> rows = {{"JOB", "HOST", "GPU", "POWER", "SM BUSY", "MEMORY", "TEMPERATURE"}};
  for (const Json& job : jobs) {
    for (const Json& gpu : part_of(job, "gpus")) {
      const auto last = [&](const char* key, Format format) {
        return figure_in(part_of(part_of(gpu, "gauges"), key), "last", format, "-");
      };
      rows.push_back({text_of(job, "id"), text_of(gpu, "host"), text_of(gpu, "name"), last("power_watts", watts),
                      last("sm_percent", percent), last("memory_used_bytes", bytes),
                      last("temperature_celsius", celsius)});
    }
  }
  return rows.size() > 1 ? format_table(rows) : "";
}

}  // namespace promptherd::cli
