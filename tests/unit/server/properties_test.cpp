// What must hold for any input, tried on generated ones. The seed is fixed, and a failure is shrunk.
#include <cstdlib>

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/process.hpp"
#include "common/system/units.hpp"
#include "common/wire/worker_protocol.hpp"
#include "server/models/model_name.hpp"

namespace promptherd {
namespace {

template <class Property>
void expect_always(const Property& property) {
  setenv("RC_PARAMS", "seed=1 max_success=200", 0);  // NOLINT(concurrency-mt-unsafe): no other thread runs.
  EXPECT_TRUE(rc::check(property));
}

std::string text_of(const std::vector<std::string>& pieces) {
  std::string text;
  for (const std::string& piece : *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(pieces)))
    text += piece;
  return text;
}

std::string awkward_text() {
  return text_of({"a", " ", "'", "\"", "\\", "$", "`", "\n", "\r", "*", "~", "#", ";", "=", "é", "日", "🐈", "\u2028"});
}

TEST(Properties, AQuotedWordComesOutOfARealShellAsItWentIn) {
  expect_always([] {
    const std::string word = awkward_text();
    RC_ASSERT(
        run_command({.arguments = {"sh", "-c", "printf %s " + shell_quote(word)}}, std::chrono::seconds(30)).output ==
        word);
  });
}

TEST(Properties, ShortenedTextFitsAndStaysUtf8) {
  expect_always([] {
    const std::string text = awkward_text();
    const auto limit = *rc::gen::inRange<std::size_t>(3, 60);
    const std::string cut = shorten(text, limit);
    RC_ASSERT(cut.size() <= limit && is_utf8(cut));
    RC_ASSERT((text.size() <= limit ? cut == text : text.starts_with(cut.substr(0, cut.size() - 3))));
  });
}

TEST(Properties, AReportCrossesTheWireUnchanged) {
  expect_always([](int index) {
    const wire::Report sent{.index = index, .result = {.text = awkward_text()}, .error = awkward_text()};
    const auto call = wire::decode<wire::SyncRequest>(wire::encode(wire::SyncRequest{.reports = {sent}}));
    RC_ASSERT(call.reports.at(0).index == index);
    RC_ASSERT(call.reports.at(0).result.text.dump() == sent.result.text.dump());
    RC_ASSERT(call.reports.at(0).error == sent.error);
  });
}

TEST(Properties, ANumberThatFitsNoFieldIsRefusedButStaysInAResult) {
  expect_always([] {
    const std::string number = fmt::format("1.5e{}", *rc::gen::inRange(18, 308));
    for (const char* place : {R"({"want": N})", R"({"held": [N]})", R"({"usage": {"sequence": N}})"})
      RC_ASSERT_THROWS_AS(wire::decode<wire::SyncRequest>(replace_all(place, "N", number)), Error);
    const auto call =
        wire::decode<wire::SyncRequest>(replace_all(R"({"reports": [{"result": {"meta": {"x": N}}}]})", "N", number));
    RC_ASSERT(call.reports.at(0).result.meta.at("x").get<double>() == std::stod(number));
  });
}

TEST(Properties, EverySpellingOfADurationMeansTheSame) {
  expect_always([] {
    const int seconds = *rc::gen::inRange(1, 300'000);
    const int h = seconds / 3600;
    const int m = seconds / 60 % 60;
    const int s = seconds % 60;
    for (const Json& spelling :
         {Json(seconds), Json(fmt::format("{}h{}m{}s", h, m, s)), Json(fmt::format("{:02}:{:02}:{:02}", h, m, s))}) {
      RC_ASSERT(expect_duration(spelling, "it", {}).count() == seconds * std::int64_t{1000});
    }
  });
}

TEST(Properties, APathThatCountsAsContainedStaysInItsFolder) {
  expect_always([] {
    const std::string path = text_of({"a", "b", "/", "/", ".", ".."}).substr(0, *rc::gen::inRange<std::size_t>(0, 12));
    if (hub::is_contained_path(path))
      RC_ASSERT((fs::path("/root") / path).lexically_normal().native().starts_with("/root/"));
  });
}

}  // namespace
}  // namespace promptherd
