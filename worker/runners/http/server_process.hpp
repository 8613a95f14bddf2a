// An inference server from its start until it is ready, and whether it still is.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "worker/runners/http/connections.hpp"
#include "worker/runners/process/engine_process.hpp"

namespace promptherd::worker {

// One thread makes, uses and destroys it.
class ServerProcess {
 public:
  // Throws an Error if it cannot be started.
  ServerProcess(const wire::EngineSpec& spec, RunnerContext& context);

  bool is_ready() const { return is_ready_; }
  const wire::EngineFacts& facts() const { return facts_; }
  const std::string& model() const { return model_; }  // What it calls it.
  Connections& connections() { return connections_; }
  const EngineProcess& process() const { return process_; }

  // Waits up to `timeout`, and returns what has come for the calls with a positive id.
  // Throws an Error if the server must not be used.
  std::vector<Arrival> poll(Duration timeout, int wake);

  // After a failure that may be the first sign of a crash. The doubt lasts until the server answers a question.
  void doubt();
  std::optional<Duration> doubted_since() const { return doubted_since_; }

  // The lines of its log that first spoke of an error. A traceback's end mostly says only that something failed.
  std::string complaints() const;

 private:
  void ask_if_due();
  void take_answer(const Arrival& arrival);
  void take_models();
  void read_log_line(std::string_view line);

  RunnerContext& context_;
  std::string name_;
  std::vector<std::string> wanted_names_;
  fs::path folder_;
  ServerAddress address_;
  std::string key_;
  Connections connections_;
  EngineProcess process_;
  Duration started_;
  bool is_found_ = false;
  std::string model_;
  bool is_ready_ = false;
  wire::EngineFacts facts_;
  std::optional<Duration> doubted_since_;
  bool is_asking_ = false;
  Duration next_question_{};
  std::string answer_;
  std::vector<std::string> complaints_;
};

}  // namespace promptherd::worker
