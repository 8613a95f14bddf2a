#include "server/store/store.hpp"

#include "common/base/error.hpp"
#include "common/base/scope_exit.hpp"
#include "server/store/migrate.hpp"

namespace promptherd {

Store::Store(const fs::path& file) : writer_(upgrade(file)) {
  migrate(writer_);
  writer_.run("PRAGMA cache_size = -16384");  // In KiB.
  readers_.push_back(take_reader());
  thread_ = std::thread([this] { write_until_closed(); });
}

Store::~Store() {
  {
    const std::scoped_lock lock(queue_mutex_);
    closing_ = true;
  }
  queue_changed_.notify_one();
  thread_.join();
  if (damage_.empty()) return;
  writer_.note_damage(damage_);
  for (const auto& reader : readers_) reader->note_damage(damage_);
}

void Store::expect_undamaged() {
  const std::scoped_lock lock(queue_mutex_);
  if (!damage_.empty()) throw Error(ErrorKind::storage, damage_);
}

void Store::learn_of_damage(const Database& db) {
  const std::scoped_lock lock(queue_mutex_);
  if (damage_.empty()) damage_ = db.damage();
}

std::string Store::setting(std::string_view name, const std::string& initial) {
  return write([&](Database& db) {
    db.run("INSERT OR IGNORE INTO settings VALUES (?1, ?2)", {name, initial});
    return db.text("SELECT value FROM settings WHERE name = ?1", {name});
  });
}

void Store::change_settings(const std::map<std::string, std::string>& values) {
  write([&](Database& db) {
    for (const auto& [name, value] : values) db.run("INSERT OR REPLACE INTO settings VALUES (?1, ?2)", {name, value});
  });
}

void Store::shrink() {
  const auto free_pages = [&] {
    return read([](Database& db) { return db.integer("PRAGMA freelist_count").value_or(0); });
  };
  std::int64_t left = free_pages();
  if (left == 0) return;
  for (; left > 0; left -= 2000) write([](Database& db) { db.run("PRAGMA incremental_vacuum(2000)"); });
  // The file is cut at a checkpoint. If a long read is in the way of this one, a later one does it.
  Database(writer_.file()).run_script("PRAGMA busy_timeout = 200; PRAGMA wal_checkpoint(TRUNCATE)");
}

std::unique_ptr<Database> Store::take_reader() {
  if (const std::scoped_lock lock(readers_mutex_); !readers_.empty()) {
    std::unique_ptr<Database> reader = std::move(readers_.back());
    readers_.pop_back();
    return reader;
  }
  auto reader = std::make_unique<Database>(writer_.file());
  reader->run("PRAGMA query_only = ON");
  return reader;
}

void Store::run_read(const Action& action) {
  std::unique_ptr<Database> reader = take_reader();
  const ScopeExit put_back([&] {
    const std::scoped_lock lock(readers_mutex_);
    readers_.push_back(std::move(reader));
  });
  reader->run("BEGIN");
  try {
    action(*reader);
  } catch (...) {
    learn_of_damage(*reader);
    if (reader->in_transaction()) reader->run("ROLLBACK");
    throw;
  }
  reader->run("COMMIT");
}

void Store::run_write(const Action& action) {
  std::future<void> committed;
  {
    const std::scoped_lock lock(queue_mutex_);
    committed = queue_.emplace_back(Write{&action}).committed.get_future();
  }
  queue_changed_.notify_one();
  committed.get();
}

void Store::write_until_closed() {
  while (true) {
    std::vector<Write> writes;
    {
      std::unique_lock lock(queue_mutex_);
      queue_changed_.wait(lock, [this] { return closing_ || !queue_.empty(); });
      if (queue_.empty()) return;
      writes.swap(queue_);
    }
    try {
      commit_together(writes);
    } catch (...) {
      learn_of_damage(writer_);
      for (Write& write : writes) write.failure = std::current_exception();
    }
    for (Write& write : writes) {
      if (write.failure) {
        write.committed.set_exception(write.failure);
      } else {
        write.committed.set_value();
      }
    }
  }
}

void Store::commit_together(std::vector<Write>& writes) {
  expect_undamaged();
  if (writer_.in_transaction()) writer_.run("ROLLBACK");  // The last change or commit failed.
  writer_.run("BEGIN IMMEDIATE");
  if (writes.size() == 1) {  // A savepoint would copy every page that it changes.
    (*writes.front().action)(writer_);
    writer_.run("COMMIT");
    return;
  }
  for (Write& write : writes) {
    writer_.run("SAVEPOINT change");
    try {
      (*write.action)(writer_);
    } catch (...) {
      // A full or failing disk makes SQLite drop the whole transaction, and the other changes with it.
      if (!writer_.in_transaction() || !writer_.damage().empty()) throw;
      write.failure = std::current_exception();
      writer_.run("ROLLBACK TO change");
    }
    writer_.run("RELEASE change");
  }
  writer_.run("COMMIT");
}

void forget_settings(Database& db) { db.run("DELETE FROM settings"); }

void skip_ids(Database& db, const std::string& table, std::int64_t highest) {
  if (db.run("UPDATE sqlite_sequence SET seq = max(seq, ?2) WHERE name = ?1", {table, highest}) == 0)
    db.run("INSERT INTO sqlite_sequence VALUES (?1, ?2)", {table, highest});
}

}  // namespace promptherd
