#include "common/wire/worker_protocol.hpp"

#include <cmath>

#include "common/base/error.hpp"

namespace promptherd::wire {

// NOLINTBEGIN(modernize-avoid-c-arrays)
NLOHMANN_JSON_SERIALIZE_ENUM(Outcome, {{Outcome::failed, "failed"},
                                       {Outcome::refused, "refused"},
                                       {Outcome::suspected, "suspected"},
                                       {Outcome::done, "done"}})
// NOLINTEND(modernize-avoid-c-arrays)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Container, runtime, image, mounts, options, engine)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Ticket, job, addresses, token, device, gpus, gpus_per_engine, cpus,
                                                scratch, idle_timeout_ms, orphan_timeout_ms, walltime_ms,
                                                max_walltime_ms, fingerprint, container, grant_variable, gpu_ids, moved,
                                                engine, sends_log)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Registration, protocol, session, host, pid, gpu)
// A JSON object copies its members as it grows, so the largest member of each message comes last.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Welcome, worker)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(EngineSpec, key, command, folder, config, load_timeout_ms, outputs,
                                                paths, name, concurrency)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ResultFile, name, size, sha256)

// NOLINTBEGIN(misc-use-internal-linkage): they must be found beside Prompt.
// Most prompts have few of their members, and thousands travel in a second.
void to_json(Json& json, const Prompt& prompt) {
  json = {{"index", prompt.index}, {"seed", prompt.seed}};
  const auto add = [&](const char* key, const auto& value) {
    if (!value.empty()) json[key] = value;
  };
  if (prompt.alone) json["alone"] = true;
  add("params", prompt.params);
  add("attachments", prompt.attachments);
  add("meta", prompt.meta);
  add("turns", prompt.turns);
  add("messages", prompt.messages);
  add("text", prompt.text);
}

void from_json(const Json& json, Prompt& prompt) {
  const auto take = [&](const char* key, auto& value) {
    if (const Json* member = find_member(json, key)) value = member->get<std::remove_reference_t<decltype(value)>>();
  };
  take("index", prompt.index);
  take("seed", prompt.seed);
  take("alone", prompt.alone);
  take("params", prompt.params);
  take("attachments", prompt.attachments);
  take("meta", prompt.meta);
  take("turns", prompt.turns);
  take("messages", prompt.messages);
  take("text", prompt.text);
}
// NOLINTEND(misc-use-internal-linkage)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Lease, id, campaign, engine, params, prompt_timeout_ms, prompts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Result, flags, text, files, meta, extras)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Report, lease, campaign, index, outcome, error, duration_ms, result)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Release, lease, reason, load_failed, prompts, container_failed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Gauge, min, mean, max, last)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(GpuIdentity, uuid, name, driver, memory_bytes, share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Sample, number, age_ms, gauges)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LeaseUsage, lease, seconds, metered, joules, images, tokens)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Usage, meter, sequence, loading_seconds, computing_seconds,
                                                idle_seconds, engine_measured, engine_cpu_seconds, engine_peak_bytes,
                                                has_gpu, gpu, problem, fault, energy_source, joules, idle_joules,
                                                loading_joules, measured_joules, gauges, counters, xids, samples,
                                                leases)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(EngineFacts, dtype, software, written_files, reads_meta)

// NOLINTBEGIN(misc-use-internal-linkage): they must be found beside the types.
template <class Value>
void to_json(Json& json, const std::optional<Value>& value) {
  json = value ? Json(*value) : Json();
}

template <class Value>
void from_json(const Json& json, std::optional<Value>& value) {
  if (!json.is_null()) value = json.get<Value>();
}
// NOLINTEND(misc-use-internal-linkage)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SyncRequest, worker, held, releases, engine_key, engine_ready, loads,
                                                want, idle_ms, obstacle, leaving, usage, capacity, spare, prompt_ms,
                                                other_gpus, engine, reports)

// NOLINTBEGIN(misc-use-internal-linkage): they must be found beside Lease.
void to_json(Json& json, const std::vector<Lease>& leases) {
  json = Json::array();
  const Lease* previous = nullptr;
  for (const Lease& lease : leases) {
    Json& entry = json.emplace_back();
    if (previous != nullptr && previous->campaign == lease.campaign) {
      entry["id"] = lease.id;
      entry["prompts"] = lease.prompts;
    } else {
      if (lease.task) entry["task"] = name_of(*lease.task);
      to_json(entry, lease);
    }
    previous = &lease;
  }
}

void from_json(const Json& json, std::vector<Lease>& leases) {
  Lease shared;
  for (const Json& entry : json) {
    if (entry.contains("campaign")) {
      Lease& lease = leases.emplace_back(entry.get<Lease>());
      if (entry.contains("task")) lease.task = task_named(entry.at("task").get<std::string>());
      shared = lease;
      shared.prompts.clear();
    } else {
      Lease& lease = leases.emplace_back(shared);
      entry.at("id").get_to(lease.id);
      entry.at("prompts").get_to(lease.prompts);
    }
  }
}
// NOLINTEND(misc-use-internal-linkage)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SyncReply, recalled, closed, heartbeat_ms, stop, give_back,
                                                next_call_ms, leases)

namespace {

// The library would cast any number to any other, and sums of the largest would overflow.
void check_numbers(const Json& value, bool takes_fractions) {
  if (value.is_number() && (std::abs(value.get<double>()) > 1e17 || (value.is_number_float() && !takes_fractions)))
    refuse("the message does not follow the worker protocol: {} does not fit its place.", describe_json(value));
  if (value.is_array()) {
    for (const Json& item : value) check_numbers(item, takes_fractions);
  }
  if (!value.is_object()) return;
  for (const auto& [name, member] : value.get_ref<const Json::object_t&>()) {
    const std::string_view key = name;
    const bool is_free = !takes_fractions && (key == "config" || key == "params" || key == "meta" || key == "text" ||
                                              key == "messages" || key == "extras");
    if (!is_free) check_numbers(member, takes_fractions || key == "usage" || key == "other_gpus");
  }
}

}  // namespace

std::string SyncRequest::gpu_fault() const {
  if (usage && !usage->fault.empty()) return usage->fault;
  const auto faulty = std::ranges::find_if(other_gpus, [](const Usage& other) { return !other.fault.empty(); });
  return faulty == other_gpus.end() ? "" : faulty->fault;
}

template <class Message>
std::string encode(const Message& message) {
  return dump_json(message);
}

template <class Message>
Message decode(std::string_view text) {
  try {
    const Json message = parse_json(text, "the message", max_message_depth);
    check_numbers(message, false);
    return message.get<Message>();
  } catch (const Json::exception& error) {
    refuse("the message does not follow the worker protocol: {}.", error.what());
  }
}

template std::string encode(const Ticket&);
template std::string encode(const Registration&);
template std::string encode(const Welcome&);
template std::string encode(const SyncRequest&);
template std::string encode(const SyncReply&);
template Ticket decode(std::string_view);
template Registration decode(std::string_view);
template Welcome decode(std::string_view);
template SyncRequest decode(std::string_view);
template SyncReply decode(std::string_view);

}  // namespace promptherd::wire
