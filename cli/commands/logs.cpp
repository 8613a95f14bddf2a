#include <map>

#include "cli/campaigns/lookup.hpp"
#include "cli/commands/commands.hpp"
#include "cli/show/output.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/wire/ids.hpp"

namespace promptherd::cli {
namespace {

// Prints what is new in any number of logs, in whole lines.
class LogPrinter {
 public:
  LogPrinter(Connection& connection, bool json) : connection_(connection), json_(json) {}

  // `source` is a job's id or "server". An unfinished last line is held back unless `is_complete`.
  void catch_up(const std::string& source, bool with_heading, bool is_complete) {
    Log& log = logs_[source];
    if (log.is_complete) return;
    const std::string route = source == "server" ? "/server/log" : "/jobs/" + source + "/log";
    for (std::string piece = "-"; !piece.empty();) {
      piece = send(connection_, {.target = api_target(route, {{"offset", std::to_string(log.offset)}})});
      log.offset += piece.size();
      log.held += piece;
      const std::size_t end = piece.empty() && is_complete ? log.held.size() : log.held.rfind('\n') + 1;
      if (end > 0) print(source, with_heading, std::string_view(log.held).substr(0, end));
      log.held.erase(0, end);
    }
    log.is_complete = is_complete;
  }

  bool has_printed() const { return !last_source_.empty(); }

 private:
  struct Log {
    std::size_t offset = 0;
    std::string held;
    bool is_complete = false;
  };

  void print(const std::string& source, bool with_heading, std::string_view text) {
    if (json_) {
      write_output(dump_json({{"source", source}, {"text", text}}) + "\n");
    } else {
      if (with_heading && source != last_source_) say("==> {} <==", source);
      // Progress bars redraw with a carriage return.
      const std::string lines = replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n");
      write_output(harmless(lines) + (lines.ends_with('\n') ? "" : "\n"));
    }
    last_source_ = source;
  }

  Connection& connection_;
  bool json_;
  std::map<std::string, Log> logs_;
  std::string last_source_;
};

bool has_ended(const Json& job) { return find_member(job, "ended_at") != nullptr; }

// Prints what is new, and returns whether more may come.
using Pass = std::function<bool(LogPrinter&)>;

Pass job_pass(Connection& connection, const std::string& id, bool following) {
  return [&connection, id, following](LogPrinter& printer) {
    const Json job = get(connection, "/jobs/" + id);
    const bool goes_on = following && !has_ended(job);
    printer.catch_up(id, false, !goes_on);
    if (!goes_on && !printer.has_printed()) {
      note("Job {} has logged nothing. Its state is {}. {}", id, text_of(job, "state"), text_of(job, "reason"));
    }
    return goes_on;
  };
}

Pass campaign_pass(Connection& connection, const Campaign& campaign, bool following) {
  return [&connection, id = campaign.id, following](LogPrinter& printer) {
    const bool goes_on = following && !Campaign(get(connection, "/campaigns/" + id)).is_finished();
    const Json jobs = get_items(connection, "/jobs", {{"campaign", id}});
    for (std::size_t i = jobs.size(); i > 0; --i) {
      printer.catch_up(text_of(jobs[i - 1], "id"), true, !goes_on || has_ended(jobs[i - 1]));
    }
    if (!goes_on && jobs.empty()) {
      note("No job has worked on {}. {} says why, and {} lists all jobs.", id, connection.hint("status " + id),
           connection.hint("jobs"));
    }
    return goes_on;
  };
}

Pass choose_pass(Connection& connection, const Arguments& arguments) {
  const bool following = arguments.has("follow");
  const std::string& word = arguments.operand;
  if (arguments.has("server")) {
    return [following](LogPrinter& printer) {
      printer.catch_up("server", false, !following);
      return following;
    };
  }
  if (parse_label('j', word)) return job_pass(connection, word, following);
  if (!word.empty()) return campaign_pass(connection, campaign_to_read(connection, word), following);

  const Json newest = get_items(connection, "/jobs", {}, 1);
  if (newest.empty()) {
    fail(ErrorKind::not_found, "there are no jobs yet. {} shows the server's log.", connection.hint("logs --server"));
  }
  note("The log of the newest job, {}:", text_of(newest.front(), "id"));
  return job_pass(connection, text_of(newest.front(), "id"), following);
}

void print_script(const Arguments& arguments) {
  if (!parse_label('j', arguments.operand)) refuse("--script needs a job, as in `promptherd logs j7 --script`.");
  Connection connection(arguments.value("home"));
  const std::string text = send(connection, {.target = api_target("/jobs/" + arguments.operand + "/script")});
  write_output(arguments.json() ? dump_json({{"source", arguments.operand}, {"text", text}}) + "\n" : harmless(text));
}

void print_logs(const Arguments& arguments) {
  if (arguments.has("server") && !arguments.operand.empty()) {
    refuse("--server and '{}' cannot be used together. Remove one.", arguments.operand);
  }
  Connection connection(arguments.value("home"));
  const Pass pass = choose_pass(connection, arguments);
  LogPrinter printer(connection, arguments.json());
  while (pass(printer)) connection.interrupts().sleep(500ms);
}

}  // namespace

CommandSpec logs_spec() {
  return {
      .name = "logs",
      .operand = "[JOB|CAMPAIGN]",
      .summary = "Print the log of a job, of a campaign's jobs, or of the server",
      .details =
          "A job's log has the output of its workers and engines. JOB is an id such as j7; the default is the newest "
          "job.",
      .options =
          {{"server", "", "Print the log of the background server"},
           {"script", "", "Print the job script instead of the log"},
           {.name = "follow", .value = "", .help = "Keep printing until the job or campaign ends", .letter = 'f'}},
      .examples = {"--server", "c3 --follow", "j7"},
      .action = [](const Arguments& given) { given.has("script") ? print_script(given) : print_logs(given); },
  };
}

}  // namespace promptherd::cli
