#include <random>

#include <fmt/format.h>

#include "server/intake/given_prompts.hpp"
#include "server/intake/uploads.hpp"
#include "server/submission/command_words.hpp"
#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

using namespace std::string_literals;

std::vector<NewPrompt> read(const std::string& name, const std::string& bytes, const std::string& format = "") {
  const TemporaryFolder folder;
  write_file(folder / "upload", bytes);
  std::vector<NewPrompt> prompts;
  read_prompt_file({folder / "upload", name, format}, Declaration::of_builtin(Task::generate),
                   [&](const NewPrompt& prompt) { prompts.push_back(prompt); });
  return prompts;
}

std::vector<std::string> texts(const std::vector<NewPrompt>& prompts) {
  std::vector<std::string> all;
  all.reserve(prompts.size());
  for (const NewPrompt& prompt : prompts) all.push_back(prompt.text);
  return all;
}

TEST(PromptFile, TextKeepsEachLineAsItIs) {
  EXPECT_THAT(texts(read("a.txt", "\xEF\xBB\xBF a {b} \r\n\r\n  \n{\"c\": 1}\rsame\nsame")),
              ElementsAre(" a {b} ", "{\"c\": 1}", "same", "same"));
}

TEST(PromptFile, LinesSurviveWhereverTheBufferEnds) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
  const std::vector<std::string> endings = {"\n", "\r\n", "\r"};
  std::vector<std::string> lines;
  std::string bytes;
  while (bytes.size() < 3'000'000) {
    lines.push_back("猫" + std::string(random() % 4000, 'x'));
    bytes += lines.back() + endings[random() % endings.size()];
  }
  EXPECT_TRUE(texts(read("a.txt", bytes)) == lines);
}

TEST(PromptFile, OtherKeysBecomeParametersOrMeta) {
  const auto prompts =
      read("-", R"({"prompt": "a", "id": 7.0, "seed": 3.0, "max_tokens": 5, "top_k": null, "answer": 4})"
                "\n\"b\"\n");
  EXPECT_THAT(texts(prompts), ElementsAre("a", "b"));
  EXPECT_EQ(dump_json(prompts[0].id), "7");
  EXPECT_EQ(prompts[0].seed, 3U);
  EXPECT_EQ(dump_json(prompts[0].params), R"({"max_tokens":5})");
  EXPECT_EQ(dump_json(prompts[0].meta), R"({"answer":4})");
}

TEST(PromptFile, TheFormatCanBeNamed) {
  EXPECT_THAT(texts(read("a.csv", "a,b\n", "text")), ElementsAre("a,b"));
  EXPECT_THAT(texts(read("a.txt", "\"a\"\n", "jsonl")), ElementsAre("a"));
}

TEST(PromptFile, BadFilesAreRefusedWithPlaceAndCause) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"a.txt", "\n \n", "a.txt is empty"},
      {"a.txt", "caf\xC3\xA9\ncaf\xE9\n", "a.txt, line 2: it is not text in utf-8"},
      {"a.txt", "a\0b"s, "zero byte"},
      {"a.gz", "\x1F\x8B\x08\0\0\0"s, "cut short"},
      {"a.xlsx", "PK\x03\x04", "no sound xlsx"},
      {"a.jsonl", "\"a\"\r\n\r\n{\"prompt\": \"b", "a.jsonl, line 3: it is not valid JSON"},
      {"a.jsonl", R"({"query": "a"})", "no key 'prompt', only 'query'"},
      {"a.jsonl", R"({"prompt": null})", "'prompt' is null"},
      {"a.jsonl", R"({"prompt": "a", "top_p": 2})", "no sensible value (0 to 1 is)"},
      {"a.jsonl", R"({"prompt": "a", "params": {"top_p": 2}})", "from 0 to 1"},
      {"a.jsonl", R"({"prompt": "a", "params": {"dtype": "fp16"}})", "whole campaign"},
  };
  for (const auto& [name, bytes, message] : cases)
    EXPECT_THAT(error_of([&] { read(name, bytes); }), HasSubstr(message));
}

TEST(GivenPrompts, WhatTheDiskCannotHoldIsRefusedBeforeAnyPromptIsMade) {
  Json body = {{"prompts", {std::string(1'000'000, 'x')}}, {"repeat", 100}};
  const GivenPrompts given(body, {});
  int made = 0;
  const auto read_with = [&](std::int64_t free_bytes) {
    given.read(Declaration::of_own_engine(), 0, {.free_disk_bytes = free_bytes}, [&](const NewPrompt&) { ++made; });
  };
  EXPECT_THAT(error_of([&] { read_with(150'000'000); }), HasSubstr("about 200 MB of disk space, and the home has 150"));
  EXPECT_EQ(made, 0);
  read_with(250'000'000);
  EXPECT_EQ(made, 100);
}

TEST(GivenPrompts, AFileThatSwellsIsMeasuredBeforeItFillsTheDisk) {
  const TemporaryFolder folder;
  IncomingUpload upload(folder.path(), "a.csv", "");
  upload.write("prompt");
  for (int column = 0; column < 100; ++column) upload.write(fmt::format(",{:0400}", column));
  for (int row = 0; row < 5000; ++row) upload.write("\na");  // Each row gets all the columns' names in its meta.
  Json body = {{"upload", upload.commit().at("id")}};
  const GivenPrompts given(body, folder.path());
  int made = 0;
  const auto count = [&](const NewPrompt&) { ++made; };
  EXPECT_THAT(error_of([&] { given.read(Declaration::of_own_engine(), 0, {.free_disk_bytes = 300'000'000}, count); }),
              HasSubstr("of disk space"));
  EXPECT_LT(made, 2000);
}

TEST(CommandWords, OnlyWordsThatNameAFileInTheFolderBecomeAbsolute) {
  const TemporaryFolder folder;
  for (const char* name : {"run.py", "a b.cfg", "python3", "log"}) write_file(folder / name, "");
  const std::string here = folder.path().string() + "/";
  EXPECT_EQ(
      with_absolute_files(R"(python3 run.py --config="a b.cfg" missing.py $HOME/log >log && ./run.py /etc/passwd)",
                          folder.path()),
      fmt::format("python3 {0}run.py '--config=''{0}a b.cfg' missing.py $HOME/log >log && {0}run.py /etc/passwd",
                  here));
}

}  // namespace
}  // namespace promptherd
