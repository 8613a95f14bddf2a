-- OpenAI's Batch API. Its ids sort by age.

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
