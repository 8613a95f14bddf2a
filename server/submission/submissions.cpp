#include "server/submission/submissions.hpp"

#include "common/system/hash.hpp"
#include "server/campaigns/control.hpp"
#include "server/hooks/hooks.hpp"
#include "server/intake/batch_file.hpp"
#include "server/intake/checked_prompts.hpp"
#include "server/submission/engine_version.hpp"
#include "server/submission/engines/named_engine.hpp"
#include "server/submission/fetch_model.hpp"
#include "server/submission/request.hpp"

namespace promptherd {

struct Submission {
  RequestMark mark;
  Json body;  // To be stored, if it comes to that.
  CampaignSpec spec;
  bool paused = false;
  std::optional<Hooks> hooks;
  std::optional<GivenPrompts> given;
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

// A prompt's own parameters may change another's default, which the prompt then keeps as its own. The campaign's `raw`
// and `system` were checked with its model, so `facts` is asked only if a prompt has its own.
CheckedPrompts::Completion completion_for(const CampaignSpec& spec, const Declaration& engine,
                                          std::function<ModelFacts()> facts) {
  return [&spec, &engine, facts = std::move(facts), model = std::optional<ModelFacts>()](NewPrompt& prompt) mutable {
    if (!engine.task) return;
    Json given = spec.params;
    if (prompt.params.is_object()) given.update(prompt.params);
    const Json effective = engine.effective(given);
    Declaration::check_together(effective);
    for (const auto& [name, value] : effective.items()) {
      if (prompt.params.contains(name) || spec.effective_params.value(name, Json()) != value)
        prompt.params[name] = value;
    }
    if (prompt.messages.is_null() && !prompt.params.contains("raw") && !prompt.params.contains("system")) return;
    if (!model) model = facts();
    check_chat_params(*model, effective, !prompt.messages.is_null());
  };
}

ModelFacts facts_of(const CampaignSpec& spec) {
  const NamedEngine* named = named_engine_of(spec);
  return named != nullptr ? describe_engine(*named, spec)
                          : check_model(spec.model_folder, spec.model, CheckDepth::configuration);
}

void settle_engine(Submission& submission, const ModelFacts& facts) {
  CampaignSpec& spec = submission.spec;
  if (spec.task && spec.task != facts.engine.task)
    refuse_field("task", "{} cannot do the task {}. Leave <<@task>> out.", spec.model, name_of(*spec.task));
  submission.engine = facts.engine;
  submission.notices = facts.notices;
  spec.task = facts.engine.task;
  spec.engine_command = facts.command;
  facts.engine.check(spec.params, ParamScope::campaign);
  spec.effective_params = facts.engine.effective(spec.params);
  Declaration::check_together(spec.effective_params);
  if (spec.task == Task::generate) check_chat_params(facts, spec.effective_params, false);
}

}  // namespace

Submissions::Submissions(Home home, Store& store, ConfigFile& config, Fleet& fleet, ChangeSignal& changes)
    : home_(std::move(home)),
      store_(store),
      config_(config),
      fleet_(fleet),
      to_resume_(store.read(waiting_submissions)),
      downloads_(changes),
      ticker_("resume the submissions", 200ms, [this] { resume_stored(); }) {}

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

PendingSubmission Submissions::start(const std::string& body, const RequestMark& mark, SubmissionId stored,
                                     const CheckWanted& check_wanted) {
  const auto submission = std::make_shared<Submission>();
  submission->mark = mark;
  submission->stored = stored;
  Json fields = parse_fields(body, all_fields());
  take_model_from_batch_file(fields, home_.uploads_folder());
  const auto config = config_.reload();
  const CampaignSpec& spec = submission->spec = read_spec(fields, *config);
  fields["cwd"] = spec.cwd;  // The next server may run in another folder.
  if (!spec.model.empty()) submission->body = fields;
  submission->given.emplace(fields, home_.uploads_folder());
  submission->hooks = read_hooks(fields, spec.cwd);
  submission->paused = fields.value("paused", Json()) == true;
  for (const std::string& pool : spec.pools) fleet_.check_pool(config->pool(pool).for_engines_of(spec.gpus_per_engine));

  if (spec.model.empty()) {
    if (const NamedEngine* named = named_engine_of(spec)) settle_engine(*submission, describe_engine(*named, spec));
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
      spec.params = known.params;
      settle_engine(submission, known.facts);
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
  spec.engine_version = find_engine_version(store_, home_.folder, spec, submission.engine, check_wanted).digest();
  const Admissions::Terms terms{submission.mark, count_workers(spec, *config_.current()), check_wanted};
  Admitted& admitted = submission.admitted =
      admissions_.create(store_, spec, *submission.prompts, terms, [&](Database& db, CampaignId id) {
        if (submission.stored != 0 && !remove_submission(db, submission.stored))
          fail(ErrorKind::conflict, "the submission was withdrawn.");
        store_declaration(db, id, submission.engine);
        set_hooks(db, id, submission.hooks);
        if (submission.paused) pause_campaign(db, id);
      });
  if (admitted.is_new) {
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
  const CheckedPrompts prompts(GivenPrompts(fields, home_.uploads_folder()), engine, spec.seed, home_.uploads_folder(),
                               completion_for(spec, engine, [&] { return facts_of(spec); }), check_wanted);
  before_storing();
  Admitted admitted =
      admissions_.append(store_, id, prompts, {mark, count_workers(spec, *config_.current()), check_wanted});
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
      view.update({{"bytes_done", bytes.bytes_done}, {"bytes_total", bytes.bytes_total}});
    });
  });
}

bool Submissions::has_work() { return fleet_.is_awake() && !store_.read(waiting_submissions).empty(); }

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

void announce_work(Store& store, Fleet& fleet, CampaignId id) {
  store.write([&](Database& db) {
    for (const std::string& pool : load_campaign(db, id).spec.pools) clear_trouble(db, pool);
    forget_block(db, id);
  });
  fleet.wake();
}

}  // namespace promptherd
