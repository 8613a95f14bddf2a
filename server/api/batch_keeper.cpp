#include "server/api/batch_keeper.hpp"

#include <exception>

#include <fcntl.h>

#include "common/base/error.hpp"
#include "common/system/log.hpp"
#include "server/batches/batch_request.hpp"
#include "server/batches/files.hpp"
#include "server/batches/output.hpp"
#include "server/campaigns/stepwise.hpp"
#include "server/intake/batch_file.hpp"
#include "server/intake/uploads.hpp"

namespace promptherd::api {
namespace {

using namespace std::chrono_literals;

BatchEnd failure(std::string_view code, const std::string& message) {
  return {"failed", Json::array({{{"code", code}, {"line", nullptr}, {"message", message}, {"param", nullptr}}})};
}

// Returns the upload's id.
std::string upload_copy(const Home& home, const std::string& file_id) {
  IncomingUpload upload(home.uploads_folder(), file_id, "jsonl");
  File file(home.batch_files_folder() / file_id, O_RDONLY);
  for (std::string piece; !(piece = file.read()).empty();) upload.write(piece);
  return upload.commit().at("id");
}

}  // namespace

BatchKeeper::BatchKeeper(Services& services)
    : services_(services), ticker_("tend the batches", 250ms, [this] { pass(); }) {}

void BatchKeeper::pass() {
  sweep_batch_files(services_.store, services_.home.batch_files_folder(), wall_clock());
  std::erase_if(failed_at_, [](const auto& entry) { return elapsed_since(entry.second) > 30s; });
  for (const Batch& batch : services_.store.read([](Database& db) { return open_batches(db); })) {
    if (services_.lifetime.ending() != Lifetime::Ending::none) return;
    if (failed_at_.contains(batch.id)) continue;
    try {
      batch.campaign ? follow(batch, *batch.campaign) : start(batch);
    } catch (const std::exception& error) {
      log::warn("cannot go on with {}: {}", batch.id, error.what());
      failed_at_[batch.id] = Stopwatch::now();
    }
  }
}

void BatchKeeper::start(const Batch& batch) {
  auto under_way = submissions_.extract(batch.id);  // Dropping it stops the download.
  const auto made = services_.store.read(
      [&](Database& db) { return db.integer("SELECT id FROM campaigns WHERE idempotency_key = ?1", {batch.id}); });
  if (made) {
    services_.store.write([&](Database& db) { link_campaign(db, batch.id, *made, wall_clock()); });
  } else if (batch.status == "cancelling" || wall_clock() >= batch.expires_at) {
    end(batch, {batch.status == "cancelling" ? "cancelled" : "expired"});
  } else {
    try {
      const http::Response response = under_way ? under_way.mapped()() : submit(batch);
      if (response.later) submissions_[batch.id] = response.later->resume;
    } catch (const Error& error) {
      // A full disk may be mended, and the next server may do what this one no longer will.
      if (error.kind() == ErrorKind::storage || services_.lifetime.ending() != Lifetime::Ending::none) throw;
      end(batch, failure("invalid_request", error.what()));
    }
  }
}

http::Response BatchKeeper::submit(const Batch& batch) {
  const std::string& file_id = batch.request.input_file;
  const BatchSurvey survey =
      survey_batch_file(find_batch_file(services_.home.batch_files_folder(), file_id), batch.request.endpoint);
  if (!survey.errors.empty()) {
    end(batch, {"failed", survey.errors});
    return {};
  }
  Json body = submission_for(batch, survey.model);
  body["upload"] = upload_copy(services_.home, file_id);
  services_.store.write([&](Database& db) { name_model(db, batch.id, survey.model); });
  return submit_campaign(services_, {.headers = {{"idempotency-key", batch.id}}, .body = dump_json(body)});
}

void BatchKeeper::follow(const Batch& batch, CampaignId campaign) {
  Store& store = services_.store;
  const auto unfinished = store.read(
      [&](Database& db) { return db.integer("SELECT pending + running FROM campaigns WHERE id = ?1", {campaign}); });
  if (!unfinished) {
    end(batch, failure("campaign_deleted", "its campaign " + campaign_label(campaign) + " was deleted."));
  } else if (*unfinished == 0) {
    store.write([&](Database& db) { begin_finalizing(db, batch.id, wall_clock()); });
    finalize_batch(batch, {store, services_.result_files, campaign}, services_.home.batch_files_folder(), closing_);
  } else if (batch.status == "cancelling" || wall_clock() >= batch.expires_at) {
    store.write([&](Database& db) { mark_overdue(db, batch.id); });
    cancel_stepwise(store, campaign, wall_clock());
    services_.changes.ring();
  }
}

void BatchKeeper::end(const Batch& batch, const BatchEnd& how) {
  services_.store.write([&](Database& db) { end_batch(db, batch.id, how, wall_clock()); });
}

}  // namespace promptherd::api
