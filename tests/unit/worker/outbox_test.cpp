#include "worker/agent/outbox.hpp"

#include "common/wire/file_group.hpp"
#include "tests/unit/support.hpp"

namespace promptherd::worker {
namespace {

wire::Report success(std::int64_t index, const std::string& text = "text") {
  return {.lease = 1, .index = index, .outcome = wire::Outcome::done, .result = {.text = text}};
}

wire::SyncRequest batch_of(const Outbox& outbox) {
  wire::SyncRequest request;
  outbox.fill(request, 100);
  return request;
}

TEST(Outbox, a_release_waits_behind_a_report_that_waits_for_its_files) {
  Outbox outbox;
  outbox.add(AttemptOutput{.report = success(0), .paths = {"a.png"}});
  outbox.add(wire::Release{.lease = 1});
  EXPECT_FALSE(outbox.has_sendable());
  outbox.finish_upload(success(0));
  EXPECT_EQ(batch_of(outbox).reports.size(), 1);
  EXPECT_EQ(batch_of(outbox).releases.size(), 1);
}

TEST(Outbox, uploads_leave_in_groups_of_limited_count_and_size) {
  Outbox outbox;
  const auto add = [&](std::int64_t size) {
    wire::Report report = success(0);
    report.result.files.push_back({.name = "a.png", .size = size});
    outbox.add(AttemptOutput{.report = report, .paths = {"a.png"}});
    outbox.add(wire::Release{.lease = 1});
  };
  for (std::size_t i = 0; i < wire::max_grouped_files + 2; ++i) add(1);
  add(wire::max_grouped_bytes + 1);
  add(1);
  std::vector<std::size_t> sizes;
  for (std::vector<AttemptOutput> group; !(group = outbox.next_uploads()).empty();) {
    sizes.push_back(group.size());
    for (const AttemptOutput& output : group) outbox.finish_upload(output.report);
  }
  EXPECT_THAT(sizes, ElementsAre(wire::max_grouped_files, 2, 1, 1));
  EXPECT_FALSE(outbox.is_uploading());
}

TEST(Outbox, an_acknowledgement_covers_only_what_its_request_carried) {
  Outbox outbox;
  outbox.add(AttemptOutput{success(0)});
  const auto sent = batch_of(outbox);
  outbox.add(AttemptOutput{success(1)});
  outbox.acknowledge(sent);
  ASSERT_EQ(outbox.size(), 1);
  EXPECT_EQ(batch_of(outbox).reports.at(0).index, 1);
}

TEST(Outbox, a_large_report_ends_its_batch) {
  Outbox outbox;
  const std::string text(sync_batch_bytes, 'x');
  for (const int index : {0, 1}) outbox.add(AttemptOutput{success(index, text)});
  EXPECT_EQ(batch_of(outbox).reports.size(), 1);
}

TEST(Outbox, skipping_uploads_keeps_all_that_needs_no_file) {
  Outbox outbox;
  outbox.add(AttemptOutput{.report = success(0), .paths = {"a.png"}});
  outbox.add(AttemptOutput{success(1)});
  outbox.add(wire::Release{.lease = 1});
  outbox.skip_uploads();
  outbox.finish_upload(success(0));
  const auto batch = batch_of(outbox);
  ASSERT_EQ(batch.reports.size(), 1);
  EXPECT_EQ(batch.reports[0].index, 1);
  EXPECT_EQ(batch.releases.size(), 1);
}

TEST(Outbox, a_result_that_the_server_cannot_take_becomes_a_failure_once) {
  Outbox outbox;
  outbox.add(AttemptOutput{success(0)});
  EXPECT_TRUE(outbox.reject_first("too large"));
  const wire::Report report = batch_of(outbox).reports.at(0);
  EXPECT_EQ(report.outcome, wire::Outcome::failed);
  EXPECT_EQ(report.error, "too large");
  EXPECT_TRUE(report.result.text.is_null());
  EXPECT_FALSE(outbox.reject_first("too large"));
}

}  // namespace
}  // namespace promptherd::worker
