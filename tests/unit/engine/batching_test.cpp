#include <algorithm>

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
  bool overlaps = false;
  std::vector<std::string> progress_lines{};
};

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
    std::vector<std::optional<TokenId>> tokens;
    for (const Row& row : rows) {
      for (std::int64_t i = row.cached; i < row.end(); ++i) cache_.at(row.start + i) = static_cast<char>(row.tokens[i]);
      tokens.emplace_back(std::hash<std::string>()(cache_.substr(row.start, row.end()) + std::to_string(row.draw)) % 3);
    }
    return [tokens] { return tokens; };
  }

  void copy_cached(std::int64_t from, std::int64_t to, std::int64_t tokens) override {
    cache_.replace(to, tokens, cache_.substr(from, tokens));
    machine_.tokens_copied += tokens;
  }

 private:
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

// The replies by id. Adds the key -1 if the engine broke.
std::map<int, Json> answer(const std::vector<Json>& requests, Machine& machine, int capacity) {
  const TemporaryFolder folder;
  write_file(folder / "config.json",
             R"({"model_type": "gpt2", "vocab_size": 3, "n_layer": 1, "n_embd": 1, "n_head": 1})");
  write_file(folder / "tokenizer.json", R"({"model": {"vocab": {"a": 0, "b": 1, "c": 2}, "merges": []}})");
  std::string lines;
  for (const Json& line : requests) lines += dump_json(line) + "\n";
  write_file(folder / "requests", lines);
  const File file(folder / "requests", O_RDONLY);
  LineReader input(file.descriptor());
  TextEngine engine(
      read_text_checkpoint(folder.path()), std::make_unique<FakePredictor>(machine),
      {.capacity = capacity, .step_tokens = 32, .room_to_grow = machine.room_to_grow, .overlaps = machine.overlaps});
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

}  // namespace
}  // namespace promptherd
