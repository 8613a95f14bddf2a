#include "server/metrics/forecast.hpp"

#include <cmath>
#include <numeric>
#include <set>

#include "common/base/error.hpp"
#include "common/base/loops.hpp"
#include "common/wire/flags.hpp"
#include "server/metrics/batch_cost.hpp"
#include "server/metrics/views.hpp"

namespace promptherd {
namespace {

struct Interval {
  Interval scaled(double factor, double offset = 0) const {
    return {estimate * factor + offset, low * factor + offset, high * factor + offset};
  }
  Json to_json() const { return {{"estimate", estimate}, {"low", low}, {"high", high}}; }

  double estimate = 0;
  double low = 0;
  double high = 0;
};

struct PilotSample {
  std::vector<double> bytes;  // One for each prompt.
  double cut = 0;
  double failed = 0;
  std::vector<Flight> flights;
  std::set<std::int64_t> workers;
};

PilotSample read_sample(Database& db, CampaignId id) {
  PilotSample sample;
  // A result is stored once in the database, and a file once on disk.
  Rows prompts = db.query(R"sql(
    SELECT state, coalesce(flags, 0) AS flags,
           length(CAST(prompt || coalesce(p.meta, '') || coalesce(text, '') || coalesce(r.meta, '') || coalesce(extras, '') AS BLOB)) +
             coalesce(length(embedding), 0) + (SELECT total(value ->> 'size') FROM json_each(files)) AS bytes
    FROM pilot_prompts s CROSS JOIN prompts p USING (campaign_id, prompt_index) LEFT JOIN results r USING (campaign_id, prompt_index)
    WHERE s.campaign_id = ?1 AND state IN ('done', 'failed'))sql",
                          {id});
  while (prompts.next()) {
    constexpr double bytes_of_rows = 150;  // With their indexes.
    sample.bytes.push_back(prompts.real("bytes") + bytes_of_rows);
    sample.cut += (prompts.integer("flags") & (wire::flag_cut | wire::flag_loop)) != 0 ? 1 : 0;
    sample.failed += prompts.text("state") == "failed" ? 1 : 0;
  }
  Rows attempts = db.query(R"sql(
    SELECT worker_id, a.started_at / 1000.0 AS start, a.ended_at / 1000.0 AS finish,
           iif(a.outcome = 'done', coalesce(CAST(r.meta ->> 'completion_tokens' AS REAL), 0), 0) AS steps
    FROM pilot_prompts s CROSS JOIN attempts a USING (campaign_id, prompt_index) CROSS JOIN leases l ON l.id = a.lease_id
         LEFT JOIN results r ON r.campaign_id = s.campaign_id AND r.prompt_index = s.prompt_index
    WHERE s.campaign_id = ?1 AND a.outcome <> 'lost')sql",
                           {id});
  while (attempts.next()) {
    sample.flights.push_back(
        {attempts.integer("worker_id"), attempts.real("start"), attempts.real("finish"), attempts.real("steps")});
    sample.workers.insert(attempts.integer("worker_id"));
  }
  return sample;
}

double sum_of(const std::vector<double>& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

// Half the width of the interval for the mean of all, relative to the mean of these. `taken` is their share of all.
double relative_margin(const std::vector<double>& values, double taken) {
  const auto count = static_cast<double>(values.size());
  const double mean = sum_of(values) / count;
  if (count < 2 || mean <= 0) return taken < 1 ? 1 : 0;
  double squares = 0;
  for (const double value : values) squares += std::pow(value - mean, 2);
  const double quantile = 1.96 + 2.4 / (count - 1) + 3 / std::pow(count - 1, 2);  // Near that of Student's t.
  return quantile * std::sqrt(squares / (count - 1) / count * std::max(0.0, 1 - taken)) / mean;
}

// Wilson's interval.
Interval share_of(double hits, double count, double taken) {
  const double share = hits / count;
  const double spread = 1.96 * 1.96 * std::max(0.0, 1 - taken) / count;
  const double middle = (share + spread / 2) / (1 + spread);
  const double margin = std::sqrt(spread * share * (1 - share) + spread * spread / 4) / (1 + spread);
  return {share, std::clamp(middle - margin, 0.0, share), std::clamp(middle + margin, share, 1.0)};
}

// A few answers that run on to their limit can cost more than all the others, and a sample may have none of them. This
// is how much longer the mean answer would be, relative to the sample's, if so many more of all were cut.
double growth_by_cuts(const PilotSample& sample, std::int64_t token_limit, double more_cut) {
  double tokens = 0;
  for (const Flight& flight : sample.flights) tokens += flight.steps;
  if (tokens <= 0) return 0;
  const double mean = tokens / static_cast<double>(sample.bytes.size());
  return more_cut * std::max(0.0, static_cast<double>(token_limit) / mean - 1);
}

// 0 if it is unknown.
std::int64_t token_limit_of(const Json& params) {
  if (const Json* limit = find_member(params, "max_tokens"); limit != nullptr && limit->is_number_integer())
    return *limit;
  return params.value("stop_loops", Json()) == true ? longest_answer : 0;
}

// The batches of a long run are full, but for those at its end.
Interval computing_seconds(const PilotSample& sample, std::int64_t capacity, double taken, double growth) {
  const BatchCost cost = analyse_batches(sample.flights, capacity);
  std::vector<double> weights;
  weights.reserve(sample.flights.size());
  for (const Flight& flight : sample.flights) weights.push_back(flight.steps);
  const double margin = relative_margin(sum_of(weights) > 0 ? weights : cost.shares, taken);
  const auto whole = [&](double waste, double error) {
    return cost.busy_seconds + std::max(0.0, (cost.busy_seconds - waste) * ((1 + error) / taken - 1));
  };
  return {whole(cost.waste, 0), whole(cost.most_waste, -margin), whole(cost.least_waste, std::hypot(margin, growth))};
}

// From a job's start until its engine is ready.
double start_seconds(Database& db, const Campaign& campaign) {
  const auto until_call = db.integer(R"sql(
    SELECT min(registered_at - started_at) FROM campaign_jobs CROSS JOIN jobs j ON j.id = job_id CROSS JOIN workers USING (job_id)
    WHERE campaign_id = ?1)sql",
                                     {campaign.id});
  return in_seconds(campaign.load_time + Duration(std::max<std::int64_t>(until_call.value_or(0), 0)));
}

}  // namespace

Json forecast(Database& db, const Campaign& campaign, std::int64_t most_workers) {
  const PilotSample sample = read_sample(db, campaign.id);
  if (sample.bytes.empty() || sample.flights.empty())
    fail(ErrorKind::conflict, "{} has no pilot of which a prompt has ended. To start one, <<@pass pilot 50>>.",
         campaign_label(campaign.id));
  const Json& updated = campaign.spec.updated;
  const std::int64_t carried = updated.is_null() ? 0 : updated.value("kept", 0) - updated.value("unfinished", 0);
  const auto count = static_cast<double>(sample.bytes.size());
  const std::int64_t prompts = std::max(campaign.counts.total() - campaign.refused - carried, std::ssize(sample.bytes));
  const double taken = count / static_cast<double>(prompts);

  const Interval cut = share_of(sample.cut, count, taken);
  const std::int64_t token_limit = token_limit_of(campaign.spec.effective_params);
  const double growth = growth_by_cuts(sample, token_limit, cut.high - cut.estimate);
  const Interval busy = computing_seconds(
      sample, db.integer("SELECT capacity FROM campaigns WHERE id = ?1", {campaign.id}).value_or(0), taken, growth);
  const double start = start_seconds(db, campaign);
  // A further job is asked for only if it would compute for as long as it loads.
  const double workers =
      std::clamp(std::floor(busy.estimate / std::max(start, 1.0)), 1.0,
                 static_cast<double>(std::max<std::int64_t>(std::min(most_workers, campaign.chunks), 1)));
  const Allocation& so_far = campaign.allocation;
  const double lanes = so_far.gpu_seconds > 0 ? static_cast<double>(campaign.spec.gpus_per_engine) : 1;
  const double starts = start * (static_cast<double>(sample.workers.size()) + (taken < 1 ? workers : 0));
  const Json energy = view_campaign_energy(db, campaign.id);
  const bool is_metered = energy.at("joules").is_number() && energy.at("gpu_seconds") > 0;
  const double margin = relative_margin(sample.bytes, taken);
  return {{"sample", sample.bytes.size()},
          {"prompts", prompts},
          {"workers", std::llround(workers)},
          {"gpu_hours", so_far.gpu_seconds > 0 ? busy.scaled(lanes / 3600, starts * lanes / 3600).to_json() : Json()},
          {"computing_seconds", busy.scaled(lanes).to_json()},
          {"seconds", busy.scaled(1 / workers, start).to_json()},
          {"joules", is_metered
                         ? busy.scaled(lanes * energy.value("joules", 0.0) / energy.value("gpu_seconds", 1.0)).to_json()
                         : Json()},
          {"bytes", Interval{1, std::max(taken, 1 - margin), 1 + std::hypot(margin, growth)}
                        .scaled(sum_of(sample.bytes) / taken)
                        .to_json()},
          {"token_limit", growth > 0.5 ? Json(token_limit) : Json()},
          {"cut", cut.to_json()},
          {"failed", share_of(sample.failed, count, taken).to_json()}};
}

}  // namespace promptherd
