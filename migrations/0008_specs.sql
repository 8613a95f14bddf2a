-- A person has deleted the campaign. Nothing else lets the server remove its files.
ALTER TABLE leftovers ADD COLUMN deleted INTEGER NOT NULL DEFAULT 0;

-- When its files were last known to match their checksums. NULL stands for the campaign's progressed_at.
ALTER TABLE results ADD COLUMN checked_at INTEGER;
ALTER TABLE results ADD COLUMN extras TEXT;  -- JSON: the optional keys of a result, but for its embedding.
CREATE INDEX results_with_files ON results (campaign_id, prompt_index) WHERE files IS NOT NULL;

-- Results of which a file is missing or was altered. One goes back to `results` if its files return in time.
CREATE TABLE lost_results (
  campaign_id  INTEGER NOT NULL,
  prompt_index INTEGER NOT NULL,
  lease_id     INTEGER NOT NULL,
  text         TEXT,
  files        TEXT NOT NULL,
  meta         TEXT,
  lost_files   TEXT NOT NULL,  -- JSON: their names.
  extras       TEXT,
  UNIQUE (campaign_id, prompt_index)
) STRICT;

-- The owner of each table keeps its counts. The two triggers of the hooks come back below.
DROP TRIGGER count_prompts;
DROP TRIGGER forget_throughput;
DROP TRIGGER rearm_hooks;
DROP TRIGGER drop_hooks;
DROP TRIGGER count_failure;
DROP TRIGGER join_campaign;
DROP TRIGGER leave_campaign;
DROP TRIGGER forget_jobs;
DROP TRIGGER count_points;
DROP TRIGGER count_new_worker;
DROP TRIGGER count_ended_worker;

CREATE TABLE gpu_point_count (points INTEGER NOT NULL CHECK (points >= 0)) STRICT;  -- One row.
INSERT INTO gpu_point_count SELECT gpu_points FROM census;
ALTER TABLE census DROP COLUMN gpu_points;

-- What a submission settles is one value, so that a new option needs no migration.
CREATE TABLE new_campaigns (
  id              INTEGER PRIMARY KEY AUTOINCREMENT,
  idempotency_key TEXT UNIQUE,
  request_digest  TEXT NOT NULL,
  engine_key      TEXT NOT NULL,  -- Campaigns with the same key can share a running engine.
  pools           TEXT NOT NULL,  -- JSON
  paused          INTEGER NOT NULL DEFAULT 0,
  -- Prompts by state.
  pending         INTEGER NOT NULL DEFAULT 0 CHECK (pending >= 0),
  running         INTEGER NOT NULL DEFAULT 0 CHECK (running >= 0),
  done            INTEGER NOT NULL DEFAULT 0 CHECK (done >= 0),
  failed          INTEGER NOT NULL DEFAULT 0 CHECK (failed >= refused),
  cancelled       INTEGER NOT NULL DEFAULT 0 CHECK (cancelled >= 0),
  refused         INTEGER NOT NULL DEFAULT 0,  -- Of the failed ones, those that failed at submission.
  chunks          INTEGER NOT NULL DEFAULT 0,  -- Any beyond these belong to an append that is still being stored.
  worker_count    INTEGER NOT NULL DEFAULT 0 CHECK (worker_count >= 0),  -- The workers that have a lease of it.
  -- Engines that did not get ready, since the last one that did.
  load_failures   INTEGER NOT NULL DEFAULT 0,
  load_error      TEXT,
  load_failed_at  INTEGER,
  load_in_container INTEGER NOT NULL DEFAULT 0,  -- It was the container that did not start.
  load_ms         INTEGER,  -- How long the last one took to get ready.
  -- Recent throughput: so many prompts in so many working milliseconds.
  pace_prompts    REAL NOT NULL DEFAULT 0,
  pace_ms         REAL NOT NULL DEFAULT 0,
  -- The sums of its leases.
  gpu_seconds     REAL,
  joules          REAL,
  metered_images  INTEGER NOT NULL DEFAULT 0,
  metered_tokens  INTEGER NOT NULL DEFAULT 0,
  created_at      INTEGER NOT NULL,
  progressed_at   INTEGER NOT NULL,  -- When a prompt last ended.
  spec            TEXT NOT NULL      -- JSON: a CampaignSpec of common/wire/campaign_fields.hpp.
) STRICT;
INSERT INTO new_campaigns
SELECT id, idempotency_key, request_digest, 'c' || id, pools, paused, pending, running, done, failed, cancelled,
       (SELECT count(*) FROM prompts WHERE c.failed > 0 AND campaign_id = c.id AND refused
          AND prompt_index < c.pending + c.running + c.done + c.failed + c.cancelled),
       (SELECT coalesce(max(chunk_index) + 1, 0) FROM chunks WHERE campaign_id = c.id),
       worker_count, load_failures, load_error, load_failed_at, 0, load_ms, pace_prompts, pace_ms,
       gpu_seconds, joules, metered_images, metered_tokens, created_at, progressed_at,
       json_object(
         'name', name, 'model', model, iif(outputs IS NULL, 'command', 'script'), command, 'outputs', outputs,
         'inputs', json(inputs), iif(model IS NULL, 'cwd', 'model_folder'), folder, 'revision', revision,
         'task', CASE engine_kind WHEN 'text' THEN 'generate' WHEN 'image' THEN 'image' END,
         'params', json(params), 'effective_params', json(params), 'seed', seed, 'chunk_size', chunk_size,
         'max_attempts', max_attempts, 'prompt_timeout', prompt_timeout_ms / 1000.0, 'load_timeout', load_timeout_ms / 1000.0)
FROM campaigns c;

-- Why a prompt has failed, as a word, and the key or parameter that it was refused for.
ALTER TABLE prompts ADD COLUMN error_code TEXT;
ALTER TABLE prompts ADD COLUMN error_field TEXT;
UPDATE prompts SET error_code = iif(refused, 'refused', 'rejected')
WHERE campaign_id IN (SELECT id FROM campaigns WHERE failed > 0) AND state = 'failed'
  AND failures < (SELECT max_attempts FROM campaigns WHERE id = campaign_id);

-- A conversation is no parameter.
ALTER TABLE prompts ADD COLUMN messages TEXT;  -- JSON
UPDATE prompts SET messages = json_extract(params, '$.messages'), params = nullif(json_remove(params, '$.messages'), '{}')
WHERE instr(params, '"messages"') AND json_type(params, '$.messages') = 'array';

DELETE FROM sqlite_sequence WHERE name = 'new_campaigns';
UPDATE sqlite_sequence SET name = 'new_campaigns' WHERE name = 'campaigns';
DROP TABLE campaigns;
ALTER TABLE new_campaigns RENAME TO campaigns;

-- A job serves only the campaigns that have its number.
ALTER TABLE campaigns ADD COLUMN gpus_per_engine INTEGER NOT NULL DEFAULT 1;
ALTER TABLE jobs ADD COLUMN gpus_per_engine INTEGER NOT NULL DEFAULT 1;
CREATE INDEX wide_campaigns ON campaigns (gpus_per_engine) WHERE gpus_per_engine > 1 AND pending + running > 0;
CREATE INDEX unfinished_campaigns ON campaigns (id) WHERE pending + running > 0;

-- In the order in which they get the next worker.
CREATE INDEX waiting_campaigns ON campaigns (worker_count, progressed_at) WHERE pending > 0 AND NOT paused;
CREATE INDEX waiting_campaigns_by_engine ON campaigns (engine_key, worker_count, progressed_at)
  WHERE pending > 0 AND NOT paused;

-- server/campaigns/hosts.hpp describes probes and controls.
ALTER TABLE leases ADD COLUMN probe INTEGER NOT NULL DEFAULT 0;
ALTER TABLE leases ADD COLUMN control INTEGER;  -- The index of a prompt that is done already.
ALTER TABLE hosts ADD COLUMN probes INTEGER NOT NULL DEFAULT 0;  -- Those of this round that have failed.

-- The task and the parameters that a campaign's engine declared at submission, against which appends are checked.
CREATE TABLE declarations (
  campaign_id INTEGER PRIMARY KEY,
  declaration TEXT NOT NULL  -- JSON: a Declaration of common/base/params.hpp.
) STRICT;

-- Those that wait for a download, or failed while nobody waited. One goes in the transaction that makes its campaign.
CREATE TABLE submissions (
  id              INTEGER PRIMARY KEY AUTOINCREMENT,
  idempotency_key TEXT UNIQUE,
  request_digest  TEXT NOT NULL,
  name            TEXT NOT NULL,
  model           TEXT NOT NULL,
  upload          TEXT,
  error           TEXT,          -- JSON: the parts of its message.
  created_at      INTEGER NOT NULL,
  body            TEXT NOT NULL  -- JSON
) STRICT;

-- Spares a submission reading a model's files again.
CREATE TABLE file_digests (
  path   TEXT PRIMARY KEY,
  stamp  TEXT NOT NULL,  -- Its inode, size and times.
  sha256 TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Why a job was given up, as a word. The workers of format 7 speak another protocol, so their jobs are cancelled and
-- their tokens end. That costs their prompts nothing.
ALTER TABLE jobs ADD COLUMN code TEXT;
ALTER TABLE jobs RENAME COLUMN cargo TO engine_keys;
UPDATE jobs SET cancelled_at = coalesce(cancelled_at, strftime('%s') * 1000), reason = 'promptherd was upgraded',
                token_digest = lower(hex(randomblob(32)))
WHERE ended_at IS NULL;

CREATE TRIGGER rearm_hooks AFTER UPDATE OF pending ON campaigns WHEN old.pending + old.running = 0 AND new.pending > 0
BEGIN
  UPDATE hooks SET ended = 0 WHERE campaign_id = new.id;
END;

CREATE TRIGGER drop_hooks AFTER DELETE ON campaigns
BEGIN
  DELETE FROM hooks WHERE campaign_id = old.id;
  DELETE FROM deliveries WHERE campaign_id = old.id AND state <> 'pending';
END;

-- Flags are the bits of common/wire/flags.hpp. `made_by` is the short digest of an engine version, which format 7 lacks.
ALTER TABLE results ADD COLUMN flags INTEGER NOT NULL DEFAULT 0;
ALTER TABLE results ADD COLUMN made_by TEXT;
ALTER TABLE lost_results ADD COLUMN flags INTEGER NOT NULL DEFAULT 0;
ALTER TABLE lost_results ADD COLUMN made_by TEXT;
ALTER TABLE results ADD COLUMN embedding BLOB;  -- Little-endian float32.
ALTER TABLE lost_results ADD COLUMN embedding BLOB;
UPDATE results SET flags = found FROM (
  SELECT rowid AS place,
         iif(meta ->> 'finish_reason' = 'length', 1, 0) +
         iif(files IS NULL AND iif(text IS NULL, meta IS NULL, trim(text, char(9, 10, 13, 32)) = ''), 4, 0) +
         iif(CAST(meta ->> 'dropped_tokens' AS REAL) > 0 OR CAST(meta ->> 'dropped_negative_tokens' AS REAL) > 0, 16, 0) AS found
  FROM results)
WHERE results.rowid = place AND found > 0;
CREATE INDEX flagged_results ON results (campaign_id, prompt_index, flags) WHERE flags > 0;

-- How many results have each set of flags.
CREATE TABLE flag_counts (
  campaign_id INTEGER NOT NULL,
  flags       INTEGER NOT NULL,
  results     INTEGER NOT NULL,
  PRIMARY KEY (campaign_id, flags)
) STRICT, WITHOUT ROWID;
INSERT INTO flag_counts SELECT campaign_id, flags, count(*) FROM results
WHERE flags > 0 AND campaign_id IN (SELECT id FROM campaigns) GROUP BY 1, 2;

-- JSON: the defaults that differ from the campaign's because of the prompt's own `params`.
ALTER TABLE prompts ADD COLUMN implied_params TEXT;

-- The engine version that a campaign has now, and any others that made some of its results.
CREATE TABLE versions (
  campaign_id INTEGER NOT NULL,
  digest      TEXT NOT NULL,
  version     TEXT NOT NULL,  -- JSON: an EngineVersion of common/wire/request.hpp.
  UNIQUE (campaign_id, digest)
) STRICT;
ALTER TABLE campaigns ADD COLUMN made_by TEXT;  -- For its next results.
ALTER TABLE campaigns ADD COLUMN first_lease INTEGER NOT NULL DEFAULT 0;  -- Reports under earlier ones no longer count.
ALTER TABLE campaigns ADD COLUMN changed_files TEXT;  -- JSON: the paths that block it.

-- Files that a command's engine writes itself, and that so are no part of its version.
CREATE TABLE written_files (
  command TEXT NOT NULL,
  path    TEXT NOT NULL,
  PRIMARY KEY (command, path)
) STRICT, WITHOUT ROWID;

-- The programs and libraries that a campaign's workers have named.
CREATE TABLE software (
  campaign_id INTEGER NOT NULL,
  name        TEXT NOT NULL,
  version     TEXT NOT NULL,
  PRIMARY KEY (campaign_id, name, version)
) STRICT, WITHOUT ROWID;

-- Where its prompts came from: one row for the submission, and one for each append.
CREATE TABLE sources (
  campaign_id INTEGER NOT NULL,
  source      TEXT NOT NULL  -- JSON: {name, path, size, sha256, options}
) STRICT;
CREATE INDEX sources_by_campaign ON sources (campaign_id);

-- NULL if a person has paused it.
ALTER TABLE campaigns ADD COLUMN pause_reason TEXT CHECK (pause_reason IN ('pilot', 'budget', 'engine_changed', 'update'));

-- While a campaign is piloting, only these prompts are handed out.
CREATE TABLE pilot_prompts (
  campaign_id  INTEGER NOT NULL,
  prompt_index INTEGER NOT NULL,
  ended        INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (campaign_id, prompt_index)
) STRICT, WITHOUT ROWID;
CREATE INDEX open_pilot_prompts ON pilot_prompts (campaign_id, prompt_index) WHERE NOT ended;
ALTER TABLE campaigns ADD COLUMN piloting INTEGER NOT NULL DEFAULT 0;
ALTER TABLE campaigns ADD COLUMN capacity INTEGER NOT NULL DEFAULT 0;  -- The most prompts that one of its engines takes.

-- server/campaigns/allocation.hpp describes these seconds.
ALTER TABLE campaigns ADD COLUMN allocated_seconds REAL NOT NULL DEFAULT 0;
ALTER TABLE campaigns ADD COLUMN allocated_gpu_seconds REAL NOT NULL DEFAULT 0;
ALTER TABLE campaigns ADD COLUMN computing_seconds REAL NOT NULL DEFAULT 0;
ALTER TABLE campaigns ADD COLUMN max_gpu_hours REAL;
ALTER TABLE campaign_jobs ADD COLUMN seconds REAL NOT NULL DEFAULT 0;
ALTER TABLE workers ADD COLUMN charged_until INTEGER;
ALTER TABLE workers ADD COLUMN last_campaign INTEGER;
ALTER TABLE jobs ADD COLUMN gpus INTEGER NOT NULL DEFAULT 0;
CREATE INDEX spent_campaigns ON campaigns (id) WHERE paused AND pause_reason = 'budget';
CREATE INDEX campaigns_by_job ON campaign_jobs (job_id);

-- Format 7 knows only how long each campaign computed in a job, so the job's time is divided as that was.
UPDATE jobs SET gpus = (SELECT count(*) FROM meters WHERE job_id = jobs.id AND gpu_seconds IS NOT NULL);
UPDATE campaign_jobs SET seconds = coalesce(share * (SELECT sum(gpu_seconds) FROM meters WHERE job_id = job), 0) FROM (
  SELECT l.campaign_id AS campaign, w.job_id AS job,
         sum(l.gpu_seconds) / sum(sum(l.gpu_seconds)) OVER (PARTITION BY w.job_id) AS share
  FROM leases l JOIN workers w ON w.id = l.worker_id WHERE l.gpu_seconds > 0 GROUP BY 1, 2)
WHERE campaign_id = campaign AND job_id = job;
UPDATE campaigns SET computing_seconds = gpu_seconds, (allocated_seconds, allocated_gpu_seconds) =
  (SELECT total(seconds), total(seconds) FROM campaign_jobs WHERE campaign_id = campaigns.id)
WHERE gpu_seconds IS NOT NULL;

ALTER TABLE prompts ADD COLUMN attachments TEXT;  -- JSON: [{name, size, sha256}], with the `path` of one that was read from a file.
ALTER TABLE prompts ADD COLUMN turns TEXT;        -- JSON: the user's later messages.
CREATE INDEX prompts_with_attachments ON prompts (campaign_id, prompt_index) WHERE attachments IS NOT NULL;
ALTER TABLE campaigns ADD COLUMN successor INTEGER;  -- The last campaign that has updated it.

-- A campaign whose prompts are made of another's results.
CREATE TABLE chains (
  campaign_id INTEGER PRIMARY KEY,
  source_id   INTEGER NOT NULL,
  source_size INTEGER NOT NULL,            -- How many prompts that had then.
  follows     INTEGER NOT NULL DEFAULT 1,  -- It is yet to be updated if its source is.
  body        TEXT NOT NULL                -- JSON: its submission.
) STRICT;

-- Its prompts whose source has no result yet. They are pending or cancelled, and hold up their chunk, or they have
-- failed with their source.
CREATE TABLE awaited (
  campaign_id  INTEGER NOT NULL,
  prompt_index INTEGER NOT NULL,
  source_index INTEGER NOT NULL,
  has_failed   INTEGER NOT NULL,
  PRIMARY KEY (campaign_id, prompt_index)
) STRICT, WITHOUT ROWID;
ALTER TABLE chunks ADD COLUMN awaited INTEGER NOT NULL DEFAULT 0 CHECK (awaited >= 0);
DROP INDEX waiting_chunks;
CREATE INDEX waiting_chunks ON chunks (campaign_id, chunk_index) WHERE pending > 0 AND (running = 0 OR divided) AND awaited = 0;
CREATE INDEX awaiting_chunks ON chunks (campaign_id, chunk_index) WHERE awaited > 0;

-- server/campaigns/prefix_queue.hpp describes it. A group and a window end before the place that is named.
CREATE TABLE prefix_queue (
  campaign_id  INTEGER NOT NULL,
  prompt_index INTEGER NOT NULL,
  place        INTEGER NOT NULL,
  group_end    INTEGER NOT NULL,
  window_end   INTEGER NOT NULL,
  worker_id    INTEGER NOT NULL,  -- 0 until one has claimed it.
  PRIMARY KEY (campaign_id, prompt_index)
) STRICT, WITHOUT ROWID;
CREATE INDEX prefix_claims ON prefix_queue (campaign_id, worker_id, place);

-- Why it was blocked when it was paused, if it was.
ALTER TABLE campaigns ADD COLUMN block_reason TEXT;

ALTER TABLE jobs ADD COLUMN excluded_hosts TEXT;  -- JSON: where it was asked not to start.
ALTER TABLE jobs ADD COLUMN refusal TEXT;         -- Why the server did not admit its worker.
ALTER TABLE workers ADD COLUMN fault TEXT;        -- What has kept it from working, such as an engine that did not load.

-- Each kind of trouble has its own count, so that one does not hide another.
CREATE TABLE new_pool_troubles (
  pool          TEXT NOT NULL,
  failures      INTEGER NOT NULL,
  kind          TEXT NOT NULL CHECK (kind IN ('limit', 'interrupted', 'broken')),
  reason        TEXT NOT NULL,
  failed_at     INTEGER NOT NULL,
  config_digest TEXT NOT NULL,  -- Once the pool is edited, the row no longer counts.
  PRIMARY KEY (pool, kind)
) STRICT;
INSERT INTO new_pool_troubles SELECT * FROM pool_troubles;
DROP TABLE pool_troubles;
ALTER TABLE new_pool_troubles RENAME TO pool_troubles;

-- The prompts whose results a person has picked.
CREATE TABLE stars (
  campaign_id  INTEGER NOT NULL,
  prompt_index INTEGER NOT NULL,
  PRIMARY KEY (campaign_id, prompt_index)
) STRICT, WITHOUT ROWID;
