// Rate limits and rejected tokens.
#include "server/models/retry_after.hpp"
#include "tests/unit/models/fixture.hpp"

namespace promptherd {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::Field;

TEST(RetryAfter, reads_both_headers) {
  const TimePoint now(784'111'777s);  // Sun, 06 Nov 1994 08:49:37 GMT
  const auto read = [&](const std::string& limit, const std::string& after) {
    return hub::read_retry_after(limit, after, now).value_or(-1s);
  };
  EXPECT_EQ(read(R"("api";r=0;t=55)", ""), 55s);
  EXPECT_EQ(read(R"("api"; r=3; t=290, "resolvers"; t=20; r=0)", ""), 20s);
  EXPECT_EQ(read(R"("api";r=0;t=55)", "120"), 120s);
  EXPECT_EQ(read(R"("api";r=499;t=55)", "7"), 7s);
  EXPECT_EQ(read("", "Sun, 06 Nov 1994 08:51:37 GMT"), 120s);
  EXPECT_EQ(read("", "Sun, 06 Nov 1994 08:00:00 GMT"), 0s);
  EXPECT_EQ(read("", "9223372036854775807"), 365 * 24h);
  EXPECT_EQ(read(R"("api";r=499;t=55)", ""), -1s);
  EXPECT_EQ(read(R"("api";r=0;t=soon;=;)", "soon"), -1s);
}

class Refusal : public PullTest {
 protected:
  Refusal() {
    hooks.on_progress = [this](const PullProgress& progress) { last = progress; };
  }

  static Twist limited(const std::string& seconds) {
    return {.status = 429, .headers = {{"RateLimit", R"("api";r=0;t=)" + seconds}}};
  }

  std::vector<std::string> tokens_for(const std::string& part) const {
    std::vector<std::string> tokens;
    for (const HubRequest& request : hub.requests(part)) tokens.push_back(request.authorization);
    return tokens;
  }

  PullProgress last;
  fs::path token_file = home / ".cache/huggingface/token";
};

TEST_F(Refusal, a_rate_limit_is_no_failure) {
  hub.twist("/revision/", {.status = 429}, 7);
  hub.twist("model.safetensors", limited("0"), 1);
  EXPECT_EQ(contents(pull().folder), files);
  EXPECT_EQ(last.waiting, "");
}

TEST_F(Refusal, a_wait_shows_its_length_and_can_be_cancelled) {
  hooks.cancelled = [&] { return !last.waiting.empty(); };
  hub.twist("/tree/", {.status = 503, .headers = {{"Retry-After", "119"}}}, 1);
  EXPECT_THAT(failure(ErrorKind::unavailable), HasSubstr("cancelled"));
  EXPECT_EQ(last.waiting, "the Hub is unavailable, so the download resumes in 2m 00s");

  last = {};
  hub.twist("model.safetensors", limited("299"));
  EXPECT_THAT(failure(ErrorKind::unavailable), HasSubstr("cancelled"));
  EXPECT_EQ(last.waiting, "the Hub's rate limit is reached, so the download resumes in 5m 00s");
  EXPECT_EQ(last.file, "model.safetensors");
  EXPECT_GT(last.bytes_done, 0);
  EXPECT_THAT(hub.requests("model.safetensors"), SizeIs(1));
}

TEST_F(Refusal, waiting_has_an_end) {
  hub.twist("", limited("7200"), 1);
  EXPECT_THAT(failure(ErrorKind::unavailable), AllOf(HasSubstr("Try again in 2h 00m"), HasSubstr("hf auth login")));

  hub.twist("", {.status = 429});
  HubSettings settings = HubSettings::from(environment);
  settings.retry_delay = 0s;
  settings.rate_limit_patience = 100ms;
  EXPECT_THAT(error_of([&] { pull_model("org/model", settings, hooks); }), HasSubstr("rate limit is reached"));
}

TEST_F(Refusal, nobody_waits_unseen_or_for_a_cached_model) {
  pull();
  hub.twist("", limited("299"));
  EXPECT_EQ(pull().revision, commit);
  hooks = {};
  EXPECT_THAT(failure(ErrorKind::unavailable, "org/other"), HasSubstr("Try again in 4m 59s"));
}

TEST_F(Refusal, a_rejected_token_is_sent_once) {
  put(token_file, "hf_expired");
  hub.twist("/revision/", {.status = 401}, 1);
  EXPECT_EQ(contents(pull().folder), files);
  EXPECT_THAT(tokens_for(""), Contains("Bearer hf_expired").Times(1));
}

TEST_F(Refusal, a_token_may_expire_or_be_renewed_in_mid_download) {
  put(token_file, "hf_old");
  hooks.before_weights = [&](const fs::path&) { put(token_file, "hf_new"); };
  hub.twist("model.safetensors", {.status = 401}, 2);
  EXPECT_EQ(contents(pull().folder), files);
  EXPECT_THAT(tokens_for("model.safetensors"), ElementsAre("Bearer hf_old", "Bearer hf_new", ""));
}

TEST_F(Refusal, a_model_that_needs_the_rejected_token_says_how_to_renew_it) {
  put(token_file, "hf_expired");
  const auto names_the_saved_one =
      AllOf(HasSubstr("hf auth login --force"), HasSubstr(token_file.string()), Not(HasSubstr("hf_expired")));
  EXPECT_THAT(failure(ErrorKind::bad_input, "org/private"), AllOf(names_the_saved_one, Not(HasSubstr("not have"))));
  hub.twist("/resolve/", {.status = 401, .headers = {{"X-Error-Code", "GatedRepo"}}});
  EXPECT_THAT(failure(ErrorKind::bad_input), AllOf(names_the_saved_one, HasSubstr("is gated")));
  environment["HF_TOKEN"] = "hf_expired";
  EXPECT_THAT(failure(ErrorKind::bad_input, "org/private"), HasSubstr("replace HF_TOKEN"));
}

TEST_F(Refusal, another_servers_401_says_nothing_of_the_token) {
  MockHub cdn;
  cdn.twist("/signed", {.status = 401});
  hub.twist("model.safetensors", {.status = 302, .headers = {{"Location", cdn.url() + "/signed"}}});
  environment["HF_TOKEN"] = "hf_good";
  EXPECT_THAT(failure(ErrorKind::unavailable), HasSubstr("status 401"));
  EXPECT_THAT(hub.requests(), Each(Field(&HubRequest::authorization, "Bearer hf_good")));
}

}  // namespace
}  // namespace promptherd
