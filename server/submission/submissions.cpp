#include "server/submission/submissions.hpp"

#include "common/base/json_text.hpp"
#include "common/system/hash.hpp"
#include "server/campaigns/control.hpp"
#include "server/campaigns/pilot.hpp"
#include "server/hooks/hooks.hpp"
#include "server/intake/batch_file.hpp"
#include "server/intake/checked_prompts.hpp"
#include "server/intake/preview.hpp"
#include "server/intake/shuffle.hpp"
#include "server/submission/engines/named_engine.hpp"
#include "server/submission/fetch_model.hpp"
#include "server/submission/login_node.hpp"
#include "server/submission/request.hpp"
#include "server/submission/settling.hpp"
#include "server/submission/update.hpp"

namespace promptherd {

struct Submission {
  RequestMark mark;
  Json body;    // To be stored, if it comes to that.
  Json fields;  // The same, but for a list of prompts.
  CampaignSpec spec;
  std::optional<Campaign> earlier;  // The one that it updates.
  std::optional<Chain> chain;
  bool is_on_login_node = false;
  std::optional<Hooks> hooks;
  std::unique_ptr<GivenPrompts> given;
  Declaration engine = Declaration::of_own_engine();
  std::unique_ptr<CheckedPrompts> prompts;
  std::vector<std::string> notices;
  SubmissionId stored = 0;
  Admitted admitted;
};

namespace {

RequestMark mark_of(const std::string& body, const std::string& key) {
  if (key.size() > 255) refuse("the Idempotency-Key is longer than 255 bytes. Use a shorter one.");
  return {key, sha256(body)};
}

bool is_on(const Json& fields, const char* key) { return fields.value(key, Json()) == true; }

// It becomes the submission's engine.
void take_engine(Submission& submission, const ModelFacts& facts) {
  const std::string date = submission.earlier ? text_or_empty(submission.earlier->spec.effective_params, "date") : "";
  submission.engine = settle_engine(submission.spec, facts, date);
  submission.notices = facts.notices;
  // An image model would draw over its source's images, which it does only if it is asked to.
  if (submission.chain && facts.engine.task == Task::generate && !facts.picture_types.empty()) {
    submission.given->pass_files(submission.fields);
    submission.chain->body[sees_pictures_key] = true;
  }
}

// For one that has no model to fetch.
void take_own_engine(Submission& submission) {
  if (const NamedEngine* named = named_engine_of(submission.spec))
    take_engine(submission, describe_engine(*named, submission.spec));
}

}  // namespace

Submissions::Submissions(Home home, Store& store, ConfigFile& config, Fleet& fleet, ChangeSignal& changes)
    : home_(std::move(home)),
      store_(store),
      config_(config),
      fleet_(fleet),
      result_files_(home_.results_folder()),
      versions_(home_.folder, store, changes),
      chains_(home_, store, changes),
      to_resume_(store.read(waiting_submissions)),
      downloads_(changes),
      ticker_("resume the submissions", 200ms, [this] { resume_stored(); }),
      chain_ticker_("feed the chained campaigns", 100ms, [this] { follow_sources(); }) {}

PendingSubmission Submissions::submit(const std::string& body, const std::string& key,
                                      const CheckWanted& check_wanted) {
  const RequestMark mark = mark_of(body, key);
  if (const auto earlier = store_.read(find_submission, mark)) {
    fleet_.wake();
    PendingSubmission done{std::make_shared<Submission>()};
    done.submission->admitted = {*earlier};
    return done;
  }
  const auto stored = store_.read(submission_with_key, key);
  if (const std::scoped_lock lock(mutex_); stored) {
    const auto found = under_way_.find(*stored);
    if (found != under_way_.end() && !found->second.is_over() && found->second.submission->mark.digest == mark.digest)
      return found->second;
  }
  if (stored) withdraw(*stored);
  return start(body, mark, 0, check_wanted);
}

std::shared_ptr<Submission> Submissions::read(Json fields) {
  auto submission = std::make_shared<Submission>();
  take_model_from_batch_file(fields, home_.uploads_folder());
  const auto config = config_.reload();
  const CampaignSpec& spec = submission->spec = read_spec(fields, *config);
  fields["cwd"] = spec.cwd;  // The next server may run in another folder.
  if (!spec.model.empty()) submission->body = fields;
  const auto source = chains_.source_in(fields, takes_attachments(spec));
  if (source) {
    fields["from"] = campaign_label(source->campaign);
    submission->chain = {.source = source->campaign,
                         .source_size = store_.read(load_campaign, source->campaign).counts.total(),
                         .body = fields};
  }
  submission->given = std::make_unique<GivenPrompts>(fields, home_.uploads_folder(), source);
  submission->hooks = read_hooks(fields, spec.cwd);
  submission->is_on_login_node = falls_back_on_login_node(fields, *config);
  if (const std::string label = text_or_empty(fields, "update"); !label.empty()) {
    submission->earlier = load_predecessor(store_, label);
  } else if (is_on(fields, "keep_results")) {
    refuse_field("keep_results", "<<@keep_results>> goes with <<@update>>. Leave it out.");
  }
  for (const std::string& pool : spec.pools) fleet_.check_pool(config->pool(pool).for_engines_of(spec.gpus_per_engine));
  submission->fields = std::move(fields);
  return submission;
}

Json Submissions::preview(Json fields, const CheckWanted& check_wanted) {
  const auto is_given = [&](const char* key) { return find_member(fields, key) != nullptr; };
  if (std::ranges::none_of(std::array{"model", "server", "command", "script"}, is_given)) {
    read_pools(fields, *config_.reload());
    const std::uint32_t seed = CampaignSpec::from(fields).seed;
    return preview_prompts({fields, home_.uploads_folder(), chains_.source_in(fields, true)}, seed, {check_wanted});
  }
  const auto submission = read(std::move(fields));
  CampaignSpec& spec = submission->spec;
  Json preview;
  // A LoRA or a VAE from the Hub is left out here, and without it the engine's version cannot be told.
  const std::size_t param_count = spec.params.size();
  const auto read_prompts = [&](std::function<ModelFacts()> facts) {
    const Completion complete = completion_for(spec, submission->engine, std::move(facts));
    Json update;
    if (submission->earlier && spec.params.size() == param_count) {
      const CheckedPrompts prompts(*submission->given, submission->engine, spec.seed, home_.uploads_folder(), complete,
                                   check_wanted);
      update = foresee_update(*submission, *submission->earlier, prompts, check_wanted);
    }
    preview = preview_prompts(*submission->given, spec.seed, {check_wanted}, submission->engine, complete);
    if (!update.is_null()) preview["update"] = update;
    add_notices(preview, submission->notices);
  };
  if (spec.model.empty()) {
    take_own_engine(*submission);
    read_prompts([&] { return facts_of(spec); });
    return preview;
  }
  look_at_model(spec, check_wanted, [&](const Model& model) {
    if (submission->is_on_login_node) spare_login_node(spec, model.folder);
    spec.params = model.params;
    take_engine(*submission, model.facts);
    spec.model_folder = model.folder;
    spec.revision = model.revision;
    read_prompts([&] { return model.facts; });
  });
  return preview;
}

Json Submissions::foresee_update(Submission& submission, const Campaign& earlier, const CheckedPrompts& prompts,
                                 const CheckWanted& check_wanted) {
  versions_.learn_from(earlier.id, check_wanted);
  Update update(store_, result_files_, earlier, submission.spec, submission.engine,
                is_on(submission.fields, "keep_results"));
  update.settle_versions(versions_.search_for(submission.spec, {check_wanted}));
  return update.foresee(prompts, check_wanted);
}

PendingSubmission Submissions::start(const std::string& body, const RequestMark& mark, SubmissionId stored,
                                     const CheckWanted& check_wanted) {
  const auto submission = read(parse_fields(body, all_fields()));
  submission->mark = mark;
  submission->stored = stored;
  const CampaignSpec& spec = submission->spec;
  if (spec.model.empty()) {
    take_own_engine(*submission);
    submission->prompts = std::make_unique<CheckedPrompts>(
        *submission->given, submission->engine, spec.seed, home_.uploads_folder(),
        completion_for(spec, submission->engine, [&] { return facts_of(spec); }), check_wanted);
    admit(*submission, check_wanted);
    return {submission};
  }
  return {submission, downloads_.start(spec.model, [this, submission](const auto& download, const PullHooks& hooks) {
            fetch_and_admit({submission, download}, hooks);
          })};
}

void Submissions::fetch_and_admit(const PendingSubmission& pending, const PullHooks& hooks) {
  Submission& submission = *pending.submission;
  CampaignSpec& spec = submission.spec;
  const auto check_wanted = [&] {
    if (hooks.cancelled())
      fail(ErrorKind::unavailable, "the submission was given up, and none of its prompts were stored.");
  };
  const auto store_it = [&] {
    if (submission.stored != 0 || hooks.cancelled()) return;
    pending.download->is_detached = true;
    submission.stored = store_.write(
        [&](Database& db) { return store_submission(db, submission.mark, spec, submission.body, wall_clock()); });
    fleet_.wake();
    const std::scoped_lock lock(mutex_);
    under_way_[submission.stored] = pending;
  };
  PullHooks storing = hooks;
  storing.on_progress = [&](const PullProgress& progress) {
    if (submission.is_on_login_node) spare_login_node(spec, progress.bytes_total);
    store_it();
    hooks.on_progress(progress);
  };
  // While another process downloads the model, this one only waits.
  storing.cancelled = [&] {
    if (submission.prompts) store_it();
    return hooks.cancelled();
  };
  try {
    const Model model = fetch_model(CampaignSpec(spec), storing, [&](const Model& known) {
      if (submission.is_on_login_node) spare_login_node(spec, known.folder);
      spec.params = known.params;
      take_engine(submission, known.facts);
      submission.prompts = std::make_unique<CheckedPrompts>(
          *submission.given, submission.engine, spec.seed, home_.uploads_folder(),
          completion_for(spec, submission.engine, [&] { return known.facts; }), check_wanted);
    });
    spec.model_folder = model.folder;
    spec.revision = model.revision;
    admit(submission, check_wanted);
  } catch (const std::exception& error) {
    const auto* ours = dynamic_cast<const Error*>(&error);
    const std::string message = ours == nullptr ? error.what() : ours->marked();
    if (submission.stored != 0 && !hooks.cancelled())
      store_.write([&](Database& db) { record_submission_error(db, submission.stored, message); });
    throw;
  }
}

void Submissions::admit(Submission& submission, const CheckWanted& check_wanted) {
  CampaignSpec& spec = submission.spec;
  const Json& fields = submission.fields;
  std::optional<Update> update;
  if (submission.earlier) {
    versions_.learn_from(submission.earlier->id, check_wanted);
    update.emplace(store_, result_files_, *submission.earlier, spec, submission.engine, is_on(fields, "keep_results"));
  }
  const VersionSearch search = versions_.search_for(spec, {check_wanted});
  Versions versions;
  if (update) {
    versions = update->settle_versions(search);
  } else {
    const wire::EngineVersion version = find_engine_version(search, spec, submission.engine);
    versions[spec.engine_version = version.digest()] = version;
  }
  const Admissions::Terms terms{result_files_,
                                submission.mark,
                                count_workers(spec, *config_.current()),
                                check_wanted,
                                submission.given->source(),
                                update ? &*update : nullptr};
  Admitted& admitted = submission.admitted =
      admissions_.create(store_, spec, *submission.prompts, terms, [&](Database& db, CampaignId id) {
        if (submission.stored != 0 && !remove_submission(db, submission.stored))
          fail(ErrorKind::conflict, "the submission was withdrawn.");
        store_declaration(db, id, submission.engine);
        set_hooks(db, id, submission.hooks);
        for (const auto& [digest, version] : versions) store_version(db, id, digest, version);
        if (submission.earlier) set_successor(db, submission.earlier->id, id);
        if (submission.chain) {
          submission.chain->campaign = id;
          store_chain(db, *submission.chain);
        }
        set_limits(db, id, fields);
        if (is_on(fields, "paused")) pause_campaign(db, id);
      });
  if (admitted.is_new) {
    if (update) update->finish();
    log::info("campaign {} has {}", campaign_label(admitted.campaign), count_of(submission.prompts->count(), "prompt"));
    admitted.notices = submission.notices;
    std::ranges::copy(submission.prompts->reading().notices, std::back_inserter(admitted.notices));
  } else if (submission.stored != 0) {
    store_.write([&](Database& db) { remove_submission(db, submission.stored); });
  }
  announce_work(store_, fleet_, admitted.campaign);
}

Admitted Submissions::outcome_of(const PendingSubmission& pending) {
  try {
    if (pending.download) pending.download->outcome.get();
  } catch (const Error&) {
    if (pending.download->is_cancelled) fail(ErrorKind::conflict, "the submission was withdrawn.");
    withdraw(pending.submission->stored);
    throw;
  }
  return pending.submission->admitted;
}

Admitted Submissions::append(CampaignId id, const std::string& body, const std::string& key,
                             const CheckWanted& check_wanted, const std::function<void()>& before_storing) {
  const RequestMark mark = mark_of(body, key);
  if (store_.read(was_appended, id, mark)) {
    fleet_.wake();
    return {id};
  }
  const Campaign campaign = store_.read(load_campaign, id);
  const CampaignSpec& spec = campaign.spec;
  const Declaration engine = store_.read(load_declaration, campaign);
  Json fields = parse_fields(body, reading_fields());
  const GivenPrompts given(fields, home_.uploads_folder());
  const CheckedPrompts prompts(given, engine, spec.seed, home_.uploads_folder(),
                               completion_for(spec, engine, [&] { return facts_of(spec); }), check_wanted);
  versions_.expect_unchanged(id, false, check_wanted);
  before_storing();
  Admitted admitted =
      admissions_.append(store_, id, prompts,
                         {result_files_, mark, count_workers(spec, *config_.current()), check_wanted, given.source()});
  if (admitted.is_new) admitted.notices = prompts.reading().notices;
  announce_work(store_, fleet_, id);
  return admitted;
}

bool Submissions::withdraw(SubmissionId id) {
  const bool was_there = store_.write([&](Database& db) { return remove_submission(db, id); });
  const std::scoped_lock lock(mutex_);
  if (const auto running = under_way_.extract(id); running && !running.mapped().is_over())
    running.mapped().download->is_cancelled = true;
  return was_there;
}

Page Submissions::list(PageRange range) {
  auto progress = downloads_.progress();
  return store_.read([&](Database& db) {
    return list_submissions(db, range, [&](SubmissionId id, Json& view) {
      if (const std::scoped_lock lock(mutex_); under_way_.contains(id) && view.at("error").is_null())
        view["state"] = "downloading";
      const PullProgress& bytes = progress[view.at("model")];
      view.update({{"bytes_done", bytes.bytes_done},
                   {"bytes_total", bytes.bytes_total},
                   {"waiting", text_or_json_null(bytes.waiting)}});
    });
  });
}

bool Submissions::has_work() {
  return fleet_.is_awake() &&
         store_.read([](Database& db) { return !waiting_submissions(db).empty() || !outdated_chains(db).empty(); });
}

// The key makes an update that a restart has cut off happen once.
void Submissions::follow_sources() {
  const std::vector<CampaignId> outdated = fleet_.is_awake() ? store_.read(outdated_chains) : std::vector<CampaignId>();
  std::erase_if(following_,
                [&](const auto& entry) { return entry.second.is_over() && !is_listed(entry.first, outdated); });
  for (const CampaignId id : outdated) {
    try {
      if (!following_.contains(id))
        following_[id] = submit(dump_json(chains_.update_for(id)), "follows " + campaign_label(id), [] {});
      if (!following_[id].is_over()) continue;
      log::info("campaign {} follows its source as {}", campaign_label(id),
                campaign_label(outcome_of(following_[id]).campaign));
    } catch (const Error& error) {
      log::warn("campaign {} cannot follow the update of its source: {}", campaign_label(id), error.what());
    }
    store_.write([&](Database& db) { stop_following(db, id); });
  }
  chains_.catch_up();
}

void Submissions::resume_stored() {
  for (; fleet_.is_awake() && !to_resume_.empty(); to_resume_.erase(to_resume_.begin())) {
    const auto stored = store_.read([&](Database& db) { return find_stored_submission(db, to_resume_.front()); });
    try {
      if (!stored) continue;
      const PendingSubmission pending = start(stored->body, stored->mark, stored->id, [] {});
      const std::scoped_lock lock(mutex_);
      under_way_[stored->id] = pending;
    } catch (const Error& error) {
      store_.write([&](Database& db) { record_submission_error(db, to_resume_.front(), error.marked()); });
    }
  }
  const std::scoped_lock lock(mutex_);
  std::erase_if(under_way_, [](const auto& entry) { return entry.second.is_over(); });
}

void set_limits(Database& db, CampaignId id, const Json& fields) {
  if (const Json* hours = find_member(fields, "max_gpu_hours")) set_budget(db, id, hours->get<double>());
  const Json* size = find_member(fields, "pilot");
  if (size == nullptr) return;
  if (awaits_source(db, id))
    refuse_field("pilot",
                 "<<@pilot>> takes a sample of all prompts, and some still wait for their source. Let that end first.");
  // Its order is not that of `sample`, which has the same seed.
  const std::uint64_t seed = mix(load_campaign(db, id).spec.seed, 1);
  start_pilot(db, id, *size, [&](std::int64_t rank, std::int64_t count) {
    return static_cast<std::int64_t>(
        shuffled(static_cast<std::uint64_t>(rank), static_cast<std::uint64_t>(count), seed));
  });
}

void announce_work(Store& store, Fleet& fleet, CampaignId id) {
  store.write([&](Database& db) {
    for (const std::string& pool : load_campaign(db, id).spec.pools) clear_trouble(db, pool);
    forget_block(db, id);
  });
  fleet.wake();
}

}  // namespace promptherd
