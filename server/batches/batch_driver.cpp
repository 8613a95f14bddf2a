#include "server/batches/batch_driver.hpp"

#include <exception>

#include <fcntl.h>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/log.hpp"
#include "server/batches/batch_request.hpp"
#include "server/batches/files.hpp"
#include "server/batches/output.hpp"
#include "server/campaigns/stepwise.hpp"
#include "server/intake/batch_file.hpp"
#include "server/intake/uploads.hpp"

namespace promptherd {
namespace {

Json batch_error(const Error& error) {
  const ErrorData& data = error.data();
  return {{"code", data.code.empty() ? "invalid_request" : data.code},
          {"line", data.line == 0 ? Json() : Json(data.line)},
          {"message", error.what()},
          {"param", text_or_json_null(data.field)}};
}

BatchEnd failure(const Error& error) { return {"failed", Json::array({batch_error(error)})}; }

// Returns the upload's id.
std::string upload_copy(const Home& home, const std::string& file_id) {
  IncomingUpload upload(home.uploads_folder(), file_id, "jsonl");
  File file(home.batch_files_folder() / file_id, O_RDONLY);
  for (std::string piece; !(piece = file.read()).empty();) upload.write(piece);
  return upload.commit().at("id");
}

}  // namespace

BatchDriver::BatchDriver(Home home, Store& store, Submissions& submissions, ChangeSignal& changes)
    : home_(std::move(home)),
      result_files_(home_.results_folder()),
      store_(store),
      submissions_(submissions),
      changes_(changes),
      ticker_("tend the batches", 250ms, [this] { pass(); }) {}

void BatchDriver::pass() {
  sweep_batch_files(store_, home_.batch_files_folder(), wall_clock());
  std::erase_if(failed_at_, [](const auto& entry) { return elapsed_since(entry.second) > 30s; });
  for (const Batch& batch : store_.read(open_batches)) {
    if (closing_) return;
    if (failed_at_.contains(batch.id)) continue;
    try {
      batch.campaign ? follow(batch, *batch.campaign) : start(batch);
    } catch (const std::exception& error) {
      log::warn("cannot go on with {}: {}", batch.id, error.what());
      failed_at_[batch.id] = Stopwatch::now();
    }
  }
}

void BatchDriver::start(const Batch& batch) {
  auto earlier = pending_.extract(batch.id);
  if (const auto made = store_.read(campaign_with_key, batch.id)) {
    outages_.erase(batch.id);
    store_.write([&](Database& db) { link_campaign(db, batch.id, *made, wall_clock()); });
  } else if (batch.status == "cancelling" || wall_clock() >= batch.expires_at) {
    submissions_.withdraw(store_.read(submission_with_key, batch.id).value_or(0));
    // It may have become a campaign at the last moment, and the next pass then cancels that.
    if (store_.read(campaign_with_key, batch.id)) return;
    end(batch, {batch.status == "cancelling" ? "cancelled" : "expired"});
  } else if (!outages_.contains(batch.id) || Stopwatch::now() >= outages_.at(batch.id).next_try) {
    try {
      const auto pending = earlier ? earlier.mapped() : submit(batch);
      if (pending && pending->is_over()) {
        submissions_.outcome_of(*pending);
      } else if (pending) {
        pending_.emplace(batch.id, *pending);
      }
    } catch (const Error& error) {
      // A full disk may be mended, and the next server may do what this one no longer will.
      if (error.kind() == ErrorKind::storage || closing_) throw;
      error.kind() == ErrorKind::unavailable ? wait_out(batch, error) : end(batch, failure(error));
    }
  }
}

// The batch is not at fault, so it is tried again until its window ends.
void BatchDriver::wait_out(const Batch& batch, const Error& error) {
  Outage& outage = outages_[batch.id];
  const Duration delay = backoff(++outage.failures, 1s, 5min);
  outage.next_try = Stopwatch::now() + delay;
  log::warn("{} is tried again in {}: {}", batch.id, format_duration(delay), error.what());
  Json cause = batch_error(error);
  cause["code"] = "temporarily_unavailable";
  store_.write([&](Database& db) { note_outage(db, batch.id, Json::array({cause})); });
}

// Empty if its file has ended the batch.
std::optional<PendingSubmission> BatchDriver::submit(const Batch& batch) {
  const std::string& file_id = batch.request.input_file;
  const BatchSurvey survey =
      survey_batch_file(find_batch_file(home_.batch_files_folder(), file_id), batch.request.endpoint);
  if (!survey.errors.empty()) {
    BatchEnd failed{"failed"};
    for (const Error& error : survey.errors) failed.errors.push_back(batch_error(error));
    end(batch, failed);
    return {};
  }
  Json body = submission_for(batch, survey.model);
  body["upload"] = upload_copy(home_, file_id);
  store_.write([&](Database& db) { name_model(db, batch.id, survey.model); });
  return submissions_.submit(dump_json(body), batch.id, [this] {
    if (closing_) fail(ErrorKind::unavailable, "the server is stopping.");
  });
}

void BatchDriver::follow(const Batch& batch, CampaignId campaign) {
  const auto unfinished = store_.read(
      [&](Database& db) { return db.integer("SELECT pending + running FROM campaigns WHERE id = ?1", {campaign}); });
  if (!unfinished) {
    end(batch, failure({ErrorKind::not_found,
                        "its campaign " + campaign_label(campaign) + " was deleted.",
                        {"campaign_deleted"}}));
  } else if (*unfinished == 0) {
    store_.write([&](Database& db) { begin_finalizing(db, batch.id, wall_clock()); });
    finalize_batch(batch, {store_, result_files_, campaign}, home_.batch_files_folder(), closing_);
  } else if (batch.status == "cancelling" || wall_clock() >= batch.expires_at) {
    store_.write([&](Database& db) { mark_overdue(db, batch.id); });
    cancel_stepwise(store_, campaign, wall_clock());
    changes_.raise();
  }
}

void BatchDriver::end(const Batch& batch, const BatchEnd& how) {
  outages_.erase(batch.id);
  store_.write([&](Database& db) { end_batch(db, batch.id, how, wall_clock()); });
}

}  // namespace promptherd
