#include "cli/campaigns/prompt_file.hpp"
#include "cli/results/exporter.hpp"
#include "cli/results/fingerprint.hpp"
#include "cli/results/out_folder.hpp"
#include "tests/unit/support.hpp"

namespace promptherd::cli {
namespace {

std::vector<std::string> differences_of(std::string_view then, std::string_view now) {
  return differences(fingerprint_of(Json::parse(then), "hash"), fingerprint_of(Json::parse(now), "hash"));
}

TEST(Fingerprint, ignores_where_and_how_a_campaign_runs) {
  EXPECT_THAT(differences_of(R"({"model": "a/b", "params": {"x": 1, "y": {"p": 1, "q": 2}}, "pool": ["gpu"]})",
                             R"({"model": "a/b", "params": {"y": {"q": 2, "p": 1}, "x": 1.0}, "seed": 0,
                                 "chunk_size": 4, "name": "other"})"),
              IsEmpty());
}

TEST(Fingerprint, names_each_thing_that_differs) {
  EXPECT_THAT(differences_of(R"({"model": "a/b", "params": {"x": 1}})", R"({"command": "go", "seed": 7})"),
              ElementsAre(R"(the model ("a/b" then, none now))", R"(the command (none then, "go" now))",
                          "the seed (0 then, 7 now)", "the parameter x (1 then, none now)"));
  const Json submission = {{"command", "go"}};
  EXPECT_THAT(differences(fingerprint_of(submission, "one"), fingerprint_of(submission, "two")),
              ElementsAre("the prompts"));
}

TEST(Fingerprint, knows_a_model_folder_by_where_it_is) {
  const TemporaryFolder root;
  make_folders(root / "a/model");
  make_folders(root / "b/model");
  const auto from = [&](const char* cwd, const char* model) {
    return fingerprint_of({{"cwd", (root / cwd).string()}, {"model", model}}, "hash");
  };
  EXPECT_THAT(differences(from("a", "model"), from("b", "../a/model/")), IsEmpty());
  EXPECT_THAT(differences(from("a", "model"), from("b", "model")), ElementsAre(HasSubstr("the model")));
}

TEST(OutFolder, takes_back_the_folders_that_it_made_and_no_others) {
  const TemporaryFolder root;
  make_folders(root / "theirs");
  {
    const OutFolder folder(root / "theirs/a/b/");
    EXPECT_TRUE(fs::is_directory(root / "theirs/a/b"));
  }
  EXPECT_TRUE(fs::is_empty(root / "theirs"));
}

TEST(OutFolder, keeps_its_marker) {
  const TemporaryFolder root;
  OutFolder(root / "out").write_marker({.idempotency_key = "key", .fingerprint = {{"seed", 1}}});
  const Marker marker = OutFolder(root / "out").read_marker().value_or(Marker{});
  EXPECT_EQ(marker.idempotency_key, "key");
  EXPECT_EQ(dump_json(marker.fingerprint), R"({"seed":1})");
}

TEST(OutFolder, refuses_what_is_not_ours) {
  const TemporaryFolder root;
  const auto refusal = [&](const fs::path& path) { return error_of([&] { OutFolder(path).read_marker(); }); };
  write_file(root / "results.jsonl", "{}\n");
  EXPECT_THAT(refusal(root.path()), HasSubstr("did not put there"));
  EXPECT_THAT(refusal(root / "results.jsonl"), HasSubstr("is a file"));
  EXPECT_THAT(refusal(root / "results.jsonl/below"), HasSubstr("Pass another --out"));
  for (const char* damaged : {"", "[]", "{}", R"({"idempotency_key": 3})"}) {
    write_file(root / ".promptherd.json", damaged);
    EXPECT_THAT(refusal(root.path()), HasSubstr("damaged")) << damaged;
  }
}

TEST(Exporter, a_file_name_stays_in_the_folder_and_clear_of_ours) {
  EXPECT_TRUE(is_safe_file_name("00000007_a cat..png"));
  for (const char* name : {"", "..", "../x", "/x", "a/b", "results.jsonl", ".promptherd.json"}) {
    EXPECT_FALSE(is_safe_file_name(name)) << name;
  }
}

TEST(PromptFile, refuses_what_cannot_hold_prompts) {
  const TemporaryFolder root;
  const auto refusal = [](const fs::path& path) {
    return error_of([&] { PromptFile({path.string()}, "").content_hash(); });
  };
  write_file(root / "empty.txt", "");
  EXPECT_THAT(refusal(root / "missing.txt"), HasSubstr("there is no prompt file"));
  EXPECT_THAT(refusal(make_folders(root / "bare")), HasSubstr("is a folder with no pictures"));
  EXPECT_THAT(refusal(root / "empty.txt"), HasSubstr("is empty"));
}

}  // namespace
}  // namespace promptherd::cli
