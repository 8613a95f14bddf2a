-- A person has deleted the campaign. Nothing else lets the server remove its files.
ALTER TABLE leftovers ADD COLUMN deleted INTEGER NOT NULL DEFAULT 0;

-- When its files were last known to match their checksums. NULL stands for the campaign's progressed_at.
ALTER TABLE results ADD COLUMN checked_at INTEGER;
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
  UNIQUE (campaign_id, prompt_index)
) STRICT;

-- server/campaigns/counting.hpp keeps the counts of prompts.
DROP TRIGGER count_prompts;

-- How many chunks are published. Any beyond them belong to an append that is still being stored.
ALTER TABLE campaigns ADD COLUMN chunks INTEGER NOT NULL DEFAULT 0;
-- Campaigns with the same key can share a running engine.
ALTER TABLE campaigns ADD COLUMN engine_key TEXT NOT NULL DEFAULT '';
UPDATE campaigns SET engine_key = 'c' || id,
                     chunks = (SELECT coalesce(max(chunk_index) + 1, 0) FROM chunks WHERE campaign_id = id);

-- In the order in which they get the next worker.
CREATE INDEX waiting_campaigns ON campaigns (worker_count, progressed_at) WHERE pending > 0 AND NOT paused;
CREATE INDEX waiting_campaigns_by_engine ON campaigns (engine_key, worker_count, progressed_at)
  WHERE pending > 0 AND NOT paused;

-- server/campaigns/hosts.hpp describes probes and controls.
ALTER TABLE leases ADD COLUMN probe INTEGER NOT NULL DEFAULT 0;
ALTER TABLE leases ADD COLUMN control INTEGER;  -- The index of a prompt that is done already.
ALTER TABLE hosts ADD COLUMN probes INTEGER NOT NULL DEFAULT 0;  -- Those of this round that have failed.
