BEGIN TRANSACTION;
CREATE TABLE appends (
  campaign_id     INTEGER NOT NULL,
  idempotency_key TEXT NOT NULL,
  request_digest  TEXT NOT NULL,
  PRIMARY KEY (campaign_id, idempotency_key)
) STRICT, WITHOUT ROWID;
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
INSERT INTO "attempts" VALUES(1,0,1,'node1','done',NULL,0,NULL,1798603750211,1798603750212);
INSERT INTO "attempts" VALUES(1,1,2,'node1','failed','prompt',0,'told to refuse',1798603750211,1798603750212);
INSERT INTO "attempts" VALUES(1,2,3,'node1','done',NULL,0,NULL,1798603750211,1798603750212);
INSERT INTO "attempts" VALUES(3,0,5,'node1','done',NULL,0,NULL,1798603750427,1798603750428);
INSERT INTO "attempts" VALUES(3,1,6,'node1','lost','scheduler',0,'the worker got SIGTERM',1798603750425,1798603750520);
INSERT INTO "attempts" VALUES(3,2,7,'node1','lost','scheduler',0,'the worker got SIGTERM',1798603750428,1798603750520);
INSERT INTO "attempts" VALUES(4,0,8,'node1','done',NULL,0,NULL,1798603750987,1798603750987);
INSERT INTO "attempts" VALUES(4,2,9,'node1','failed','prompt',0,'told to refuse',1798603750989,1798603750990);
CREATE TABLE batch_files (
  id         TEXT PRIMARY KEY,
  name       TEXT NOT NULL,
  purpose    TEXT NOT NULL CHECK (purpose IN ('batch', 'batch_output')),
  bytes      INTEGER NOT NULL,
  created_at INTEGER NOT NULL,
  expires_at INTEGER  -- Deleting sets it to 0. The row stays for as long as a batch has yet to read the file.
) STRICT, WITHOUT ROWID;
INSERT INTO "batch_files" VALUES('file-0663d211a6a146c0fe7e1489','file','batch',390,1798603750680,1801195750680);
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
INSERT INTO "batches" VALUES('batch_0663d211a6b23c1a82fef5b6','/v1/completions','file-0663d211a6a146c0fe7e1489','365d',NULL,'{"command":"python3 engine.py","cwd":"/tmp/lab"}',NULL,'validating',NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,1798603750683,1830139750683,NULL,NULL,NULL,NULL);
CREATE TABLE campaign_jobs (
  campaign_id INTEGER NOT NULL,
  job_id      INTEGER NOT NULL,
  PRIMARY KEY (campaign_id, job_id)
) STRICT, WITHOUT ROWID;
INSERT INTO "campaign_jobs" VALUES(1,1);
INSERT INTO "campaign_jobs" VALUES(3,1);
INSERT INTO "campaign_jobs" VALUES(4,2);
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
  -- Prompts by state. The trigger below keeps them, here and in chunks.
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
  progressed_at     INTEGER NOT NULL, gpu_seconds REAL, joules REAL, metered_images INTEGER NOT NULL DEFAULT 0, metered_tokens INTEGER NOT NULL DEFAULT 0, worker_count INTEGER NOT NULL DEFAULT 0, -- When a prompt last ended.
  CHECK ((model IS NULL) <> (command IS NULL))
) STRICT;
INSERT INTO "campaigns" VALUES(1,'finished','0978601362adbea2c6e88ecdd45946a4','52732ea5e6c63bd81ad7637105c39f7f1bf774a6bcef3116db975dbb6cf02b5c','command',NULL,NULL,'python3 engine.py',NULL,'["/tmp/lab/engine.py"]','/tmp/lab','{"tone":"dry"}','["local"]',NULL,7,3,1800000,1800000,0,0,0,2,1,0,0,NULL,NULL,40,3.0,1.0,1798603750143,1798603750212,NULL,NULL,0,0,0);
INSERT INTO "campaigns" VALUES(3,'paused',NULL,'46f3b2bae8e71aa5e69dd595586c9c56dc7bae8982b46d5f107613cb99f6e733','command',NULL,NULL,'python3 engine.py',NULL,'["/tmp/lab/engine.py"]','/tmp/lab','{}','["local"]',1,0,5,90500,1800000,1,2,0,1,0,0,0,NULL,NULL,NULL,1.0,1.0,1798603750361,1798603750428,NULL,NULL,0,0,0);
INSERT INTO "campaigns" VALUES(4,'batch_0663d211a6b23c1a82fef5b6','batch_0663d211a6b23c1a82fef5b6','7c94539a225ce55912d380af1b0f87efa2d0af8d927cb83edf958aa9dcde55d0','command',NULL,NULL,'python3 engine.py',NULL,'["/tmp/lab/engine.py"]','/tmp/lab','{}','["local"]',NULL,0,3,1800000,1800000,0,0,1,1,2,0,0,NULL,NULL,53,1.9999750003124974,3.0,1798603750907,1798603750990,NULL,NULL,0,0,1);
CREATE TABLE census (
  running_workers INTEGER NOT NULL,
  gpu_points      INTEGER NOT NULL
) STRICT;
INSERT INTO "census" VALUES(1,0);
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
  failed_on    TEXT, divided INTEGER NOT NULL DEFAULT 0,  -- The host of its last failure, which the next attempt avoids.
  PRIMARY KEY (campaign_id, chunk_index),
  CHECK (pending + running + done + failed + cancelled = size)
) STRICT, WITHOUT ROWID;
INSERT INTO "chunks" VALUES(1,0,0,1,0,0,1,0,0,NULL,0);
INSERT INTO "chunks" VALUES(1,1,1,1,0,0,0,1,0,NULL,0);
INSERT INTO "chunks" VALUES(1,2,2,1,0,0,1,0,0,NULL,0);
INSERT INTO "chunks" VALUES(3,0,0,1,0,0,1,0,0,NULL,0);
INSERT INTO "chunks" VALUES(3,1,1,1,1,0,0,0,0,NULL,0);
INSERT INTO "chunks" VALUES(3,2,2,1,1,0,0,0,0,NULL,0);
INSERT INTO "chunks" VALUES(4,0,0,1,0,0,1,0,0,NULL,0);
INSERT INTO "chunks" VALUES(4,1,1,1,0,0,0,1,0,NULL,0);
INSERT INTO "chunks" VALUES(4,2,2,1,0,0,0,1,0,NULL,0);
INSERT INTO "chunks" VALUES(4,3,3,1,0,1,0,0,0,NULL,0);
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
INSERT INTO "deliveries" VALUES(1,1,'evt_88b7ae9ca730fd1fc3679893','ended','{"id":"evt_88b7ae9ca730fd1fc3679893","event":"ended","created_at":"2026-12-30T04:09:10.351Z","text":"Campaign c1 (finished) has ended: 2/3 done, 1 failed.","campaign":{"id":"c1","name":"finished","state":"failed","counts":{"total":3,"pending":0,"running":0,"done":2,"failed":1,"cancelled":0},"rate":null,"seconds_left":null,"waiting":null,"next_try_at":null,"workers":0,"excluded_hosts":[],"energy":{"joules":null,"gpu_seconds":null,"joules_per_image":null,"joules_per_thousand_tokens":null},"model":null,"revision":null,"command":"python3 engine.py","script":null,"outputs":null,"cwd":"/tmp/lab","params":{"tone":"dry"},"pools":["local"],"seed":7,"chunk_size":null,"max_attempts":3,"prompt_timeout":1800.0,"load_timeout":1800.0,"notify":{"hooks":["command"],"deliveries":[]},"created_at":"2026-12-30T04:09:10.143Z","progressed_at":"2026-12-30T04:09:10.212Z"}}','command','true','/tmp/lab',60000,5,'delivered',1,NULL,NULL,1798603750351,1798603751375);
CREATE TABLE gpu_points (
  meter_id INTEGER NOT NULL,
  time     INTEGER NOT NULL,
  samples  INTEGER NOT NULL,
  gauges   TEXT NOT NULL,  -- JSON: a number or null for each of gauge_names.
  PRIMARY KEY (meter_id, time)
) STRICT, WITHOUT ROWID;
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
INSERT INTO "hooks" VALUES(1,'true',NULL,'/tmp/lab',60000,5,1,1,NULL);
CREATE TABLE hosts (
  campaign_id  INTEGER NOT NULL,
  host         TEXT NOT NULL,
  tolerance    INTEGER NOT NULL,
  succeeded_at INTEGER NOT NULL,
  failures     INTEGER NOT NULL,
  reason       TEXT NOT NULL,
  failed_at    INTEGER NOT NULL, gpu_failed INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (campaign_id, host)
) STRICT, WITHOUT ROWID;
INSERT INTO "hosts" VALUES(1,'node1',16,1798603750212,0,'',0,0);
INSERT INTO "hosts" VALUES(3,'node1',16,1798603750428,0,'',0,0);
INSERT INTO "hosts" VALUES(4,'node1',16,1798603750987,0,'',0,0);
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
INSERT INTO "jobs" VALUES(1,'ph-64461e-j1-ef02cd','local','local','7a8585f2fe30a8b5ab3d594e4d3586ba87bb04106ce990b562ced4ec7b71be5e','cancelled','27627',NULL,NULL,NULL,0,'the server was stopped',NULL,1798603750499,0,1798603750144,1798603750164,1798603750589);
INSERT INTO "jobs" VALUES(2,'ph-64461e-j2-f22548','local','local','a25a169a4422c4853b4523caf3e32c8281ac2d4ade3b0cc02139a2e21de13597','running','27690',NULL,NULL,NULL,0,NULL,NULL,NULL,0,1798603750908,1798603750928,NULL);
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
  ended_at    INTEGER, gpu_seconds REAL, joules REAL, metered_images INTEGER NOT NULL DEFAULT 0, metered_tokens INTEGER NOT NULL DEFAULT 0,
  CHECK ((outcome IS NULL) = (ended_at IS NULL))
) STRICT;
INSERT INTO "leases" VALUES(1,1,0,1,'[0]',0,'done',NULL,1798603750165,1798603750212,NULL,NULL,0,0);
INSERT INTO "leases" VALUES(2,1,1,1,'[1]',0,'failed','told to refuse',1798603750205,1798603750212,NULL,NULL,0,0);
INSERT INTO "leases" VALUES(3,1,2,1,'[2]',0,'done',NULL,1798603750207,1798603750212,NULL,NULL,0,0);
INSERT INTO "leases" VALUES(5,3,0,1,'[0]',0,'done',NULL,1798603750363,1798603750428,NULL,NULL,0,0);
INSERT INTO "leases" VALUES(6,3,1,1,'[1]',0,'lost','the worker got SIGTERM',1798603750425,1798603750520,NULL,NULL,0,0);
INSERT INTO "leases" VALUES(7,3,2,1,'[2]',0,'lost','the worker got SIGTERM',1798603750428,1798603750520,NULL,NULL,0,0);
INSERT INTO "leases" VALUES(8,4,0,2,'[0]',0,'done',NULL,1798603750930,1798603750987,NULL,NULL,0,0);
INSERT INTO "leases" VALUES(9,4,2,2,'[2]',0,'failed','told to refuse',1798603750983,1798603750990,NULL,NULL,0,0);
INSERT INTO "leases" VALUES(10,4,3,2,'[3]',0,NULL,NULL,1798603750987,NULL,NULL,NULL,0,0);
CREATE TABLE leftovers (
  campaign_id  INTEGER PRIMARY KEY,
  first_prompt INTEGER NOT NULL
) STRICT;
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
INSERT INTO "meters" VALUES(1,1,'d239742c6e85d68e',1,2,1798603750520,0.12646548199999996,0.09207212500000006,0.13309687999999997,0.12590099999999999,19709952,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "meters" VALUES(2,2,'f830e829bcf06e0b',2,1,1798603750930,0.0,0.0,0.00369949,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,0);
CREATE TABLE pool_troubles (
  pool          TEXT PRIMARY KEY,
  failures      INTEGER NOT NULL,
  kind          TEXT NOT NULL CHECK (kind IN ('limit', 'interrupted', 'broken')),
  reason        TEXT NOT NULL,
  failed_at     INTEGER NOT NULL,
  config_digest TEXT NOT NULL  -- Once the pool is edited, the row no longer counts.
) STRICT;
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
  prompt       TEXT NOT NULL, refused INTEGER NOT NULL DEFAULT 0,
  UNIQUE (campaign_id, prompt_index),
  CHECK ((state = 'running') = (lease_id IS NOT NULL))
) STRICT;
INSERT INTO "prompts" VALUES(1,0,0,'done',NULL,1,0,0,0,NULL,NULL,7,'"a"',NULL,'{"topic":"x"}','file α',0);
INSERT INTO "prompts" VALUES(1,1,1,'failed',NULL,1,1,0,0,NULL,'told to refuse',8,NULL,NULL,NULL,'refuse',0);
INSERT INTO "prompts" VALUES(1,2,2,'done',NULL,1,0,0,0,NULL,NULL,9,NULL,'{"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"hi"}],"top_k":3}',NULL,'hi',0);
INSERT INTO "prompts" VALUES(3,0,0,'done',NULL,1,0,0,0,NULL,NULL,0,NULL,NULL,NULL,'a',0);
INSERT INTO "prompts" VALUES(3,1,1,'pending',NULL,0,0,0,0,NULL,NULL,1,NULL,NULL,NULL,'wait gate',0);
INSERT INTO "prompts" VALUES(3,2,2,'pending',NULL,0,0,0,0,NULL,NULL,2,NULL,'{"messages":[{"role":"user","content":"c"}]}',NULL,'c',0);
INSERT INTO "prompts" VALUES(4,0,0,'done',NULL,1,0,0,0,NULL,NULL,0,'"one"','{"raw":true}',NULL,'one',0);
INSERT INTO "prompts" VALUES(4,1,1,'failed',NULL,0,0,0,0,NULL,'''n'' cannot be honoured as 2. Give each sample a line of its own.',1,'"bad"',NULL,NULL,'two',1);
INSERT INTO "prompts" VALUES(4,2,2,'failed',NULL,1,1,0,0,NULL,'told to refuse',2,'"rejected"','{"raw":true}',NULL,'refuse',0);
INSERT INTO "prompts" VALUES(4,3,3,'running',10,0,0,0,0,NULL,NULL,3,'"last"','{"raw":true}',NULL,'wait gate',0);
CREATE TABLE results (
  campaign_id  INTEGER NOT NULL,
  prompt_index INTEGER NOT NULL,
  lease_id     INTEGER NOT NULL,
  text         TEXT,
  files        TEXT,  -- JSON: [{name, size, sha256}]
  meta         TEXT,  -- JSON
  UNIQUE (campaign_id, prompt_index)
) STRICT;
INSERT INTO "results" VALUES(1,0,1,'FILE Α','[{"name":"out.txt","size":7,"sha256":"87450e444f948c7c0874b9f73fff34790618e7e101a4de8d8e003e971857e343"}]','{"seed":7,"params":{"tone":"dry"}}');
INSERT INTO "results" VALUES(1,2,3,'HI',NULL,'{"seed":9,"params":{"tone":"dry","messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"hi"}],"top_k":3}}');
INSERT INTO "results" VALUES(3,0,5,'A',NULL,'{"seed":0,"params":{}}');
INSERT INTO "results" VALUES(4,0,8,'ONE',NULL,'{"seed":0,"params":{"raw":true}}');
CREATE TABLE settings (
  name  TEXT PRIMARY KEY,
  value TEXT NOT NULL
) STRICT;
INSERT INTO "settings" VALUES('swept_until','0');
INSERT INTO "settings" VALUES('id','64461e');
INSERT INTO "settings" VALUES('token','0000000000000000000000000000000000000000000000000000000000000000');
INSERT INTO "settings" VALUES('read_only_token','1111111111111111111111111111111111111111111111111111111111111111');
CREATE TABLE throughput (
  campaign_id INTEGER NOT NULL,
  second      INTEGER NOT NULL,
  done        INTEGER NOT NULL,
  failed      INTEGER NOT NULL,
  PRIMARY KEY (campaign_id, second)
) STRICT, WITHOUT ROWID;
INSERT INTO "throughput" VALUES(1,1798603750,2,1);
INSERT INTO "throughput" VALUES(3,1798603750,1,0);
INSERT INTO "throughput" VALUES(4,1798603750,1,1);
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
  seen_at       INTEGER NOT NULL, idle INTEGER NOT NULL DEFAULT 0, prompt_ms INTEGER NOT NULL DEFAULT 0,
  UNIQUE (job_id, session)
) STRICT;
INSERT INTO "workers" VALUES(1,1,'68543147957406a8141dafebf996c45a','node1',27627,NULL,'left','the worker got SIGTERM',1,'c3',1798603750363,0,3,5,1798603750164,1798603750520,0,86);
INSERT INTO "workers" VALUES(2,2,'41756b585ac691103cb50da577a00e89','node1',27690,NULL,'running',NULL,0,'c4',1798603750930,1,1,2,1798603750928,1798603750990,0,1);
CREATE INDEX unfinished_campaigns ON campaigns (id) WHERE pending + running > 0;
CREATE INDEX leased_prompts ON prompts (lease_id, prompt_index) WHERE lease_id IS NOT NULL;
CREATE INDEX leases_by_chunk ON leases (campaign_id, chunk_index);
CREATE INDEX doubted_attempts ON attempts (campaign_id, host, prompt_index) WHERE in_doubt;
CREATE INDEX live_jobs ON jobs (scheduler) WHERE ended_at IS NULL;
CREATE INDEX running_workers ON workers (id) WHERE state = 'running';
CREATE INDEX results_by_arrival ON results (campaign_id);
CREATE INDEX faulted_attempts ON attempts (campaign_id, fault) WHERE fault IS NOT NULL;
CREATE TRIGGER forget_throughput AFTER DELETE ON campaigns
BEGIN
  DELETE FROM throughput WHERE campaign_id = old.id;
END;
CREATE INDEX meters_with_points ON meters (id, points) WHERE points > 0;
CREATE INDEX armed_hooks ON hooks (campaign_id) WHERE NOT ended;
CREATE INDEX deliveries_by_campaign ON deliveries (campaign_id);
CREATE INDEX pending_deliveries ON deliveries (campaign_id, kind) WHERE state = 'pending';
CREATE TRIGGER rearm_hooks AFTER UPDATE OF pending ON campaigns WHEN old.pending + old.running = 0 AND new.pending > 0
BEGIN
  UPDATE hooks SET ended = 0 WHERE campaign_id = new.id;
END;
CREATE TRIGGER drop_hooks AFTER DELETE ON campaigns
BEGIN
  DELETE FROM hooks WHERE campaign_id = old.id;
  DELETE FROM deliveries WHERE campaign_id = old.id AND state <> 'pending';
END;
CREATE INDEX expiring_batch_files ON batch_files (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX open_batches ON batches (id) WHERE ended_at IS NULL;
CREATE INDEX waiting_chunks ON chunks (campaign_id, chunk_index) WHERE pending > 0 AND (running = 0 OR divided);
CREATE INDEX open_leases_by_chunk ON leases (campaign_id, chunk_index) WHERE outcome IS NULL;
CREATE INDEX idle_workers ON workers (id) WHERE idle AND state = 'running';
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
CREATE TRIGGER count_failure AFTER INSERT ON attempts WHEN new.outcome = 'failed'
BEGIN
  INSERT INTO throughput VALUES (new.campaign_id, new.ended_at / 1000, 0, 1) ON CONFLICT DO UPDATE SET failed = failed + 1;
END;
CREATE INDEX failed_chunks ON chunks (campaign_id, chunk_index) WHERE failed > 0;
CREATE INDEX cancelled_chunks ON chunks (campaign_id, chunk_index) WHERE cancelled > 0;
CREATE INDEX open_leases ON leases (worker_id, campaign_id) WHERE outcome IS NULL;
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
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('campaigns',5);
INSERT INTO "sqlite_sequence" VALUES('jobs',2);
INSERT INTO "sqlite_sequence" VALUES('workers',2);
INSERT INTO "sqlite_sequence" VALUES('leases',10);
INSERT INTO "sqlite_sequence" VALUES('deliveries',1);
COMMIT;
PRAGMA user_version = 7;
