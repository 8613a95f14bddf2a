-- Format 7, the first that was released. Times are milliseconds since 1970. Columns marked JSON hold JSON text.

-- The home's id, its token and its last port.
CREATE TABLE settings (
  name  TEXT PRIMARY KEY,
  value TEXT NOT NULL
) STRICT;

CREATE TABLE campaigns (
  id                INTEGER PRIMARY KEY AUTOINCREMENT,
  name              TEXT NOT NULL,
  idempotency_key   TEXT UNIQUE,
  request_digest    TEXT NOT NULL,
  engine_kind       TEXT NOT NULL,
  model             TEXT,             -- As the user named it.
  revision          TEXT,
  command           TEXT,
  outputs           TEXT,             -- Set if the command is a script.
  inputs            TEXT NOT NULL,    -- JSON: the paths that a command reads.
  folder            TEXT NOT NULL,    -- The model's files, or where the command runs.
  params            TEXT NOT NULL,    -- JSON
  pools             TEXT NOT NULL,    -- JSON
  chunk_size        INTEGER CHECK (chunk_size > 0),  -- NULL leaves it to the server.
  seed              INTEGER NOT NULL,
  max_attempts      INTEGER NOT NULL CHECK (max_attempts > 0),
  prompt_timeout_ms INTEGER NOT NULL,
  load_timeout_ms   INTEGER NOT NULL,
  paused            INTEGER NOT NULL DEFAULT 0,
  -- Prompts by state.
  pending           INTEGER NOT NULL DEFAULT 0 CHECK (pending >= 0),
  running           INTEGER NOT NULL DEFAULT 0 CHECK (running >= 0),
  done              INTEGER NOT NULL DEFAULT 0,
  failed            INTEGER NOT NULL DEFAULT 0,
  cancelled         INTEGER NOT NULL DEFAULT 0,
  -- Engines that did not get ready, since the last one that did.
  load_failures     INTEGER NOT NULL DEFAULT 0,
  load_error        TEXT,
  load_failed_at    INTEGER,
  load_ms           INTEGER,          -- How long the last one took to get ready.
  -- Recent throughput: so many prompts in so many working milliseconds.
  pace_prompts      REAL NOT NULL DEFAULT 0,
  pace_ms           REAL NOT NULL DEFAULT 0,
  created_at        INTEGER NOT NULL,
  progressed_at     INTEGER NOT NULL, -- When a prompt last ended.
  gpu_seconds    REAL,
  joules         REAL,
  metered_images INTEGER NOT NULL DEFAULT 0,  -- Images and tokens count only where the energy is known.
  metered_tokens INTEGER NOT NULL DEFAULT 0,
  worker_count   INTEGER NOT NULL DEFAULT 0,  -- The workers that have a lease of it.
  CHECK ((model IS NULL) <> (command IS NULL))
) STRICT;
CREATE INDEX unfinished_campaigns ON campaigns (id) WHERE pending + running > 0;

CREATE TABLE chunks (
  campaign_id  INTEGER NOT NULL,
  chunk_index  INTEGER NOT NULL,
  first_prompt INTEGER NOT NULL,
  size         INTEGER NOT NULL,
  pending      INTEGER NOT NULL CHECK (pending >= 0),
  running      INTEGER NOT NULL DEFAULT 0 CHECK (running >= 0),
  done         INTEGER NOT NULL DEFAULT 0,
  failed       INTEGER NOT NULL DEFAULT 0,
  cancelled    INTEGER NOT NULL DEFAULT 0,
  failed_on    TEXT,  -- The host of its last failure, which the next attempt avoids.
  divided      INTEGER NOT NULL DEFAULT 0,  -- Several workers may each hold a part. Any other has one open lease at most.
  PRIMARY KEY (campaign_id, chunk_index),
  CHECK (pending + running + done + failed + cancelled = size)
) STRICT, WITHOUT ROWID;
CREATE INDEX waiting_chunks ON chunks (campaign_id, chunk_index) WHERE pending > 0 AND (running = 0 OR divided);
CREATE INDEX failed_chunks ON chunks (campaign_id, chunk_index) WHERE failed > 0;
CREATE INDEX cancelled_chunks ON chunks (campaign_id, chunk_index) WHERE cancelled > 0;

CREATE TABLE prompts (
  campaign_id  INTEGER NOT NULL,
  prompt_index INTEGER NOT NULL,
  chunk_index  INTEGER NOT NULL,
  state        TEXT NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'running', 'done', 'failed', 'cancelled')),
  lease_id     INTEGER,
  attempts     INTEGER NOT NULL DEFAULT 0,  -- Charged ones, and the success.
  failures     INTEGER NOT NULL DEFAULT 0,  -- Charged since the last retry by a person.
  alone        INTEGER NOT NULL DEFAULT 0,  -- It was in flight when an engine died.
  losses       INTEGER NOT NULL DEFAULT 0,  -- Workers that vanished while they held it.
  refunded_at  INTEGER,
  error        TEXT,
  seed         INTEGER NOT NULL,
  given_id     TEXT,  -- JSON, since it may be text or a number.
  params       TEXT,  -- JSON
  meta         TEXT,  -- JSON
  prompt       TEXT NOT NULL,
  refused      INTEGER NOT NULL DEFAULT 0,  -- It failed at submission, and never runs.
  UNIQUE (campaign_id, prompt_index),
  CHECK ((state = 'running') = (lease_id IS NOT NULL))
) STRICT;
CREATE INDEX leased_prompts ON prompts (lease_id, prompt_index) WHERE lease_id IS NOT NULL;

-- The key is what makes a second result impossible.
CREATE TABLE results (
  campaign_id  INTEGER NOT NULL,
  prompt_index INTEGER NOT NULL,
  lease_id     INTEGER NOT NULL,
  text         TEXT,
  files        TEXT,  -- JSON: [{name, size, sha256}]
  meta         TEXT,  -- JSON
  UNIQUE (campaign_id, prompt_index)
) STRICT;
-- An index ends in the rowid, which grows as results arrive.
CREATE INDEX results_by_arrival ON results (campaign_id);

-- Appends that came with an Idempotency-Key.
CREATE TABLE appends (
  campaign_id     INTEGER NOT NULL,
  idempotency_key TEXT NOT NULL,
  request_digest  TEXT NOT NULL,
  PRIMARY KEY (campaign_id, idempotency_key)
) STRICT, WITHOUT ROWID;

-- Ids are never used twice, which is what fences a stale lease.
CREATE TABLE leases (
  id          INTEGER PRIMARY KEY AUTOINCREMENT,
  campaign_id INTEGER NOT NULL,
  chunk_index INTEGER NOT NULL,
  worker_id   INTEGER NOT NULL,
  prompts     TEXT NOT NULL,  -- JSON: the indices that were handed out.
  isolated    INTEGER NOT NULL,  -- It has one prompt, and its worker nothing else.
  outcome     TEXT CHECK (outcome IN ('done', 'failed', 'lost', 'released', 'cancelled')),
  error       TEXT,
  started_at  INTEGER NOT NULL,
  ended_at    INTEGER,
  gpu_seconds    REAL,
  joules         REAL,
  metered_images INTEGER NOT NULL DEFAULT 0,  -- Images and tokens count only where the energy is known.
  metered_tokens INTEGER NOT NULL DEFAULT 0,
  CHECK ((outcome IS NULL) = (ended_at IS NULL))
) STRICT;
CREATE INDEX leases_by_chunk ON leases (campaign_id, chunk_index);
CREATE INDEX open_leases ON leases (worker_id, campaign_id) WHERE outcome IS NULL;
CREATE INDEX open_leases_by_chunk ON leases (campaign_id, chunk_index) WHERE outcome IS NULL;

-- What became of a prompt under one lease.
CREATE TABLE attempts (
  campaign_id  INTEGER NOT NULL,
  prompt_index INTEGER NOT NULL,
  lease_id     INTEGER NOT NULL,
  host         TEXT NOT NULL,
  outcome      TEXT NOT NULL,
  fault        TEXT CHECK (fault IN ('prompt', 'engine', 'host', 'scheduler')),  -- Only the first is charged.
  in_doubt     INTEGER NOT NULL DEFAULT 0,  -- Charged, but its host has had no success since.
  error        TEXT,
  started_at   INTEGER NOT NULL,
  ended_at     INTEGER NOT NULL,
  PRIMARY KEY (campaign_id, prompt_index, lease_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX doubted_attempts ON attempts (campaign_id, host, prompt_index) WHERE in_doubt;
CREATE INDEX faulted_attempts ON attempts (campaign_id, fault) WHERE fault IS NOT NULL;

-- How a host fares with a campaign. It is excluded while `failures` is not 0.
CREATE TABLE hosts (
  campaign_id  INTEGER NOT NULL,
  host         TEXT NOT NULL,
  tolerance    INTEGER NOT NULL,
  succeeded_at INTEGER NOT NULL,
  failures     INTEGER NOT NULL,
  reason       TEXT NOT NULL,
  failed_at    INTEGER NOT NULL,
  gpu_failed   INTEGER NOT NULL DEFAULT 0,  -- The exclusion is for a GPU that reported a fault.
  PRIMARY KEY (campaign_id, host)
) STRICT, WITHOUT ROWID;

-- A row exists before the scheduler hears of the job.
CREATE TABLE jobs (
  id            INTEGER PRIMARY KEY AUTOINCREMENT,
  name          TEXT NOT NULL UNIQUE,
  pool          TEXT NOT NULL,
  scheduler     TEXT NOT NULL,
  token_digest  TEXT NOT NULL UNIQUE,
  state         TEXT NOT NULL DEFAULT 'submitting'
                CHECK (state IN ('submitting', 'queued', 'running', 'done', 'failed', 'cancelled')),
  scheduler_id  TEXT,
  cluster       TEXT,
  cargo         TEXT,     -- JSON: the campaigns whose files it carries; NULL if it sees the server's files.
  accounting    TEXT,     -- JSON
  accounting_tries INTEGER NOT NULL DEFAULT 0,
  reason        TEXT,     -- Why it waits, or why it ended.
  gone_since    INTEGER,  -- Since when the scheduler has not listed it as alive.
  cancelled_at  INTEGER,
  excused       INTEGER NOT NULL DEFAULT 0,  -- The scheduler says that it was ended from outside.
  created_at    INTEGER NOT NULL,
  started_at    INTEGER,
  ended_at      INTEGER,
  CHECK ((state IN ('done', 'failed', 'cancelled')) = (ended_at IS NOT NULL))
) STRICT;
CREATE INDEX live_jobs ON jobs (scheduler) WHERE ended_at IS NULL;

CREATE TABLE workers (
  id            INTEGER PRIMARY KEY AUTOINCREMENT,
  job_id        INTEGER NOT NULL,
  session       TEXT NOT NULL,
  host          TEXT NOT NULL,
  pid           INTEGER NOT NULL,
  gpu           TEXT,
  state         TEXT NOT NULL DEFAULT 'running' CHECK (state IN ('running', 'left', 'lost')),
  reason        TEXT,
  interrupted   INTEGER NOT NULL DEFAULT 0,  -- It ended with prompts in hand.
  engine_key    TEXT,                        -- Of its last lease,
  turn_since    INTEGER,                     -- and since when its leases have had that key.
  engine_ready  INTEGER NOT NULL DEFAULT 0,
  loads         INTEGER NOT NULL DEFAULT 0,
  reports       INTEGER NOT NULL DEFAULT 0,  -- Prompts that it saw to an outcome.
  registered_at INTEGER NOT NULL,
  seen_at       INTEGER NOT NULL,
  idle          INTEGER NOT NULL DEFAULT 0,  -- Its last call asked for work, held none and got none.
  prompt_ms     INTEGER NOT NULL DEFAULT 0,  -- How long a prompt takes it; 0 if unknown.
  UNIQUE (job_id, session)
) STRICT;
CREATE INDEX running_workers ON workers (id) WHERE state = 'running';
CREATE INDEX idle_workers ON workers (id) WHERE idle AND state = 'running';

-- A pool has a row only while its jobs are failing.
CREATE TABLE pool_troubles (
  pool          TEXT PRIMARY KEY,
  failures      INTEGER NOT NULL,
  kind          TEXT NOT NULL CHECK (kind IN ('limit', 'interrupted', 'broken')),
  reason        TEXT NOT NULL,
  failed_at     INTEGER NOT NULL,
  config_digest TEXT NOT NULL  -- Once the pool is edited, the row no longer counts.
) STRICT;

-- The attempts that ended in each second since 1970.
CREATE TABLE throughput (
  campaign_id INTEGER NOT NULL,
  second      INTEGER NOT NULL,
  done        INTEGER NOT NULL,
  failed      INTEGER NOT NULL,
  PRIMARY KEY (campaign_id, second)
) STRICT, WITHOUT ROWID;

-- A worker's running totals. They stay one row though it registers again.
CREATE TABLE meters (
  id                 INTEGER PRIMARY KEY,
  job_id             INTEGER NOT NULL,
  name               TEXT NOT NULL,
  worker_id          INTEGER NOT NULL,
  sequence           INTEGER NOT NULL,
  reported_at        INTEGER NOT NULL,
  loading_seconds    REAL NOT NULL,
  computing_seconds  REAL NOT NULL,
  idle_seconds       REAL NOT NULL,
  engine_cpu_seconds REAL,
  engine_peak_bytes  INTEGER,
  gpu_seconds        REAL,
  energy_source      TEXT,
  joules             REAL,
  idle_joules        REAL,
  loading_joules     REAL,
  measured_joules    REAL,
  gpu                TEXT,  -- JSON: its identity, gauges and counters.
  problem            TEXT,
  last_sample        INTEGER NOT NULL DEFAULT 0,
  sampled_at         INTEGER,
  points             INTEGER NOT NULL DEFAULT 0,  -- Its rows in gpu_points.
  UNIQUE (job_id, name)
) STRICT;
CREATE INDEX meters_with_points ON meters (id, points) WHERE points > 0;

-- The mean of `samples` consecutive samples, at the mean of their times.
CREATE TABLE gpu_points (
  meter_id INTEGER NOT NULL,
  time     INTEGER NOT NULL,
  samples  INTEGER NOT NULL,
  gauges   TEXT NOT NULL,  -- JSON: a number or null for each of gauge_names.
  PRIMARY KEY (meter_id, time)
) STRICT, WITHOUT ROWID;

-- Rows that nobody sees: those of a submission that is still being stored, or of a campaign that is being deleted.
-- They are the campaign's prompts from `first_prompt` on, and whatever refers to them. A server that starts removes them.
CREATE TABLE leftovers (
  campaign_id  INTEGER PRIMARY KEY,
  first_prompt INTEGER NOT NULL
) STRICT;

-- What a campaign calls when it ends or blocks. `command` and `url` may hold secrets.
CREATE TABLE hooks (
  campaign_id  INTEGER PRIMARY KEY,
  command      TEXT,
  url          TEXT,
  folder       TEXT NOT NULL,
  timeout_ms   INTEGER NOT NULL,
  max_attempts INTEGER NOT NULL,
  events       INTEGER NOT NULL DEFAULT 0,  -- How many were noted, which keeps one from being noted twice.
  ended        INTEGER NOT NULL DEFAULT 0,  -- Its end was noted, and it has had no work since.
  blocked_with INTEGER,                     -- How many prompts were done when a block was last noted.
  CHECK (command IS NOT NULL OR url IS NOT NULL)
) STRICT;
CREATE INDEX armed_hooks ON hooks (campaign_id) WHERE NOT ended;

-- One event on its way to one hook. It has all that it needs, and outlives its campaign until it has been sent.
CREATE TABLE deliveries (
  id           INTEGER PRIMARY KEY AUTOINCREMENT,
  campaign_id  INTEGER NOT NULL,
  event_id     TEXT NOT NULL,
  event        TEXT NOT NULL CHECK (event IN ('ended', 'blocked')),
  payload      TEXT NOT NULL,  -- JSON
  kind         TEXT NOT NULL CHECK (kind IN ('command', 'url')),
  target       TEXT NOT NULL,
  folder       TEXT NOT NULL,
  timeout_ms   INTEGER NOT NULL,
  max_attempts INTEGER NOT NULL,
  state        TEXT NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'delivered', 'failed')),
  attempts     INTEGER NOT NULL DEFAULT 0,  -- Those that were begun.
  error        TEXT,  -- Free of secrets,
  output       TEXT,  -- unlike this.
  created_at   INTEGER NOT NULL,
  next_try_at  INTEGER NOT NULL
) STRICT;
CREATE INDEX deliveries_by_campaign ON deliveries (campaign_id);
CREATE INDEX pending_deliveries ON deliveries (campaign_id, kind) WHERE state = 'pending';

-- The bytes are in the home's batch_files/, under the id.
CREATE TABLE batch_files (
  id         TEXT PRIMARY KEY,
  name       TEXT NOT NULL,
  purpose    TEXT NOT NULL CHECK (purpose IN ('batch', 'batch_output')),
  bytes      INTEGER NOT NULL,
  created_at INTEGER NOT NULL,
  expires_at INTEGER  -- Deleting sets it to 0. The row stays for as long as a batch has yet to read the file.
) STRICT, WITHOUT ROWID;
CREATE INDEX expiring_batch_files ON batch_files (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE batches (
  id                TEXT PRIMARY KEY,
  endpoint          TEXT NOT NULL,
  input_file        TEXT NOT NULL,
  completion_window TEXT NOT NULL,
  metadata          TEXT,  -- JSON
  options           TEXT,  -- JSON: keys for the campaign's submission.
  output_life_ms    INTEGER,
  status            TEXT NOT NULL DEFAULT 'validating' CHECK (status IN (
                      'validating', 'in_progress', 'finalizing', 'cancelling', 'completed', 'failed', 'expired', 'cancelled')),
  model             TEXT,
  campaign_id       INTEGER,
  overdue           INTEGER NOT NULL DEFAULT 0,  -- Its campaign was cancelled at the end of the window.
  -- Set when it ends.
  errors            TEXT,  -- JSON
  request_counts    TEXT,  -- JSON
  usage             TEXT,  -- JSON
  output_file       TEXT,
  error_file        TEXT,
  created_at        INTEGER NOT NULL,
  expires_at        INTEGER NOT NULL,
  in_progress_at    INTEGER,
  finalizing_at     INTEGER,
  cancelling_at     INTEGER,
  ended_at          INTEGER,
  CHECK ((status IN ('completed', 'failed', 'expired', 'cancelled')) = (ended_at IS NOT NULL))
) STRICT;
CREATE INDEX open_batches ON batches (id) WHERE ended_at IS NULL;

-- The jobs that have had a lease of a campaign, and the number of workers that have one now.
CREATE TABLE campaign_jobs (
  campaign_id INTEGER NOT NULL,
  job_id      INTEGER NOT NULL,
  PRIMARY KEY (campaign_id, job_id)
) STRICT, WITHOUT ROWID;

-- One row.
CREATE TABLE census (
  running_workers INTEGER NOT NULL,
  gpu_points      INTEGER NOT NULL
) STRICT;
INSERT INTO census VALUES (0, 0);

CREATE TRIGGER count_prompts AFTER UPDATE OF state ON prompts WHEN old.state <> new.state AND new.state NOT IN ('running', 'done')
BEGIN
  UPDATE chunks SET
    pending   = pending   + (new.state = 'pending')   - (old.state = 'pending'),
    running   = running                               - (old.state = 'running'),
    failed    = failed    + (new.state = 'failed')    - (old.state = 'failed'),
    cancelled = cancelled + (new.state = 'cancelled') - (old.state = 'cancelled')
  WHERE campaign_id = new.campaign_id AND chunk_index = new.chunk_index;
  UPDATE campaigns SET
    pending   = pending   + (new.state = 'pending')   - (old.state = 'pending'),
    running   = running                               - (old.state = 'running'),
    failed    = failed    + (new.state = 'failed')    - (old.state = 'failed'),
    cancelled = cancelled + (new.state = 'cancelled') - (old.state = 'cancelled')
  WHERE id = new.campaign_id;
END;

CREATE TRIGGER forget_throughput AFTER DELETE ON campaigns
BEGIN
  DELETE FROM throughput WHERE campaign_id = old.id;
END;

CREATE TRIGGER rearm_hooks AFTER UPDATE OF pending ON campaigns WHEN old.pending + old.running = 0 AND new.pending > 0
BEGIN
  UPDATE hooks SET ended = 0 WHERE campaign_id = new.id;
END;

CREATE TRIGGER drop_hooks AFTER DELETE ON campaigns
BEGIN
  DELETE FROM hooks WHERE campaign_id = old.id;
  DELETE FROM deliveries WHERE campaign_id = old.id AND state <> 'pending';
END;

CREATE TRIGGER count_failure AFTER INSERT ON attempts WHEN new.outcome = 'failed'
BEGIN
  INSERT INTO throughput VALUES (new.campaign_id, new.ended_at / 1000, 0, 1) ON CONFLICT DO UPDATE SET failed = failed + 1;
END;

CREATE TRIGGER join_campaign BEFORE INSERT ON leases WHEN new.outcome IS NULL AND NOT EXISTS (
  SELECT 1 FROM leases INDEXED BY open_leases
  WHERE worker_id = new.worker_id AND campaign_id = new.campaign_id AND outcome IS NULL)
BEGIN
  UPDATE campaigns SET worker_count = worker_count + 1 WHERE id = new.campaign_id;
  INSERT INTO campaign_jobs SELECT new.campaign_id, job_id FROM workers WHERE id = new.worker_id ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER leave_campaign AFTER UPDATE OF outcome ON leases WHEN old.outcome IS NULL AND NOT EXISTS (
  SELECT 1 FROM leases INDEXED BY open_leases
  WHERE worker_id = new.worker_id AND campaign_id = new.campaign_id AND outcome IS NULL)
BEGIN
  UPDATE campaigns SET worker_count = worker_count - 1 WHERE id = new.campaign_id;
END;

CREATE TRIGGER forget_jobs AFTER DELETE ON campaigns
BEGIN
  DELETE FROM campaign_jobs WHERE campaign_id = old.id;
END;

CREATE TRIGGER count_points AFTER UPDATE OF points ON meters
BEGIN
  UPDATE census SET gpu_points = gpu_points + new.points - old.points;
END;

CREATE TRIGGER count_new_worker AFTER INSERT ON workers WHEN new.state = 'running'
BEGIN
  UPDATE census SET running_workers = running_workers + 1;
END;

CREATE TRIGGER count_ended_worker AFTER UPDATE OF state ON workers WHEN old.state = 'running' AND new.state <> 'running'
BEGIN
  UPDATE census SET running_workers = running_workers - 1;
END;
