#include "cli/doctor/node.hpp"

#include <algorithm>
#include <map>

#include <fmt/ranges.h>

#include "cli/link/api.hpp"
#include "common/base/text.hpp"
#include "server/schedulers/survey.hpp"

namespace promptherd::cli {
namespace {

using enum Check::Status;

// A worker holds its results there while the server is away.
constexpr std::int64_t ample_bytes = 1'000'000'000;

// "free memory 80 GB" for "free_memory_bytes".
std::string describe_fact(const std::string& key, const Json& value) {
  const std::string words = replace_all(key, "_", " ");
  if (words.ends_with(" bytes") && value.is_number_integer()) {
    return replace_all(words, "bytes", format_bytes(value.get<std::int64_t>()));
  }
  return words + " " + (value.is_string() ? value.get<std::string>() : dump_json(value));
}

class Node {
 public:
  explicit Node(const NodeReport& report) : report_(report), table_("[pools." + text_of(report.pool, "name") + "]") {
    for (const std::string& line : split(report.text, '\n')) {
      const std::string key = line.substr(0, line.find(' '));
      const std::string_view value = trim(std::string_view(line).substr(key.size()));
      if (!value.empty()) facts_[key].emplace_back(value);
    }
  }

  Check host() const { return {"host", ok, text_of(report_.worker, "host")}; }

  Check user() const {
    const std::string who = fmt::format("{} (uid {})", fact("user").empty() ? "no name" : fact("user"), fact("uid"));
    // A rootless container may show its user as root.
    if (!report_.uid || fact("uid") == std::to_string(*report_.uid) || has_container() || !shares_files()) {
      return {"user", ok, who};
    }
    return {"user", warning, fmt::format("{}, while the server has uid {}", who, *report_.uid),
            "make models and inputs readable for that user, or ask the site to run jobs as their owner."};
  }

  Check system() const {
    const std::string text = fact("system").empty() ? fact("linux") : fact("system") + ", " + fact("linux");
    if (!text.empty()) return {"system", ok, text};
    return {"system", warning, "uname gave no answer", "see that setup, or the image, leaves the usual tools in PATH."};
  }

  Check space() const {
    const std::string mend =
        fmt::format("set scratch in {} to a folder with more room that the nodes can write.", table_);
    if (fact("writable").empty()) return {"space", failed, "the engine cannot write to its scratch folder", mend};
    const std::string line = fact("free_kib");
    const std::string number = line.substr(0, line.find(' '));
    const auto kib = parse_integer(number);
    if (!kib) return {"space", ok, "scratch can be written; df does not tell its size"};
    const std::int64_t bytes = std::min(*kib, no_limit / 1024) * 1024;
    const std::string text = fmt::format("{} free for scratch{}", format_bytes(bytes),
                                         has_container() ? "" : ", on" + line.substr(number.size()));
    return bytes < ample_bytes ? Check{"space", warning, text, mend} : Check{"space", ok, text};
  }

  Check gpus() const {
    const std::string grant = text_of(report_.worker, "gpu");
    const auto count = std::ssize(facts("gpu").empty() ? facts("gpu_file") : facts("gpu"));
    const std::string card = parse_integer(grant) ? "GPU " + grant : grant;  // A UUID says so itself.
    const std::string seen = describe_gpus() + (grant.empty() ? "" : "; the job has " + card);
    if (fact("device") != "cuda") return {"gpus", ok, "the pool computes on the CPU; " + seen};
    if (count == 0 && !kernel_ran()) return {"gpus", failed, seen, mend_for_no_gpu()};
    if (count <= 1 || !grant.empty()) return {"gpus", ok, seen};
    return {"gpus", warning, seen + "; the scheduler granted none by name, so all jobs on a node take its first GPU",
            !survey().advice_without_grant.empty()
                ? survey().advice_without_grant
                : fmt::format("ask for GPUs with gpus in {}, and ask the site why CUDA_VISIBLE_DEVICES is not set.",
                              table_)};
  }

  Check model() const {
    const std::string& path = report_.model_path;
    if (path.empty()) return {"model", skipped, "pass --model to try one"};
    const std::vector<std::string>& errors = facts("model_error");
    if (errors.empty() && !fact("model_tried").empty()) {
      return {"model", ok, path + (shares_files() ? " is readable" : " travelled with the job")};
    }
    return {"model", failed,
            fmt::format("{} cannot be read there{}", path, errors.empty() ? "" : ":\n" + errors.front()),
            fmt::format("keep models on a file system that the nodes mount; HF_HOME moves the cache.{}",
                        survey().transfers_files && shares_files()
                            ? fmt::format(" Or set shared_filesystem = false in {}, and they travel.", table_)
                            : "")};
  }

  Check engine() const {
    const std::string output = join(facts("kernel"), "\n");
    if (fact("kernel_code") == "0")
      return {"engine", ok, fmt::format("{} is there: {}", report_.engine, last_lines(output, 1))};
    return {"engine", failed, fmt::format("{} does not start here:\n{}", report_.engine, output),
            has_container() ? "use an image that has it."
                            : "install it where the nodes can read it, and put it on the PATH in the pool's setup."};
  }

  Check kernel() const {
    const Json answer = kernel_answer();
    if (kernel_ran()) {
      std::vector<std::string> parts;
      for (const auto& [key, value] : answer.items()) {
        if (key != "device" && !value.is_null()) parts.push_back(describe_fact(key, value));
      }
      return {"kernel", ok,
              fmt::format("it ran on {}{}", fact("device"),
                          parts.empty() ? "" : fmt::format(" ({})", fmt::join(parts, ", ")))};
    }
    if (const std::string error = text_of(answer, "error"); !error.empty()) {
      return {"kernel", failed, error,
              "do as the engine says. Only built-in models need it; an engine of your own may work as it is."};
    }
    const bool was_late = fact("kernel_code") == "124" || fact("kernel_code") == "143";
    return {"kernel", failed,
            fmt::format("promptherd-engine {}{}{}",
                        was_late ? "did not end in time" : "ended with code " + fact("kernel_code"),
                        facts("kernel").empty() ? "" : ":\n", fmt::join(facts("kernel"), "\n")),
            has_container() ? "use an image with glibc that can run promptherd-engine, or name the image's own with "
                              "the container's key engine. An engine of your own may work as it is."
                            : "build promptherd-engine with `./run build`, keep it and its environment "
                              "(PROMPTHERD_CACHE) where the nodes can read them, and give jobs enough memory."};
  }

 private:
  const std::vector<std::string>& facts(const std::string& key) const {
    static const std::vector<std::string> none;
    return facts_.contains(key) ? facts_.at(key) : none;
  }

  std::string fact(const std::string& key) const { return facts(key).empty() ? "" : facts(key).front(); }
  const ClusterSurvey& survey() const { return survey_of(text_of(report_.pool, "scheduler")); }
  bool has_container() const { return find_member(report_.pool, "container") != nullptr; }
  bool shares_files() const { return report_.pool.value("shared_filesystem", true); }

  // Libraries may print around it.
  Json kernel_answer() const {
    Json answer;
    for (const std::string& line : facts("kernel")) {
      if (Json parsed = try_parse_json(line); parsed.is_object()) answer = std::move(parsed);
    }
    return answer;
  }

  bool kernel_ran() const {
    const Json answer = kernel_answer();
    return fact("kernel_code") == "0" && answer.is_object() && !answer.contains("error");
  }

  std::string describe_gpus() const {
    std::string driver = fact("driver");
    std::map<std::string, int> kinds;
    for (const std::string& line : facts("gpu")) {  // "NVIDIA A100, 81920 MiB, 550.54.15"
      ++kinds[line.substr(0, line.rfind(','))];
      driver = trim(line.substr(line.rfind(',') + 1));
    }
    std::vector<std::string> parts;
    parts.reserve(kinds.size());
    for (const auto& [kind, count] : kinds) parts.push_back(fmt::format("{} x {}", count, kind));
    if (kinds.empty() && !facts("gpu_file").empty()) parts.push_back(count_of(std::ssize(facts("gpu_file")), "GPU"));
    if (parts.empty()) parts.emplace_back("no GPU is listed");
    if (!driver.empty()) parts.push_back("driver " + driver);
    if (!fact("gpu_error").empty()) parts.push_back(fact("gpu_error"));
    return join(parts, "; ");
  }

  std::string mend_for_no_gpu() const {
    if (!fact("gpu_error").empty()) return "the node's driver does not work. Tell the site, and name the host.";
    return fmt::format("choose a queue with GPUs in {}{}, or set device = \"cpu\" there.", table_,
                       has_container() ? ", ask the site whether the runtime has NVIDIA's hooks" : "");
  }

  const NodeReport& report_;
  std::string table_;
  std::map<std::string, std::vector<std::string>> facts_;
};

}  // namespace

std::vector<Check> judge_node(const NodeReport& report) {
  const Node node(report);
  return {node.host(),
          node.user(),
          node.system(),
          node.space(),
          node.gpus(),
          node.model(),
          report.engine.empty() ? node.kernel() : node.engine()};
}

}  // namespace promptherd::cli
