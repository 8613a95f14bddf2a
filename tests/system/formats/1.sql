-- A home of format 1: one campaign that has ended, and one whose job was lost. Never change this file.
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
INSERT INTO "attempts" VALUES(1,0,1,'node','done',NULL,0,NULL,1798192908152,1798192908153);
INSERT INTO "attempts" VALUES(1,1,2,'node','failed','prompt',0,'told to fail',1798192908155,1798192908156);
INSERT INTO "attempts" VALUES(1,1,5,'node','done',NULL,0,NULL,1798192908414,1798192908416);
INSERT INTO "attempts" VALUES(1,2,3,'node','failed','prompt',0,'told to refuse',1798192908156,1798192908156);
INSERT INTO "attempts" VALUES(1,3,4,'node','failed','prompt',0,'the engine exited with code 3.',1798192908154,1798192908373);
INSERT INTO "attempts" VALUES(1,3,6,'node','failed','prompt',1,'the engine exited with code 3.',1798192908416,1798192908628);
INSERT INTO "attempts" VALUES(2,0,7,'node','done',NULL,0,NULL,1798192908717,1798192908717);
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
  progressed_at     INTEGER NOT NULL, -- When a prompt last ended.
  CHECK ((model IS NULL) <> (command IS NULL))
) STRICT;
INSERT INTO "campaigns" VALUES(1,'first',NULL,'281a6f819dfebb8305c416593d529408b0b2cc28c0ae7f150ceaa7a9b298ccca','command',NULL,NULL,'engine',NULL,'[]','/','{"width":8}','["local"]',NULL,3,2,1800000,1800000,0,0,0,2,2,0,0,NULL,NULL,55,3.9903587756017989,475.52534483908977,1798192908060,1798192908628);
INSERT INTO "campaigns" VALUES(2,'second',NULL,'fa07222f6e5da9fd82e7dd75c784c62b2f68bb85932b1aa6aa3bec360a1c47ef','command',NULL,NULL,'engine',NULL,'[]','/','{}','["local"]',3,0,3,1800000,1800000,0,0,2,1,0,0,0,NULL,NULL,NULL,1.0,0.0,1798192908657,1798192908717);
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
  PRIMARY KEY (campaign_id, chunk_index),
  CHECK (pending + running + done + failed + cancelled = size)
) STRICT, WITHOUT ROWID;
INSERT INTO "chunks" VALUES(1,0,0,1,0,0,1,0,0,NULL);
INSERT INTO "chunks" VALUES(1,1,1,1,0,0,1,0,0,'node');
INSERT INTO "chunks" VALUES(1,2,2,1,0,0,0,1,0,NULL);
INSERT INTO "chunks" VALUES(1,3,3,1,0,0,0,1,0,'node');
INSERT INTO "chunks" VALUES(2,0,0,3,0,2,1,0,0,NULL);
CREATE TABLE hosts (
  campaign_id  INTEGER NOT NULL,
  host         TEXT NOT NULL,
  tolerance    INTEGER NOT NULL,
  succeeded_at INTEGER NOT NULL,
  failures     INTEGER NOT NULL,
  reason       TEXT NOT NULL,
  failed_at    INTEGER NOT NULL,
  PRIMARY KEY (campaign_id, host)
) STRICT, WITHOUT ROWID;
INSERT INTO "hosts" VALUES(1,'node',16,1798192908416,0,'',0);
INSERT INTO "hosts" VALUES(2,'node',16,1798192908717,0,'',0);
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
INSERT INTO "jobs" VALUES(1,'ph-c1665d-j1-bb2b64','local','local','8552703133621aec9a26a488b042c4c7f19fd234789e9f981da7b2399fbc1e79','cancelled','25419',NULL,NULL,NULL,0,'it was live when this backup was taken',NULL,NULL,1,1798192908062,1798192908083,1798192908793);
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
  CHECK ((outcome IS NULL) = (ended_at IS NULL))
) STRICT;
INSERT INTO "leases" VALUES(1,1,0,1,'[0]',0,'done',NULL,1798192908085,1798192908153);
INSERT INTO "leases" VALUES(2,1,1,1,'[1]',0,'failed','told to fail',1798192908140,1798192908156);
INSERT INTO "leases" VALUES(3,1,2,1,'[2]',0,'failed','told to refuse',1798192908146,1798192908156);
INSERT INTO "leases" VALUES(4,1,3,1,'[3]',0,'failed','the engine exited with code 3.',1798192908150,1798192908373);
INSERT INTO "leases" VALUES(5,1,1,1,'[1]',0,'done',NULL,1798192908156,1798192908416);
INSERT INTO "leases" VALUES(6,1,3,1,'[3]',0,'failed','the engine exited with code 3.',1798192908413,1798192908628);
INSERT INTO "leases" VALUES(7,2,0,1,'[0,1,2]',0,NULL,NULL,1798192908658,NULL);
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
  prompt       TEXT NOT NULL,
  UNIQUE (campaign_id, prompt_index),
  CHECK ((state = 'running') = (lease_id IS NOT NULL))
) STRICT;
INSERT INTO "prompts" VALUES(1,0,0,'done',NULL,1,0,0,0,NULL,NULL,5,'"x"','{"steps":2}','{"k":[1]}','file α');
INSERT INTO "prompts" VALUES(1,1,1,'done',NULL,2,1,0,0,NULL,NULL,4,NULL,NULL,NULL,'fail-once');
INSERT INTO "prompts" VALUES(1,2,2,'failed',NULL,1,1,0,0,NULL,'told to refuse',5,NULL,NULL,NULL,'refuse');
INSERT INTO "prompts" VALUES(1,3,3,'failed',NULL,2,2,0,0,NULL,'the engine exited with code 3.',6,NULL,NULL,NULL,'crash');
INSERT INTO "prompts" VALUES(2,0,0,'done',NULL,1,0,0,0,NULL,NULL,0,NULL,NULL,NULL,'a');
INSERT INTO "prompts" VALUES(2,1,0,'running',7,0,0,0,0,NULL,NULL,1,NULL,NULL,NULL,'wait gate');
INSERT INTO "prompts" VALUES(2,2,0,'running',7,0,0,0,0,NULL,NULL,2,NULL,NULL,NULL,'c');
CREATE TABLE results (
  campaign_id  INTEGER NOT NULL,
  prompt_index INTEGER NOT NULL,
  lease_id     INTEGER NOT NULL,
  text         TEXT,
  files        TEXT,  -- JSON: [{name, size, sha256}]
  meta         TEXT,  -- JSON
  UNIQUE (campaign_id, prompt_index)
) STRICT;
INSERT INTO "results" VALUES(1,0,1,'FILE Α','[{"name":"out.txt","size":7,"sha256":"87450e444f948c7c0874b9f73fff34790618e7e101a4de8d8e003e971857e343"}]','{"seed":5,"params":{"width":8,"steps":2}}');
INSERT INTO "results" VALUES(1,1,5,'FAIL-ONCE',NULL,'{"seed":4,"params":{"width":8}}');
INSERT INTO "results" VALUES(2,0,7,'A',NULL,'{"seed":0,"params":{}}');
CREATE TABLE settings (
  name  TEXT PRIMARY KEY,
  value TEXT NOT NULL
) STRICT;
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
  UNIQUE (job_id, session)
) STRICT;
INSERT INTO "workers" VALUES(1,1,'66d2051e87a28c7798f079d90f851981','node',1,NULL,'running',NULL,0,'c2',1798192908658,1,3,7,1798192908083,1798192908717);
CREATE INDEX unfinished_campaigns ON campaigns (id) WHERE pending + running > 0;
CREATE INDEX waiting_chunks ON chunks (campaign_id, chunk_index) WHERE pending > 0 AND running = 0;
CREATE UNIQUE INDEX prompts_by_given_id ON prompts (campaign_id, given_id) WHERE given_id IS NOT NULL;
CREATE INDEX leased_prompts ON prompts (lease_id, prompt_index) WHERE lease_id IS NOT NULL;
CREATE INDEX leases_by_chunk ON leases (campaign_id, chunk_index);
CREATE UNIQUE INDEX one_open_lease_per_chunk ON leases (campaign_id, chunk_index) WHERE outcome IS NULL;
CREATE INDEX open_leases ON leases (worker_id) WHERE outcome IS NULL;
CREATE INDEX doubted_attempts ON attempts (campaign_id, host, prompt_index) WHERE in_doubt;
CREATE INDEX live_jobs ON jobs (scheduler) WHERE ended_at IS NULL;
CREATE INDEX running_workers ON workers (id) WHERE state = 'running';
CREATE TRIGGER count_prompts AFTER UPDATE OF state ON prompts WHEN old.state <> new.state
BEGIN
  UPDATE chunks SET
    pending   = pending   + (new.state = 'pending')   - (old.state = 'pending'),
    running   = running   + (new.state = 'running')   - (old.state = 'running'),
    done      = done      + (new.state = 'done')      - (old.state = 'done'),
    failed    = failed    + (new.state = 'failed')    - (old.state = 'failed'),
    cancelled = cancelled + (new.state = 'cancelled') - (old.state = 'cancelled')
  WHERE campaign_id = new.campaign_id AND chunk_index = new.chunk_index;
  UPDATE campaigns SET
    pending   = pending   + (new.state = 'pending')   - (old.state = 'pending'),
    running   = running   + (new.state = 'running')   - (old.state = 'running'),
    done      = done      + (new.state = 'done')      - (old.state = 'done'),
    failed    = failed    + (new.state = 'failed')    - (old.state = 'failed'),
    cancelled = cancelled + (new.state = 'cancelled') - (old.state = 'cancelled')
  WHERE id = new.campaign_id;
END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('campaigns',2);
INSERT INTO "sqlite_sequence" VALUES('jobs',1);
INSERT INTO "sqlite_sequence" VALUES('workers',1);
INSERT INTO "sqlite_sequence" VALUES('leases',7);
COMMIT;
PRAGMA user_version = 1;
