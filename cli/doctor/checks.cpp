#include "cli/doctor/checks.hpp"

#include <algorithm>
#include <array>

#include "cli/show/output.hpp"
#include "common/base/json_text.hpp"

namespace promptherd::cli {
namespace {

std::string_view word_for(Check::Status status) {
  constexpr std::array<std::string_view, 4> words = {"ok", "warning", "failed", "skipped"};
  return words.at(static_cast<std::size_t>(status));
}

void print(const Check& check) {
  const std::string head = fmt::format("{:9}{:12}", word_for(check.status), check.name);
  const std::string body = check.detail + (check.mend.empty() ? "" : "\nFix: " + check.mend);
  show_passing_line("");
  say("{}{}", head, indent(body, std::string(head.size(), ' ')).substr(head.size()));
}

}  // namespace

Checklist::Checklist(bool prints, const std::string& last)
    : prints_(prints), names_{"home", "submission", "start", "route", "container", "host",
                              "user", "system",     "space", "gpus",  "model",     last} {}

void Checklist::settle(const Check& check) {
  if (std::ranges::find(checks_, check.name, &Check::name) != checks_.end()) return;
  skip_to(check.name);
  checks_.push_back(check);
  if (prints_) print(check);
}

std::string Checklist::next() const { return checks_.size() < names_.size() ? names_.at(checks_.size()) : ""; }

void Checklist::close() { skip_to(""); }

void Checklist::skip_to(const std::string& name) {
  while (!next().empty() && next() != name) checks_.push_back({next(), Check::Status::skipped, "not reached"});
}

std::vector<std::string> Checklist::names_with(Check::Status status) const {
  std::vector<std::string> names;
  for (const Check& check : checks_) {
    if (check.status == status) names.push_back(check.name);
  }
  return names;
}

Json Checklist::json() const {
  Json list = Json::array();
  for (const Check& check : checks_) {
    list.push_back({{"name", check.name},
                    {"status", word_for(check.status)},
                    {"detail", check.detail},
                    {"mend", text_or_json_null(check.mend)}});
  }
  return list;
}

}  // namespace promptherd::cli
