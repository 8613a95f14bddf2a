#include "server/serve.hpp"

#include <csignal>

#include <malloc.h>
#include <sys/resource.h>

#include "common/base/denial.hpp"
#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/scope_exit.hpp"
#include "common/system/log.hpp"
#include "common/system/process.hpp"
#include "server/api/dashboard.hpp"
#include "server/api/hook_routes.hpp"
#include "server/api/routes.hpp"
#include "server/batches/batch_driver.hpp"
#include "server/hooks/hooks.hpp"
#include "server/hooks/notifier.hpp"
#include "server/listeners.hpp"
#include "server/maintenance.hpp"
#include "server/recovery.hpp"
#include "server/store/home_lock.hpp"
#include "server/sweeper.hpp"

namespace promptherd {
namespace {

// The signals that stop the server. Made before any thread, so that all of them leave the signals to wait().
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGINT);
    sigaddset(&signals_, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    static_cast<void>(signal(SIGPIPE, SIG_IGN));
    static_cast<void>(signal(SIGXFSZ, SIG_IGN));
  }

  // Whether one came within a tick.
  bool wait() const {
    const timespec tick{.tv_nsec = std::chrono::nanoseconds(50ms).count()};
    return sigtimedwait(&signals_, nullptr, &tick) > 0;
  }

 private:
  sigset_t signals_{};
};

// Each worker keeps two connections, and the usual soft limit is 1,024.
void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65536));
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Keeps server.json true, as the token is replaced and the TLS listener opens. Any thread may call.
class RecordWriter {
 public:
  RecordWriter(HomeLock& lock, Listeners& listeners, bool on_demand)
      : lock_(lock), listeners_(listeners), record_{listeners.url(), "", host_name(), getpid(), on_demand} {}

  void announce(const std::string& token) {
    const std::scoped_lock lock(mutex_);
    record_.token = token;
    publish(listeners_.remote_endpoints());
  }

  // False if the home is no longer this server's.
  bool renew() {
    const std::scoped_lock lock(mutex_);
    if (!lock_.renew()) return false;
    try {
      if (const Endpoints way = listeners_.remote_endpoints(); way.addresses != record_.addresses) publish(way);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::storage) throw;  // Else it is written once there is room.
    }
    return true;
  }

 private:
  void publish(const Endpoints& way) {
    ServerRecord next = record_;
    next.addresses = way.addresses;
    next.fingerprint = way.fingerprint;
    lock_.publish(next);
    record_ = std::move(next);
  }

  HomeLock& lock_;
  Listeners& listeners_;
  std::mutex mutex_;
  ServerRecord record_;
};

// By itself, malloc comes to keep blocks of up to 32 MB for each thread that has had one.
void return_large_blocks_at_once() {
  // NOLINTBEGIN(concurrency-mt-unsafe): there is no other thread yet.
  mallopt(M_MMAP_THRESHOLD, 2 << 20);
  mallopt(M_TRIM_THRESHOLD, 4 << 20);
  // NOLINTEND(concurrency-mt-unsafe)
}

void run_until_stopped(api::Services& services, RecordWriter& record_writer, const StopSignals& signals) {
  using enum Lifetime::Ending;
  const auto live_jobs = [&] { return services.store.read(count_live_jobs); };
  Maintenance maintenance(services.store, services.config, services.changes);
  const auto owes_nothing = [&] {
    return services.store.read([](Database& db) { return !has_hook_work(db) && !has_batch_work(db); });
  };
  const Notifier notifier(services.store, services.home, [&] { api::catch_up_all_hooks(services); });
  const BatchDriver batch_driver(services.home, services.store, services.submissions, services.changes);
  auto renewed_at = Stopwatch::now();
  while (services.lifetime.ending() == none) {
    if (signals.wait()) services.lifetime.end(at_once);
    services.store.expect_undamaged();
    if (elapsed_since(renewed_at) > 2s) {
      if (!record_writer.renew())
        fail(ErrorKind::conflict, "{} was removed, or another server took it.", services.home.folder.string());
      if (const std::string outage = outage_at(services.home.folder); !outage.empty())
        services.storage_alarm.raise(outage);
      renewed_at = Stopwatch::now();
    }
    if (services.on_demand)
      services.lifetime.end_if_unused([&] { return !api::has_work(services) && live_jobs() == 0 && owes_nothing(); });
  }
  // Workers of cancelled jobs hand in what they have finished.
  for (const auto start = Stopwatch::now(); services.lifetime.ending() == after_jobs && live_jobs() > 0;) {
    if (signals.wait() || elapsed_since(start) > 15s) break;
  }
  const std::int64_t left = live_jobs();
  log::info("stopping{}", left == 0 ? "" : fmt::format(", with {} left for the next server", count_of(left, "job")));
}

}  // namespace

void serve(const ServeOptions& options) {
  const StopSignals signals;
  raise_descriptor_limit();
  return_large_blocks_at_once();
  const Home& home = options.home;
  HomeLock lock(home);
  ConfigFile config(home.config_file(), pool_schemas());
  Store store(expect_database(home));
  recover(home, store);
  const ResultFiles result_files(home.results_folder());
  const Sweeper sweeper(home, store);

  ChangeSignal changes;
  Lifetime lifetime;
  Listeners listeners(home, options.listen, store, config);
  if (options.tls) listeners.endpoints_for(true);
  const JobFiles job_files(home, [&](bool remote) { return listeners.endpoints_for(remote); });
  Fleet fleet({store, config, changes, job_files, "ph-" + store.setting("id", random_hex(3)) + "-"},
              !options.on_demand);
  Submissions submissions(home, store, config, fleet, changes);
  RecordWriter record_writer(lock, listeners, options.on_demand);
  Tokens tokens(store, [&](const std::string& token) { record_writer.announce(token); });
  api::Dashboard dashboard(listeners.url());
  api::Services services{home,  names_of_this_host(), options.on_demand, result_files, store,    config, changes,
                         fleet, submissions,          lifetime,          tokens,       dashboard};
  const http::Router router = api::make_router(services);
  dashboard.router = &router;
  listeners.listener().start(router, changes);
  const ScopeExit stop_first([&] {
    abandon_commands();
    listeners.listener().stop();
  });

  record_writer.announce(tokens.current().full);
  log::info("promptherd {} listens on {}; its token is in {}", PROMPTHERD_VERSION, listeners.url(),
            home.server_file().string());
  if (options.invite) options.invite(api::invite(services, Role::owner));
  run_until_stopped(services, record_writer, signals);
}

}  // namespace promptherd
