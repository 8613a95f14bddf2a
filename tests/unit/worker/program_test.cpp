#include <csignal>
#include <thread>

#include <fcntl.h>
#include <fmt/format.h>

#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "common/system/process.hpp"
#include "tests/unit/support.hpp"
#include "tests/unit/worker/leases.hpp"
#include "tests/unit/worker/mock_server.hpp"

namespace promptherd::worker {
namespace {

using namespace std::chrono_literals;
using ::testing::UnorderedElementsAre;

// An engine in the shell. `body` runs for each request, with $id, $prompt, $dir and an attached $file set, and may
// change $reply.
std::string shell_engine(const std::string& body) {
  return R"sh(echo '{"ready": true}'
    while IFS='"' read -r _ _ _ id _ _ _ prompt _ _ _ _ _ _ _ dir _ _ _ file _; do
      reply="\"text\": \"$prompt\""
      )sh" +
         body + R"sh(
      echo "{\"id\": \"$id\", $reply}"
    done)sh";
}

constexpr const char* write_files = R"(printf "$prompt" >"$dir/a"; : >"$dir/empty"; reply='"files": ["a", "empty"]')";

constexpr const char* read_attachment = R"sh(reply="\"text\": \"$(cat $file) $(stat -c %a $file) ${file##*.}\"")sh";

template <class Condition>
bool eventually(const Condition& condition) {
  const auto start = Stopwatch::now();
  while (!condition() && elapsed_since(start) < 30s) std::this_thread::sleep_for(10ms);
  return condition();
}

class WorkerProgram : public ::testing::Test {
 protected:
  void TearDown() override {
    if (HasFailure()) std::cerr << log();
  }

  void offer(LeaseId id, int prompts, const std::string& command) {
    wire::Lease lease = make_lease(id, prompts, command);
    lease.engine.command = command;
    lease.engine.folder = folder.path();
    server->change([&](Script& script) { script.leases.push_back(lease); });
  }

  // A lease with a prompt for each of these, which is the content of its attachment.
  void offer_attached(const std::vector<std::string>& contents, const std::string& command) {
    wire::Lease lease = make_lease(1, static_cast<int>(contents.size()), command);
    lease.engine.command = command;
    lease.engine.folder = folder.path();
    server->change([&](Script& script) {
      for (std::size_t i = 0; i < contents.size(); ++i) {
        lease.prompts[i].attachments = {{"../a b.TXT", std::ssize(contents[i]), sha256(contents[i])}};
        script.attachments.emplace(sha256(contents[i]), contents[i]);
      }
      script.leases.push_back(lease);
    });
  }

  std::ptrdiff_t stored_attachments() const {
    std::error_code absent;
    const fs::directory_iterator files(fs::directory_iterator(ticket.scratch)->path() / "attachments", absent);
    return std::distance(files, {});
  }

  void write_ticket() { write_file(folder / "ticket", wire::encode(ticket)); }

  void start(const Environment& extra = {}) {
    write_ticket();
    Command command{{sibling_program("../bin/promptherd-worker"), "--ticket", folder / "ticket"}};
    for (const auto& [name, value] : extra) command.environment[name] = value;
    const File output(folder / "log", O_WRONLY | O_CREAT | O_APPEND);
    worker = std::make_unique<Child>(command, Streams{.error = output.descriptor()}, Child::Lifetime::bound);
  }

  Script await_reports(std::size_t count) {
    return server->await([&](const Script& script) { return script.reports.size() >= count; });
  }

  Script await_farewell() {
    return server->await([](const Script& seen) { return !seen.syncs.empty() && !seen.syncs.back().leaving.empty(); });
  }

  // The number that an engine wrote to a file.
  pid_t await_pid(const std::string& name) {
    EXPECT_TRUE(eventually([&] { return read_tail(folder / name, 20).ends_with('\n'); }));
    return std::stoi(read_file(folder / name));
  }

  std::string end() { return worker->wait(30s).value_or(ExitStatus{.code = -1}).describe(); }
  std::string log() const { return read_tail(folder / "log", 100'000); }

  TemporaryFolder folder;
  std::unique_ptr<MockServer> server = std::make_unique<MockServer>();
  wire::Ticket ticket{.job = "j1",
                      .addresses = {server->address()},
                      .token = MockServer::token,
                      .scratch = folder / "scratch",
                      .idle_timeout_ms = 60'000,
                      .orphan_timeout_ms = 60'000};
  std::unique_ptr<Child> worker;
};

TEST_F(WorkerProgram, switches_engines_and_leaves_cleanly_when_there_is_no_more_work) {
  offer(1, 2, shell_engine(""));
  offer(2, 1, shell_engine(write_files));
  ticket.idle_timeout_ms = 100;
  start();
  EXPECT_EQ(end(), "exited with code 0");
  Script seen = await_farewell();
  ASSERT_EQ(seen.reports.size(), 3);
  EXPECT_EQ(seen.reports[1].result.text, "p101");
  EXPECT_EQ(seen.files.at(seen.reports[2].result.files.at(0).sha256), "p200");
  EXPECT_EQ(seen.files.at(sha256("")), "");
  EXPECT_EQ(seen.syncs.back().loads, 2);
  EXPECT_TRUE(fs::is_empty(ticket.scratch));
  EXPECT_THAT(log(), AllOf(Not(HasSubstr("p100")), Not(HasSubstr(MockServer::token))));
}

TEST_F(WorkerProgram, runs_one_engine_on_each_granted_gpu) {
  const std::string engine = shell_engine(R"(touch "on-$CUDA_VISIBLE_DEVICES"; sleep 600)");
  offer(1, 3, engine);
  offer(2, 3, engine);
  ticket.gpus = 2;
  start({{"CUDA_VISIBLE_DEVICES", "GPU-a,GPU-b,GPU-c"}});
  EXPECT_TRUE(eventually([&] { return fs::exists(folder / "on-GPU-a") && fs::exists(folder / "on-GPU-b"); }));
  const auto registrations = await_reports(0).registrations;
  ASSERT_EQ(registrations.size(), 2);
  EXPECT_THAT((std::vector{registrations[0].gpu, registrations[1].gpu}), UnorderedElementsAre("GPU-a", "GPU-b"));
}

TEST_F(WorkerProgram, a_signal_to_the_whole_job_charges_nothing) {
  offer(1, 3, shell_engine(R"([ $prompt = p100 ] || { echo $$ >engine; exec sleep 600; })"));
  start();
  kill(await_pid("engine"), SIGTERM);
  kill(worker->pid(), SIGTERM);
  EXPECT_EQ(end(), "exited with code 0");
  const Script seen = await_farewell();
  ASSERT_EQ(seen.reports.size(), 1);
  EXPECT_EQ(seen.reports[0].outcome, wire::Outcome::done);
  EXPECT_EQ(seen.releases.size(), 1);
  EXPECT_THAT(seen.syncs.back().leaving, HasSubstr("SIGTERM"));
}

TEST_F(WorkerProgram, a_killed_worker_leaves_no_process_and_no_scratch) {
  offer(1, 1, shell_engine("setsid sh -c 'echo $$ >stray; exec sleep 600' & echo $$ >engine; wait"));
  start();
  const pid_t engine = await_pid("engine");
  const pid_t stray = await_pid("stray");
  kill(worker->pid(), SIGKILL);
  EXPECT_TRUE(eventually([&] { return !process_start_time(engine) && !process_start_time(stray); }));
  EXPECT_TRUE(eventually([&] { return fs::is_empty(ticket.scratch); }));
}

TEST_F(WorkerProgram, quits_after_three_failed_loads_and_reports_the_output_of_each) {
  for (const LeaseId id : {1, 2, 3, 4}) offer(id, 1, "echo no such module >&2; exit 3");
  start();
  EXPECT_EQ(end(), "exited with code 1");
  const Script seen = await_farewell();
  ASSERT_GE(seen.releases.size(), 3);
  EXPECT_TRUE(seen.releases[2].load_failed);
  EXPECT_THAT(seen.releases[2].reason, AllOf(HasSubstr("code 3 before it was ready"), HasSubstr("no such module")));
  EXPECT_THAT(last_lines(log(), 1), HasSubstr("failed to load 3 times"));
}

TEST_F(WorkerProgram, a_prompt_that_outlasts_a_whole_job_fails_in_each_kind_of_engine) {
  ticket.walltime_ms = 4000;
  for (const bool is_script : {false, true}) {
    offer(is_script ? 2 : 1, 1, is_script ? "sleep 600" : shell_engine("sleep 600"));
    server->change([&](Script& script) { script.leases.back().engine.outputs = is_script ? "{n}" : ""; });
    start();
    EXPECT_EQ(end(), "exited with code 0");
  }
  const auto reports = await_reports(2).reports;
  ASSERT_EQ(reports.size(), 2);
  EXPECT_THAT(reports[0].error, HasSubstr("the engine did not answer within a whole job"));
  EXPECT_THAT(reports[1].error, HasSubstr("the script did not end within a whole job"));
}

TEST_F(WorkerProgram, keeps_computing_while_the_server_is_away_and_follows_it_to_a_new_port) {
  offer(1, 2, shell_engine(R"(echo $$ >$prompt; until [ -e go ]; do sleep 0.01; done; )" + std::string(write_files)));
  start();
  await_pid("p100");
  server->change([](Script& script) {
    script.sync_status = [](const wire::SyncRequest&) { return 503; };
    script.put_status = 503;
  });
  write_file(folder / "go", "");
  EXPECT_EQ(await_pid("p101"), await_pid("p100"));

  auto moved = std::make_unique<MockServer>();
  ticket.addresses.push_back(moved->address());
  write_ticket();
  server = std::move(moved);
  const Script seen = await_reports(2);
  EXPECT_EQ(seen.files.at(sha256("p101")), "p101");
  EXPECT_THAT(seen.registrations, IsEmpty());
  EXPECT_EQ(seen.syncs.back().loads, 1);
}

TEST_F(WorkerProgram, registers_again_when_given_up_and_still_delivers_its_result) {
  offer(1, 1, shell_engine(""));
  server->change([](Script& script) {
    script.sync_status = [](const auto& sync) { return sync.worker == 1 && !sync.reports.empty() ? 404 : 200; };
  });
  start();
  const Script seen = await_reports(1);
  ASSERT_EQ(seen.registrations.size(), 2);
  EXPECT_NE(seen.registrations[0].session, seen.registrations[1].session);
  EXPECT_TRUE(seen.syncs.back().engine_ready);
}

TEST_F(WorkerProgram, a_report_waits_until_the_server_has_room_for_its_files) {
  offer(1, 1, shell_engine(write_files));
  server->change([](Script& script) { script.put_status = 507; });
  start();
  EXPECT_THAT(server->await([](const Script& script) { return script.refused_puts >= 3; }).reports, IsEmpty());
  server->change([](Script& script) { script.put_status = 200; });
  EXPECT_EQ(await_reports(1).reports[0].outcome, wire::Outcome::done);
}

TEST_F(WorkerProgram, a_file_that_is_no_longer_wanted_takes_its_report_with_it) {
  offer(1, 2, shell_engine(fmt::format("[ $prompt = p101 ] || {{ {}; }}", write_files)));
  server->change([](Script& script) { script.put_status = 409; });
  start();
  EXPECT_EQ(await_reports(1).reports[0].index, 101);
}

TEST_F(WorkerProgram, a_result_that_the_server_refuses_fails_alone) {
  offer(1, 20, shell_engine(""));
  server->change([](Script& script) {
    script.sync_status = [](const wire::SyncRequest& sync) {
      return std::ranges::any_of(sync.reports, [](const auto& report) { return report.result.text == "p107"; }) ? 413
                                                                                                                : 200;
    };
  });
  start();
  const auto reports = await_reports(20).reports;
  EXPECT_EQ(std::ranges::count(reports, wire::Outcome::done, &wire::Report::outcome), 19);
  EXPECT_THAT(reports[7].error, HasSubstr("the server refused the result: scripted refusal"));
}

TEST_F(WorkerProgram, fetches_attachments_ahead_and_once_and_removes_them_after_their_last_prompt) {
  offer_attached({"a", "b", "a"}, "until [ -e go ]; do sleep 0.01; done; " + shell_engine(read_attachment));
  start();
  server->await([](const Script& script) { return script.gets.size() == 2; });
  EXPECT_TRUE(eventually([&] { return stored_attachments() == 2; }));
  write_file(folder / "go", "");
  const Script seen = await_reports(3);
  EXPECT_EQ(seen.reports[1].result.text, "b 444 txt");
  EXPECT_EQ(seen.reports[2].result.text, "a 444 txt");
  EXPECT_EQ(seen.gets.size(), 2);
  EXPECT_TRUE(eventually([&] { return stored_attachments() == 0; }));
}

TEST_F(WorkerProgram, waits_out_an_outage_and_fails_only_the_prompts_whose_attachments_are_missing_or_damaged) {
  offer_attached({"a", "missing", "damaged", "d"}, shell_engine(read_attachment));
  server->change([](Script& script) {
    script.get_status = 503;
    script.attachments.erase(sha256("missing"));
    script.attachments[sha256("damaged")] = "other";
  });
  start();
  EXPECT_THAT(server->await([](const Script& script) { return script.gets.size() >= 3; }).reports, IsEmpty());
  server->change([](Script& script) { script.get_status = 200; });
  const auto reports = await_reports(4).reports;
  EXPECT_EQ(std::ranges::count(reports, wire::Outcome::done, &wire::Report::outcome), 2);
  EXPECT_THAT(reports[1].error, HasSubstr(R"(a b.TXT" could not be fetched: scripted refusal)"));
  EXPECT_THAT(reports[2].error, HasSubstr("does not match its checksum"));
}

TEST_F(WorkerProgram, ends_when_the_server_says_stop) {
  server->change([](Script& script) { script.stop = "the pool is gone"; });
  start();
  EXPECT_EQ(end(), "exited with code 0");
  EXPECT_EQ(await_farewell().syncs.back().leaving, "the pool is gone");
}

TEST_F(WorkerProgram, ends_when_its_token_is_refused) {
  server->change([](Script& script) { script.sync_status = [](const wire::SyncRequest&) { return 401; }; });
  start();
  EXPECT_EQ(end(), "exited with code 1");
  EXPECT_THAT(last_lines(log(), 1), HasSubstr("refused this job's token"));
}

TEST_F(WorkerProgram, ends_when_the_server_stays_away) {
  server->change([](Script& script) { script.sync_status = [](const wire::SyncRequest&) { return 503; }; });
  ticket.orphan_timeout_ms = 200;
  start();
  EXPECT_EQ(end(), "exited with code 1");
  EXPECT_THAT(last_lines(log(), 1), HasSubstr("the server has not answered"));
}

TEST_F(WorkerProgram, ends_when_the_server_and_the_ticket_are_gone) {
  start();
  server->await([](const Script& script) { return !script.syncs.empty(); });
  fs::remove(folder / "ticket");
  server.reset();
  EXPECT_EQ(end(), "exited with code 1");
  EXPECT_THAT(last_lines(log(), 1), HasSubstr("is gone"));
}

TEST_F(WorkerProgram, names_a_bad_ticket_without_quoting_it) {
  ticket.addresses.clear();
  start();
  EXPECT_EQ(end(), "exited with code 1");
  EXPECT_THAT(log(), AllOf(HasSubstr("is not a ticket"), Not(HasSubstr(MockServer::token))));
}

}  // namespace
}  // namespace promptherd::worker
