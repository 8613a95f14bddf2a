#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <type_traits>
#include <vector>

#include "server/store/database.hpp"

namespace promptherd {

// The database, for all threads but the event loop's: both calls block.
class Store {
 public:
  // Opens the file, or makes it, and migrates it.
  explicit Store(const fs::path& file);
  ~Store();

  // Runs `change(db)` on the writer thread and returns its value once that is durable. Changes that wait at the
  // same time share one commit. One that throws leaves no trace, and the exception arrives here.
  template <class Change>
  auto write(const Change& change) {
    return carry<&Store::run_write>(change);
  }

  // Runs `look(db, arguments...)` on one snapshot of what has been committed, without waiting for the writer or other
  // readers.
  template <class Look>
  auto read(const Look& look, const auto&... arguments) {
    return carry<&Store::run_read>([&](Database& db) { return look(db, arguments...); });
  }

  // A value that lasts as long as the home. The first call stores `initial`.
  std::string setting(std::string_view name, const std::string& initial);
  void change_settings(const std::map<std::string, std::string>& values);
  void change_setting(const std::string& name, const std::string& value) { change_settings({{name, value}}); }

  // Gives the pages that deleted rows have freed back to the file system, in short steps.
  void shrink();

  // Throws once the database has turned out to be damaged. From then on nothing more is written to it.
  void expect_undamaged();

 private:
  using Action = std::function<void(Database&)>;
  struct Write {
    const Action* action;
    std::promise<void> committed{};
    std::exception_ptr failure{};
  };

  template <auto Run, class Function>
  auto carry(const Function& function) {
    using Value = std::invoke_result_t<Function, Database&>;
    if constexpr (std::is_void_v<Value>) {
      (this->*Run)(function);
    } else {
      Value value{};
      (this->*Run)([&](Database& db) { value = function(db); });
      return value;
    }
  }

  std::unique_ptr<Database> take_reader();
  void run_read(const Action& action);
  void run_write(const Action& action);
  void learn_of_damage(const Database& db);
  void write_until_closed();
  void commit_together(std::vector<Write>& writes);

  Database writer_;
  std::mutex readers_mutex_;
  std::vector<std::unique_ptr<Database>> readers_;  // Those not in use. There are as many as have read at once.
  std::mutex queue_mutex_;
  std::condition_variable queue_changed_;
  std::vector<Write> queue_;
  bool closing_ = false;
  std::string damage_;  // Under queue_mutex_.
  std::thread thread_;
};

// The next server then gets a new id, new tokens and new ports.
void forget_settings(Database& db);

// No row of the table will get an id up to `highest`.
void skip_ids(Database& db, const std::string& table, std::int64_t highest);

}  // namespace promptherd
