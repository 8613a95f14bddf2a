#include <fmt/ranges.h>
#include <unistd.h>

#include "cli/commands/commands.hpp"
#include "cli/doctor/engine_trial.hpp"
#include "cli/doctor/home.hpp"
#include "cli/doctor/node.hpp"
#include "cli/doctor/probe.hpp"
#include "cli/link/model_wait.hpp"
#include "cli/show/output.hpp"
#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/wire/campaign_fields.hpp"
#include "server/schedulers/survey.hpp"

namespace promptherd::cli {
namespace {

using enum Check::Status;

// Well within the second for which the server waits before it replaces a failed job.
constexpr Duration poll_pause = 150ms;

// A worker that found no server may get through at its next try.
constexpr Duration route_grace = 3s;

// For the scheduler to end a job, and for the server to notice.
constexpr Duration ending_time = 60s;

Duration timeout_of(const Arguments& arguments) { return arguments.duration("timeout").value_or(15min); }

Json find_pool(Connection& connection, const std::string& wanted) {
  std::vector<std::string> names;
  for (const Json& pool : get_items(connection, "/pools")) {
    if (wanted.empty() ? pool.value("default", false) : text_of(pool, "name") == wanted) return pool;
    names.push_back(text_of(pool, "name"));
  }
  if (wanted.empty()) refuse("there are several pools ({}). Choose one with --pool.", fmt::join(names, ", "));
  refuse("there is no pool '{}'. {} {} adds one.", shorten(wanted, 60), suggest(wanted, names),
         connection.hint("init"));
}

// Empty unless this host has a scheduler's commands and no pool uses one.
std::string describe_missing_pool(Connection& connection) {
  const std::string program = find_submit_program();
  const auto is_local = [](const Json& pool) { return pool.at("scheduler") == "local"; };
  if (program.empty() || !std::ranges::all_of(get_items(connection, "/pools"), is_local)) return "";
  return fmt::format("Only this host was tested: no cluster pool exists, though {} is installed. {} creates one.",
                     program, connection.hint("init"));
}

fs::path hub_cache() {
  if (const auto folder = variable("HF_HUB_CACHE")) return *folder;
  if (const auto folder = variable("HUGGINGFACE_HUB_CACHE")) return *folder;
  if (const auto folder = variable("HF_HOME")) return fs::path(*folder) / "hub";
  return fs::path(variable("XDG_CACHE_HOME").value_or(variable("HOME").value_or("") + "/.cache")) / "huggingface/hub";
}

// The folder that the probe is to read, if any, and then those that its links lead to.
std::vector<std::string> model_paths(Connection& connection, const std::string& model, const std::string& engine,
                                     const Json& pool) {
  const bool shares_files = pool.value("shared_filesystem", true);
  std::error_code ignored;
  if (model.empty()) {
    const fs::path cache = fs::absolute(hub_cache());
    return shares_files && fs::is_directory(cache, ignored) ? std::vector{cache.string()} : std::vector<std::string>{};
  }
  fs::path folder = text_of(pull_model(connection, model, engine), "folder");
  if (folder.extension() == ".gguf") folder = folder.parent_path();
  const fs::path blobs = folder.parent_path().parent_path() / "blobs";
  if (shares_files && folder.parent_path().filename() == "snapshots" && fs::is_directory(blobs, ignored)) {
    return {folder, blobs};
  }
  return {folder};
}

void show_interactive(const Json& job) {
  const std::string command = text_of(job, "interactive");
  if (!command.empty()) say("For a shell in a job with the same resources:\n  {}", command);
}

void show_job_text(const Json& job) {
  for (const auto& [name, text] : job.at("files").items()) say("==> {} <==\n{}\n", name, trim(text.get<std::string>()));
  say("It is submitted with:\n  {}\n", text_of(job, "submit"));
  show_interactive(job);
}

// Follows the probe until it has answered or a check has failed, and returns the last that was seen.
ProbeStatus follow_probe(Connection& connection, Probe& probe, Checklist& checks, Duration timeout) {
  std::optional<Stopwatch::time_point> cut_off_at;
  std::string told;
  for (const auto start = Stopwatch::now();; connection.interrupts().sleep(poll_pause)) {
    ProbeStatus now = probe.look();
    const bool is_late = elapsed_since(start) >= timeout;
    for (const Check& check : judge_stages(now)) {
      if (check.name == "route" && check.status == failed && !is_late) {
        if (!cut_off_at) cut_off_at = Stopwatch::now();
        if (elapsed_since(*cut_off_at) < route_grace) break;
      }
      if (check.status == failed) probe.withdraw();
      checks.settle(check);
    }
    if (!now.result.is_null() || !checks.names_with(failed).empty()) return now;
    if (is_late) {
      checks.settle(judge_timeout(checks.next(), now, timeout));
      return now;
    }
    if (terminal_width() > 0) {
      show_passing_line(one_line(now.waiting));
    } else if (elapsed_since(start) >= 5s && !now.waiting.empty() && std::exchange(told, now.waiting) != now.waiting) {
      note("Waiting: {}", now.waiting);
    }
  }
}

// Returns the probe's job, or null if it had none.
Json examine(Connection& connection, Probe& probe, Checklist& checks, const std::string& model_path,
             const Arguments& arguments, const std::string& engine) {
  const Duration timeout = timeout_of(arguments);
  checks.settle(check_home(connection));
  if (!checks.names_with(failed).empty()) return {};
  try {
    probe.submit();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::bad_input) throw;
    checks.settle({"submission", failed, error.what(), "correct that; --dry-run shows what is submitted."});
    return {};
  }
  const ProbeStatus last = follow_probe(connection, probe, checks, timeout);
  probe.withdraw();
  if (checks.names_with(failed).empty()) {
    NodeReport report{text_of(last.result, "text"), last.pool, last.worker, model_path, std::nullopt, engine};
    if (connection.server().pid != 0) report.uid = getuid();
    for (const Check& check : judge_node(report)) {
      const bool tries_model = check.name == "engine" && check.status == ok && arguments.has("model");
      checks.settle(tries_model
                        ? try_engine(connection, text_of(last.pool, "name"), engine, arguments.value("model"), timeout)
                        : check);
    }
  }
  return last.job;
}

void see_off(Connection& connection, Probe& probe) {
  probe.withdraw();
  const std::vector<std::string> left = probe.await_jobs(ending_time);
  show_passing_line("");
  if (!left.empty()) {
    note("Job {} is still running. It ends after the pool's idle_timeout, or when you run {}.", fmt::join(left, ", "),
         connection.hint("stop"));
  }
}

void doctor(const Arguments& arguments) {
  const Duration timeout = timeout_of(arguments);
  Connection connection(arguments.value("home"));
  const Json pool = find_pool(connection, arguments.value("pool"));
  const std::string name = text_of(pool, "name");
  const Json job = get(connection, "/pools/" + percent_encode(name) + "/job");
  if (arguments.has("dry-run")) {
    arguments.json() ? print_json(job) : show_job_text(job);
    return;
  }

  std::string engine = arguments.has("engine") ? arguments.value("engine") : text_of(pool, "engine");
  expect_choice(engine.empty() ? "builtin" : engine, "--engine", engine_names());
  if (engine == "builtin") engine.clear();
  const std::vector<std::string> inputs = model_paths(connection, arguments.value("model"), engine, pool);
  Checklist checks(!arguments.json(), engine.empty() ? "kernel" : "engine");
  Probe probe(connection, pool, inputs, engine);
  note("Testing pool {} with one job, for up to {}.", name, format_duration(timeout));
  Json probe_job;
  try {
    probe_job = examine(connection, probe, checks, inputs.empty() ? "" : inputs.front(), arguments, engine);
  } catch (const Interrupted&) {
    note("Interrupted. Cancelling the test job.");
    see_off(connection, probe);
    throw;
  }
  checks.close();

  const std::vector<std::string> failures = checks.names_with(failed);
  const std::string lack = arguments.has("pool") ? "" : describe_missing_pool(connection);
  if (arguments.json()) {
    print_json({{"pool", name},
                {"notice", text_or_json_null(lack)},
                {"ok", failures.empty()},
                {"job", probe_job.is_null() ? Json() : probe_job.at("id")},
                {"checks", checks.json()},
                {"interactive", job.value("interactive", Json())}});
  } else {
    say("");
    show_interactive(job);
    if (!lack.empty()) {
      say("{}", lack);
    } else if (failures.empty()) {
      say("Pool {} works. Next: {}", name,
          connection.hint(fmt::format("run prompts.txt --model MODEL --pool {} --out out/", shell_quote(name))));
    }
  }
  see_off(connection, probe);
  if (failures.empty()) return;
  fail(ErrorKind::conflict, "pool {} failed at: {}. Fix that, and run this again.{}", name, fmt::join(failures, ", "),
       probe_job.is_null()
           ? ""
           : fmt::format(" {} shows the job's log.", connection.hint("logs " + text_of(probe_job, "id"))));
}

}  // namespace

CommandSpec doctor_spec() {
  return {
      .name = "doctor",
      .summary = "Check your setup with one test job, and say what to fix",
      .details =
          "It checks the home's file system, and that a job is accepted, starts and reaches the server. On the node,\n"
          "it checks the container, user, scratch space and GPUs, access to the model, and a small computation.\n"
          "It leaves no campaign behind, and exits with 1 if a check fails.",
      .options = {{"pool", "NAME", "The pool to test (default: the default pool)"},
                  {"model", "NAME", "Check that the node can read this model (default: the Hugging Face cache)"},
                  {.name = "engine",
                   .value = "NAME",
                   .help = "Test this engine instead of the built-in one; with --model it answers a prompt",
                   .choices = engine_names()},
                  {"timeout", "TIME", "How long to wait for the job, including its time in the queue (default: 15m)"},
                  {"dry-run", "", "Print the job script and the submit command without submitting"}},
      .examples = {"--pool gpu", "--pool gpu --model ./checkpoint --timeout 2h", "--pool gpu --engine vllm",
                   "--pool gpu --dry-run"},
      .action = doctor,
  };
}

}  // namespace promptherd::cli
