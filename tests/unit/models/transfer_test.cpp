
#include <csignal>

#include <arpa/inet.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "tests/unit/models/fixture.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;
using ::testing::Each;
using ::testing::Field;

// A loopback port that is ours and refuses connections.
class ClosedPort {
 public:
  ClosedPort() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(socket_.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address), &size);
    url = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
  }

  std::string url;

 private:
  Descriptor socket_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
};

class Transfer : public PullTest {
 protected:
  std::vector<std::string> ranges_of_weights() const {
    std::vector<std::string> ranges;
    for (const HubRequest& request : hub.requests("model.safetensors")) ranges.push_back(request.range);
    return ranges;
  }
};

TEST_F(Transfer, progress_rises_to_the_size_of_what_was_missing) {
  put(blob("tokenizer.json"), files["tokenizer.json"]);
  std::vector<PullProgress> reports;
  hooks.on_progress = [&](const PullProgress& progress) { reports.push_back(progress); };
  pull();
  const auto total = std::ssize(weights + files["config.json"] + files["chat_template.jinja"]);
  ASSERT_THAT(reports, AllOf(Not(IsEmpty()), Each(Field(&PullProgress::bytes_total, total))));
  EXPECT_TRUE(std::ranges::is_sorted(reports, {}, &PullProgress::bytes_done));
  EXPECT_EQ(reports.back().bytes_done, total);
  EXPECT_EQ(reports.back().file, "model.safetensors");
}

TEST_F(Transfer, goes_on_after_any_number_of_breaks_that_gain_something) {
  hub.twist("model.safetensors", {.cut_after = 10'000});
  EXPECT_EQ(contents(pull().folder), files);
  ASSERT_THAT(ranges_of_weights(), SizeIs(10));
  EXPECT_EQ(ranges_of_weights().back(), "bytes=90000-");
}

TEST_F(Transfer, copes_with_a_server_that_ignores_range) {
  put(partial_weights(), weights.substr(0, 30'000));
  hub.twist("model.safetensors", {.ignore_range = true});
  EXPECT_EQ(contents(pull().folder), files);
  EXPECT_THAT(ranges_of_weights(), ElementsAre("bytes=30000-"));
}

TEST_F(Transfer, gives_up_on_a_server_that_always_breaks_at_one_place) {
  hub.twist("model.safetensors", {.cut_after = 10'000, .ignore_range = true});
  EXPECT_THAT(failure(ErrorKind::unavailable), HasSubstr("cannot get model.safetensors"));
  EXPECT_THAT(ranges_of_weights(), SizeIs(5));
}

TEST_F(Transfer, a_stalled_download_is_taken_up_again) {
  environment["HF_HUB_DOWNLOAD_TIMEOUT"] = "1";
  hub.twist("model.safetensors", {.cut_after = 40'000, .stall = true}, 1);
  EXPECT_EQ(contents(pull().folder), files);
  EXPECT_THAT(ranges_of_weights(), ::testing::Contains("bytes=40000-"));
}

TEST_F(Transfer, a_cancelled_pull_leaves_its_bytes_to_the_next) {
  environment["HF_HUB_DOWNLOAD_TIMEOUT"] = "1500000000";
  hub.twist("model.safetensors", {.cut_after = 40'000, .stall = true}, 1);
  hooks.cancelled = [&] { return fs::exists(partial_weights()) && fs::file_size(partial_weights()) == 40'000; };
  EXPECT_THAT(failure(ErrorKind::unavailable), HasSubstr("cancelled"));
  hooks = {};
  EXPECT_EQ(contents(pull().folder), files);
  EXPECT_THAT(ranges_of_weights(), ElementsAre("", "bytes=40000-"));
}

TEST_F(Transfer, cancelling_is_not_taken_for_an_outage) {
  pull();
  hooks.cancelled = [] { return true; };
  EXPECT_THAT(failure(ErrorKind::unavailable), HasSubstr("cancelled"));
}

TEST_F(Transfer, spoilt_leftovers_are_dropped) {
  put(partial_weights(), "spoilt");
  put(blob("config.json").string() + ".incomplete", "longer than the file");
  EXPECT_EQ(contents(pull().folder), files);
  EXPECT_THAT(ranges_of_weights(), ElementsAre("bytes=6-", ""));
}

TEST_F(Transfer, wrong_bytes_never_enter_the_cache) {
  for (const char* path : {"config.json", "model.safetensors"}) {
    hub.twist(path, {.body = std::string(files[path].size(), 'x')}, 2);
    EXPECT_THAT(failure(ErrorKind::unavailable), AllOf(HasSubstr(path), HasSubstr("wrong checksum")));
    EXPECT_FALSE(fs::exists(blob(path)));
  }
  hub.twist("model.safetensors", {.body = weights + "more"});
  EXPECT_THAT(failure(ErrorKind::unavailable), HasSubstr("longer than the Hub lists it"));
}

TEST_F(Transfer, a_failed_write_is_a_storage_error) {
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{50'000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string message = failure(ErrorKind::storage);
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(message, AllOf(HasSubstr("cannot write"), HasSubstr("HF_HUB_CACHE")));
}

TEST_F(Transfer, a_busy_hub_is_asked_again) {
  hub.twist("/revision/", {.status = 429}, 2);
  hub.twist("/tree/", {.status = 500}, 2);
  hub.twist("model.safetensors", {.status = 503}, 4);
  EXPECT_EQ(contents(pull().folder), files);
}

TEST_F(Transfer, an_unreachable_hub_stops_only_an_uncached_model) {
  pull();
  const ClosedPort port;
  environment["HF_ENDPOINT"] = "http://user:secret@" + port.url.substr(7);
  EXPECT_THAT(failure(ErrorKind::unavailable, "org/other"),
              AllOf(HasSubstr(port.url), HasSubstr("promptherd pull org/other"), Not(HasSubstr("secret"))));
  retry_delay = 1h;
  EXPECT_EQ(pull().revision, commit);
}

TEST_F(Transfer, the_token_does_not_follow_a_redirect_elsewhere) {
  MockHub cdn;
  cdn.twist("/signed", {.body = weights, .cut_after = 60'000});
  hub.twist("model.safetensors", {.status = 307, .headers = {{"Location", "/moved"}}});
  hub.twist("/moved", {.status = 302, .headers = {{"Location", cdn.url() + "/signed"}}});
  environment["HF_TOKEN"] = "hf_secret";
  EXPECT_EQ(contents(pull().folder), files);
  EXPECT_THAT(hub.requests(), Each(Field(&HubRequest::authorization, "Bearer hf_secret")));
  EXPECT_THAT(cdn.requests(), AllOf(SizeIs(2), Each(Field(&HubRequest::authorization, ""))));
}

TEST_F(Transfer, redirects_cannot_loop_or_lead_to_a_file) {
  put(home / "local", files["config.json"]);
  hub.twist("config.json", {.status = 302, .headers = {{"Location", "file://" + (home / "local").string()}}}, 1);
  hub.twist("config.json", {.status = 302, .headers = {{"Location", "/config.json"}}});
  for (int round = 0; round < 2; ++round) EXPECT_THAT(failure(ErrorKind::unavailable), HasSubstr("redirects"));
}

TEST_F(Transfer, the_saved_token_serves_unless_a_variable_has_one) {
  put(home / ".cache/huggingface/token", "hf_saved\n");
  pull();
  EXPECT_EQ(hub.requests().back().authorization, "Bearer hf_saved");
  environment["HF_TOKEN"] = "hf_set";
  pull();
  EXPECT_EQ(hub.requests().back().authorization, "Bearer hf_set");
  environment["HF_TOKEN"] = "hf_se\ncret";
  EXPECT_THAT(failure(ErrorKind::bad_input, "org/other"), AllOf(HasSubstr("HF_TOKEN"), Not(HasSubstr("hf_se"))));
}

TEST_F(Transfer, a_proxy_is_used_unless_no_proxy_names_the_host) {
  MockHub proxy;
  files["config.json"] = "from the proxy";
  const std::string of_proxy = proxy.publish(files);
  environment["http_proxy"] = proxy.url();
  EXPECT_EQ(pull().revision, of_proxy);
  EXPECT_THAT(hub.requests(), IsEmpty());
  environment["NO_PROXY"] = "localhost, 127.0.0.1";
  EXPECT_EQ(pull().revision, commit);
}

TEST_F(Transfer, a_gated_model_says_how_to_get_access) {
  hub.twist("/resolve/", {.status = 403, .headers = {{"X-Error-Code", "GatedRepo"}}});
  EXPECT_THAT(failure(ErrorKind::bad_input),
              AllOf(HasSubstr("Accept its licence"), HasSubstr("set HF_TOKEN"), HasSubstr("when it starts")));
  environment["HF_TOKEN"] = "hf_secret";
  EXPECT_THAT(failure(ErrorKind::bad_input), AllOf(HasSubstr("is valid"), Not(HasSubstr("hf_secret"))));
}

TEST_F(Transfer, a_masked_checksum_means_a_gated_model) {
  hub.twist("/tree/", {.body = R"([{"type": "file", "path": "config.json", "size": 1, "oid": "****"},
                                   {"type": "file", "path": "tokenizer.json", "size": 1, "oid": "****"},
                                   {"type": "file", "path": "model.safetensors", "size": 1, "lfs": {"oid": "****"}}])"});
  EXPECT_THAT(failure(ErrorKind::bad_input), HasSubstr("is gated"));
  EXPECT_FALSE(fs::exists(cache));
}

TEST_F(Transfer, an_unknown_model_or_revision_is_refused_at_the_first_answer) {
  EXPECT_THAT(failure(ErrorKind::bad_input, "org/model@v9"), HasSubstr("no branch, tag or commit 'v9'"));
  EXPECT_THAT(failure(ErrorKind::bad_input, "org/other"), AllOf(HasSubstr("'org/other'"), HasSubstr("HF_TOKEN")));
  for (const int status : {403, 404}) {
    hub.twist("", {.status = status}, 1);
    EXPECT_THAT(failure(ErrorKind::bad_input), HasSubstr("Check the spelling"));
  }
  EXPECT_THAT(failure(ErrorKind::bad_input, "../model"), HasSubstr("ORG/MODEL"));
  EXPECT_THAT(hub.requests(), SizeIs(4));
}

TEST_F(Transfer, an_endpoint_that_is_no_hub_is_named) {
  for (const char* body : {"<html>Please log in</html>", R"({"sha": "../../elsewhere"})"}) {
    hub.twist("/revision/", {.body = body}, 1);
    EXPECT_THAT(failure(ErrorKind::unavailable), HasSubstr("Check HF_ENDPOINT"));
  }
  environment["HF_ENDPOINT"] = hub.url().substr(7);
  EXPECT_THAT(failure(ErrorKind::bad_input), HasSubstr("HF_ENDPOINT is not a URL"));
}

}  // namespace
}  // namespace promptherd
