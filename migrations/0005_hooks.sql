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

CREATE TRIGGER rearm_hooks AFTER UPDATE OF pending ON campaigns WHEN old.pending + old.running = 0 AND new.pending > 0
BEGIN
  UPDATE hooks SET ended = 0 WHERE campaign_id = new.id;
END;

CREATE TRIGGER drop_hooks AFTER DELETE ON campaigns
BEGIN
  DELETE FROM hooks WHERE campaign_id = old.id;
  DELETE FROM deliveries WHERE campaign_id = old.id AND state <> 'pending';
END;
