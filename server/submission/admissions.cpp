#include "server/submission/admissions.hpp"

#include "common/base/scope_exit.hpp"
#include "server/campaigns/stepwise.hpp"
#include "server/intake/checked_prompts.hpp"
#include "server/submission/update.hpp"

namespace promptherd {
namespace {

constexpr std::size_t rows_per_step = 16'384;
constexpr std::size_t bytes_per_step = std::size_t{8} << 20U;

// The first transaction begins and the last publishes, so a few prompts take only one.
CampaignId store_in_steps(Store& store, const CheckedPrompts& prompts, std::int64_t first,
                          const Admissions::Terms& terms, const std::function<Staging(Database&)>& begin,
                          const std::function<void(Database&, const Staging&)>& publish) {
  Staging staging;
  std::vector<PromptRow> rows;
  std::size_t bytes = 0;
  std::int64_t left = prompts.count();
  Update* update = terms.update;
  const std::size_t most_rows = update == nullptr ? rows_per_step : rows_per_step / 4;  // Its matcher needs the room.
  const bool has_files = update != nullptr || !prompts.attachments().empty();
  const auto conclude = [&](Database& db) {
    Json source = terms.source;
    if (const Json& schema = prompts.reading().schema; !schema.is_null()) source["schema"] = schema;
    store_source(db, staging.campaign, source);
    publish(db, staging);
  };
  try {
    prompts.read(first, [&](CheckedPrompt&& prompt) {
      if (update != nullptr) update->match(prompt);
      PromptRow& row = prompt.row;
      bytes += row.text.size() + row.id.size() + row.params.size() + row.meta.size() + row.messages.size() +
               row.turns.size() + row.refusal.size();
      rows.push_back(std::move(row));
      if (--left > 0 && rows.size() < most_rows && bytes < bytes_per_step) return;
      store.write([&](Database& db) {
        if (staging.campaign == 0) staging = begin(db);
        if (update != nullptr) update->carry(db, staging, rows);
        stage_prompts(db, staging, rows);
        if (left == 0 && !has_files) conclude(db);
      });
      rows.clear();
      bytes = 0;
      if (update != nullptr) update->link_files(staging.campaign);
      if (left > 0) terms.check();
    });
    prompts.attachments().link_into(staging.campaign);
    if (has_files) store.write(conclude);
  } catch (...) {
    // Until a transaction has gone through, the id is not ours.
    if (left + std::ssize(rows) == prompts.count()) throw;
    if (first == 0) terms.files.remove_campaign(staging.campaign);
    try_to_clear_leftovers(store, staging.campaign);
    throw;
  }
  return staging.campaign;
}

void for_each_id(Store& store, CampaignId id, const std::function<void(const std::string&)>& visit) {
  const std::int64_t total = store.read(load_campaign, id).counts.total();
  for (std::int64_t first = 0; first < total; first += prompts_per_step) {
    for (const std::string& given :
         store.read([&](Database& db) { return given_ids(db, id, first, first + prompts_per_step); })) {
      visit(given);
    }
  }
}

}  // namespace

Admitted Admissions::create(Store& store, const CampaignSpec& settled, const CheckedPrompts& prompts,
                            const Terms& terms, const std::function<void(Database&, CampaignId)>& also) {
  CampaignSpec spec;
  const auto admit = [&]() -> Admitted {
    if (const auto earlier = store.read(find_submission, terms.mark)) return {*earlier};
    if (terms.update != nullptr) terms.update->prepare(prompts, terms.check);
    spec = settled;  // The update has had its say.
    const auto note_update = [&](Database& db) {
      if (terms.update != nullptr) spec.updated = terms.update->summary(db);
    };
    const auto begin = [&](Database& db) {
      note_update(db);
      return begin_campaign(db, spec, prompts.count(), terms.workers);
    };
    const auto publish = [&](Database& db, const Staging& staging) {
      note_update(db);
      publish_campaign(db, staging, spec, terms.mark, wall_clock());
      if (also) also(db, staging.campaign);
    };
    return {store_in_steps(store, prompts, 0, terms, begin, publish), true};
  };
  return terms.mark.key.empty() ? admit() : in_turn("key " + terms.mark.key, admit);
}

Admitted Admissions::append(Store& store, CampaignId id, const CheckedPrompts& prompts, const Terms& terms) {
  return in_turn(campaign_label(id), [&]() -> Admitted {
    if (store.read(was_appended, id, terms.mark)) return {id};
    clear_leftovers(store, id);
    prompts.check_ids([&](const auto& visit) { for_each_id(store, id, visit); });
    const auto begin = [&](Database& db) { return begin_append(db, id, prompts.count(), terms.workers); };
    const auto publish = [&](Database& db, const Staging& staging) { publish_append(db, staging, terms.mark); };
    return {store_in_steps(store, prompts, store.read(load_campaign, id).counts.total(), terms, begin, publish), true};
  });
}

Admitted Admissions::in_turn(const std::string& name, const std::function<Admitted()>& action) {
  {
    std::unique_lock lock(mutex_);
    turn_ended_.wait(lock, [&] { return busy_.insert(name).second; });
  }
  const ScopeExit end_turn([&] {
    const std::scoped_lock lock(mutex_);
    busy_.erase(name);
    turn_ended_.notify_all();
  });
  return action();
}

}  // namespace promptherd
