#include <algorithm>
#include <cmath>
#include <random>

#include <fcntl.h>

#include "tests/unit/support.hpp"
#include "worker/engine/runtime/protocol.hpp"
#include "worker/engine/text/text_engine.hpp"

namespace promptherd {
namespace {

struct Machine {
  std::int64_t cache_tokens = 100'000;
  std::int64_t step_tokens = 100'000;  // A larger step runs out of memory.
  std::size_t most_rows = 0;
  int times_out_of_memory = 0;
  std::int64_t tokens_computed = 0;
  std::int64_t tokens_copied = 0;
  std::int64_t room_to_grow = 1024;
  std::int64_t kept_tokens = 100'000;
  std::int64_t outputs = 0;
  bool overlaps = false;
  std::vector<std::string> progress_lines{};
};

double fake_logprob(const std::string& before, TokenId token) {
  return -0.1 * static_cast<double>(std::hash<std::string>()(before + std::to_string(token)) % 20);
}

// Caches tokens where a network caches keys, and predicts from all of them, so a mixed-up row changes the output.
class FakePredictor : public Predictor {
 public:
  explicit FakePredictor(Machine& machine) : machine_(machine), cache_(machine.cache_tokens, '?') {}

  std::int64_t cache_tokens() const override { return machine_.cache_tokens; }

  Prediction predict(std::span<const Row> rows) override {
    std::int64_t count = 0;
    for (const Row& row : rows) count += row.count;
    if (count > machine_.step_tokens) {
      ++machine_.times_out_of_memory;
      throw OutOfMemory("out of memory");
    }
    machine_.most_rows = std::max(machine_.most_rows, rows.size());
    machine_.tokens_computed += count;
    std::vector<Outcome> outcomes;
    for (const Row& row : rows) outcomes.push_back(compute(row));
    return [outcomes] { return outcomes; };
  }

  void copy_cached(std::int64_t from, std::int64_t to, std::int64_t tokens) override {
    cache_.replace(to, tokens, cache_.substr(from, tokens));
    machine_.tokens_copied += tokens;
  }

 private:
  Outcome compute(const Row& row) {
    for (std::int64_t i = row.cached; i < row.end(); ++i) cache_.at(row.start + i) = "abc"[row.tokens[i]];
    machine_.outputs += row.outputs;
    const std::size_t hash = std::hash<std::string>()(cache_.substr(row.start, row.end()) + std::to_string(row.draw));
    Outcome outcome{.token = static_cast<TokenId>(hash % 3)};
    std::int64_t seen = row.end() - row.outputs;
    for (const std::span<const TokenId> asked : row.asked) {
      const std::string before = cache_.substr(row.start, ++seen);
      Scores& scores = outcome.scores.emplace_back();
      for (const TokenId token : asked) scores.asked.push_back({token, fake_logprob(before, token)});
    }
    return outcome;
  }

  Machine& machine_;
  std::string cache_;
};

// Prompts of different ids below 27 differ within their first three tokens.
Json request(int id, std::size_t prompt_tokens, int max_tokens, const std::string& prefix = "") {
  std::string prompt = {"abc"[id % 3], "abc"[id / 3 % 3], "abc"[id / 9 % 3]};
  prompt.resize(prompt_tokens, 'b');
  return {{"id", id}, {"seed", id}, {"prompt", prefix + prompt}, {"params", {{"max_tokens", max_tokens}}}};
}

std::vector<Json> mixed_requests() {
  std::vector<Json> requests;
  requests.reserve(20);
  for (int id = 0; id < 20; ++id) requests.push_back(request(id, 1 + id * 37 % 50, 1 + id * 53 % 200));
  return requests;
}

TextCheckpoint three_letter_model() {
  const TemporaryFolder folder;
  write_file(folder / "config.json",
             R"({"model_type": "gpt2", "vocab_size": 3, "n_layer": 1, "n_embd": 1, "n_head": 1})");
  write_file(folder / "tokenizer.json", R"({"model": {"vocab": {"a": 0, "b": 1, "c": 2}, "merges": []}})");
  return read_text_checkpoint(folder.path());
}

// The replies by id. Adds the key -1 if the engine broke.
std::map<int, Json> answer(const std::vector<Json>& requests, Machine& machine, int capacity) {
  const TemporaryFolder folder;
  std::string lines;
  for (const Json& line : requests) lines += dump_json(line) + "\n";
  write_file(folder / "requests", lines);
  const File file(folder / "requests", O_RDONLY);
  LineReader input(file.descriptor());
  TextEngine engine(three_letter_model(), std::make_unique<FakePredictor>(machine),
                    {.capacity = capacity,
                     .step_tokens = 32,
                     .room_to_grow = machine.room_to_grow,
                     .kept_tokens = machine.kept_tokens,
                     .overlaps = machine.overlaps});
  std::map<int, Json> replies;
  try {
    const auto receive = [&](const Json& line) {
      if (line.contains("progress")) machine.progress_lines.push_back(dump_json(line));
      if (!line.contains("id")) return;
      EXPECT_TRUE(replies.emplace(line.at("id").get<int>(), line).second);
    };
    serve(engine, input, receive, Duration::zero());
  } catch (const OutOfMemory& error) {
    replies[-1] = error.what();
  }
  EXPECT_GE(replies.size(), requests.size());
  return replies;
}

class Batching : public ::testing::Test {
 protected:
  Machine roomy;
  std::map<int, Json> alone = answer(mixed_requests(), roomy, 1);
};

TEST_F(Batching, a_batch_gives_what_each_prompt_gives_alone_and_repeats_no_work) {
  Machine machine;
  EXPECT_EQ(answer(mixed_requests(), machine, 6), alone);
  EXPECT_EQ(machine.most_rows, 6);
  EXPECT_EQ(machine.tokens_computed, roomy.tokens_computed);
  EXPECT_EQ(machine.tokens_copied, 0);
}

TEST_F(Batching, progress_names_the_running_sequences_and_the_waiting_ones) {
  Machine machine;
  answer({request(0, 3, 2), request(1, 3, 4), request(2, 3, 1)}, machine, 2);
  EXPECT_THAT(machine.progress_lines,
              ElementsAre(R"({"progress":[0,1],"waiting":[2]})", R"({"progress":[1],"waiting":[2]})",
                          R"({"progress":[1],"waiting":[]})"));
}

TEST_F(Batching, a_shared_prefix_is_computed_once_whether_its_prompts_run_together_or_in_turn) {
  std::vector<Json> requests;
  std::map<int, Json> expected;
  for (int id = 0; id < 3; ++id) {
    requests.push_back(request(id, 10, 5, std::string(96, 'c')));
    expected.merge(answer({requests.back()}, roomy, 1));
  }
  for (const int capacity : {1, 3}) {
    Machine machine;
    EXPECT_EQ(answer(requests, machine, capacity), expected);
    EXPECT_EQ(machine.tokens_computed, 96 + 3 * (10 + 4));
  }
}

TEST_F(Batching, a_sequence_that_outgrows_its_stretch_moves_and_repeats_no_work) {
  Machine machine{.room_to_grow = 8};
  EXPECT_EQ(answer(mixed_requests(), machine, 6), alone);
  EXPECT_EQ(machine.tokens_computed, roomy.tokens_computed);
  EXPECT_GT(machine.tokens_copied, 0);
}

TEST_F(Batching, sequences_that_outgrow_the_cache_wait_and_go_on_unchanged) {
  Machine machine{.cache_tokens = 400, .room_to_grow = 8};
  EXPECT_EQ(answer(mixed_requests(), machine, 6), alone);
  EXPECT_GT(machine.tokens_computed, roomy.tokens_computed);
}

TEST_F(Batching, running_out_of_memory_shrinks_the_step_for_good) {
  Machine machine{.step_tokens = 10};
  EXPECT_EQ(answer(mixed_requests(), machine, 8), alone);
  EXPECT_EQ(machine.times_out_of_memory, 2);
}

TEST_F(Batching, starting_the_next_step_early_changes_no_reply) {
  Machine machine{.cache_tokens = 400, .step_tokens = 10, .room_to_grow = 8, .overlaps = true};
  EXPECT_EQ(answer(mixed_requests(), machine, 6), alone);
}

TEST_F(Batching, no_memory_for_one_token_is_fatal_for_every_prompt) {
  Machine machine{.step_tokens = 0};
  const auto replies = answer({request(0, 5, 5), request(1, 5, 5)}, machine, 1);
  EXPECT_EQ(replies.at(0), Json({{"id", 0}, {"error", "out of memory"}, {"fatal", true}}));
  EXPECT_EQ(replies.at(1).at("fatal"), true);
  EXPECT_TRUE(replies.contains(-1));
}

TEST_F(Batching, a_sequence_that_the_cache_cannot_hold_fails_alone) {
  Machine machine{.cache_tokens = 100};
  const auto replies = answer({request(0, 101, 1), request(1, 50, 52), request(2, 50, 51)}, machine, 4);
  EXPECT_THAT(dump_json(replies.at(0)), HasSubstr("memory for 100 tokens"));
  EXPECT_THAT(dump_json(replies.at(1)), HasSubstr("memory for 100 tokens"));
  EXPECT_EQ(replies.at(2).at("meta").at("completion_tokens"), 51);
}

TEST_F(Batching, a_prompt_that_is_still_being_read_needs_no_logits) {
  Machine machine;
  answer({request(0, 200, 3)}, machine, 1);
  EXPECT_EQ(machine.outputs, 3);
}

constexpr int subjects = 40;
constexpr std::int64_t subject_tokens = 160;

// Each subject's prefix so many times, with tails that all differ.
std::vector<Json> subject_requests(int times, std::size_t tail, bool shuffles) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c, cert-msc51-cpp, bugprone-random-generator-seed)
  const auto letters = [&](std::size_t count) {
    std::string text(count, 'a');
    for (char& letter : text) letter = "abc"[random() % 3];
    return text;
  };
  std::vector<Json> requests;
  for (int subject = 0; subject < subjects; ++subject) {
    const std::string prefix = letters(subject_tokens);
    for (int i = 0; i < times; ++i) requests.push_back(request(subject * times + i, 0, 2, prefix + letters(tail)));
  }
  if (shuffles) std::ranges::shuffle(requests, random);
  return requests;
}

TEST(Prefixes, shuffled_subjects_cost_what_sorted_ones_do_with_room_for_little_more_than_one_copy_of_each) {
  Machine sorted;
  const auto expected = answer(subject_requests(10, 24, false), sorted, 4);
  EXPECT_LE(sorted.tokens_computed, subjects * (subject_tokens + std::int64_t{10} * 25));
  for (Machine machine : {Machine{}, Machine{.kept_tokens = 9000}, Machine{.cache_tokens = 11'000}}) {
    EXPECT_EQ(answer(subject_requests(10, 24, true), machine, 4), expected);
    EXPECT_LE(machine.tokens_computed, sorted.tokens_computed * 102 / 100);
  }
}

TEST(Prefixes, long_tails_that_are_seen_once_do_not_drive_shared_prefixes_out) {
  Machine machine{.kept_tokens = 12'000};  // 21 whole prompts, with which half of all prompts would find nothing.
  answer(subject_requests(20, 400, true), machine, 4);
  EXPECT_LE(machine.tokens_computed, subjects * (4 * subject_tokens + std::int64_t{20} * 401));
}

TEST(Prefixes, the_least_recently_used_gives_way) {
  const auto tokens_for = [](const std::string& order) {
    std::vector<Json> requests;
    for (const char letter : order)
      requests.push_back(request(static_cast<int>(requests.size()), 0, 1, std::string(64, letter)));
    Machine machine{.kept_tokens = 128};
    answer(requests, machine, 1);
    return machine.tokens_computed;
  };
  EXPECT_EQ(tokens_for("abcb"), 3 * 64 + 1);
  EXPECT_EQ(tokens_for("abca"), 4 * 64);
  EXPECT_EQ(tokens_for("abaca"), 3 * 64 + 2);
}

TEST(Prefixes, a_cache_of_any_size_changes_no_reply) {
  Machine unshared{.kept_tokens = 0};
  const std::vector<Json> requests = subject_requests(3, 30, true);
  const auto expected = answer(requests, unshared, 1);
  for (const std::int64_t size : {191, 400, 1000, 3000}) {
    Machine machine{.cache_tokens = size, .room_to_grow = 0, .overlaps = true};
    EXPECT_EQ(answer(requests, machine, 8), expected) << size;
  }
}

TEST(Choices, each_is_scored_whole_and_each_token_of_their_tree_is_computed_once) {
  const std::vector<std::string> texts = {"b", "abca", "abcb", "ab", std::string(40, 'c') + "a"};
  Json asked = request(0, 50, 1);
  asked["params"]["choices"] = texts;
  const std::string prompt = asked["prompt"];
  std::map<std::string, double> chances;
  double total = 0;
  for (const std::string& text : texts) {
    double logprob = 0;
    for (std::size_t i = 0; i < text.size(); ++i) logprob += fake_logprob(prompt + text.substr(0, i), text[i] - 'a');
    total += chances[text] = std::exp(logprob);
  }
  for (const std::int64_t room : {0, 1024}) {
    Machine machine{.room_to_grow = room};
    const Json reply = answer({asked}, machine, 1).at(0);
    for (const auto& [text, chance] : chances)
      EXPECT_NEAR(std::log(reply.at("choices").at(text).get<double>()), std::log(chance / total), 1e-9);
    EXPECT_EQ(machine.tokens_computed, 50 + 3 + 40);
    EXPECT_EQ(machine.outputs, 1 + 3 + 40);
    EXPECT_EQ(machine.tokens_copied > 0, room == 0);
  }
}

TEST(Choices, those_that_lose_their_place_in_the_cache_go_on_unchanged) {
  std::vector<Json> requests = mixed_requests();
  for (Json& each : requests) each["params"]["choices"] = {"ab", std::string(50, 'b'), std::string(70, 'c')};
  Machine roomy;
  Machine tight{.cache_tokens = 200, .room_to_grow = 0};
  EXPECT_EQ(answer(requests, tight, 6), answer(requests, roomy, 1));
  EXPECT_GT(tight.tokens_computed, roomy.tokens_computed);
}

class PicturesInSteps : public ::testing::Test {
 protected:
  // 100 tokens, with pictures from 20 to 50 and from 50 to 80.
  Sequence showing(std::uint64_t first, std::uint64_t second) {
    EncodedPrompt prompt{"", std::vector<TokenId>(100), {{20, 30, first, nullptr}, {50, 30, second, nullptr}}};
    return {checkpoint, grammars, Request(), Settings(Json::object(), ""), std::move(prompt), 1000};
  }

  TextCheckpoint checkpoint = three_letter_model();
  GrammarCompiler grammars{checkpoint.prompter.tokenizer(), 3};
};

TEST_F(PicturesInSteps, a_step_takes_one_whole_or_not_at_all) {
  for (const auto& [spare, expected] : {std::pair{24, std::vector<std::int64_t>{20, 50, 80, 100}}, {59, {50, 100}}}) {
    Sequence sequence = showing(1, 2);
    std::vector<std::int64_t> ends;
    while (sequence.cached() < 100) {
      const Row row = sequence.plan(spare, 0);
      ends.push_back(row.end());
      sequence.advance(row, {});
    }
    EXPECT_EQ(ends, expected);
  }
}

TEST_F(PicturesInSteps, a_prefix_is_shared_up_to_the_first_that_differs_and_never_into_one) {
  Machine machine;
  FakePredictor predictor(machine);
  PrefixCache cache(predictor, 1000);
  const auto shared_by = [&](const Sequence& sequence) {
    const auto slot = cache.admit(sequence.key(), 100, [&](std::int64_t tokens) { return sequence.usable(tokens); });
    if (!slot) return std::int64_t{-1};
    const std::int64_t copied = std::exchange((*slot)->second.cached, 100);
    cache.release(*slot);
    return copied;
  };
  EXPECT_EQ(shared_by(showing(1, 2)), 0);
  EXPECT_EQ(shared_by(showing(1, 2)), 99);
  EXPECT_EQ(shared_by(showing(1, 3)), 50);
  EXPECT_EQ(shared_by(showing(4, 2)), 20);
  EXPECT_EQ(showing(1, 2).usable(79), 50);
}

}  // namespace
}  // namespace promptherd
