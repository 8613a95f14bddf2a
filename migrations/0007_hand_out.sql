-- Several workers may each hold a part of a divided chunk. Any other has one open lease at most.
ALTER TABLE chunks ADD COLUMN divided INTEGER NOT NULL DEFAULT 0;
DROP INDEX waiting_chunks;
CREATE INDEX waiting_chunks ON chunks (campaign_id, chunk_index) WHERE pending > 0 AND (running = 0 OR divided);
DROP INDEX one_open_lease_per_chunk;
CREATE INDEX open_leases_by_chunk ON leases (campaign_id, chunk_index) WHERE outcome IS NULL;

-- Its last call asked for work, held none and got none.
ALTER TABLE workers ADD COLUMN idle INTEGER NOT NULL DEFAULT 0;
ALTER TABLE workers ADD COLUMN prompt_ms INTEGER NOT NULL DEFAULT 0;  -- How long a prompt takes it; 0 if unknown.
CREATE INDEX idle_workers ON workers (id) WHERE idle AND state = 'running';

-- Prompts start and succeed in crowds, so server/campaigns/counting.hpp counts those two steps for many at once.
DROP TRIGGER count_prompts;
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

DROP TRIGGER count_late_success;
DROP TRIGGER count_attempt;
CREATE TRIGGER count_failure AFTER INSERT ON attempts WHEN new.outcome = 'failed'
BEGIN
  INSERT INTO throughput VALUES (new.campaign_id, new.ended_at / 1000, 0, 1) ON CONFLICT DO UPDATE SET failed = failed + 1;
END;

-- The rest spares requests a walk through a large campaign or a large fleet.

CREATE INDEX failed_chunks ON chunks (campaign_id, chunk_index) WHERE failed > 0;
CREATE INDEX cancelled_chunks ON chunks (campaign_id, chunk_index) WHERE cancelled > 0;
DROP INDEX open_leases;
CREATE INDEX open_leases ON leases (worker_id, campaign_id) WHERE outcome IS NULL;

-- The jobs that have had a lease of a campaign, and the number of workers that have one now.
CREATE TABLE campaign_jobs (
  campaign_id INTEGER NOT NULL,
  job_id      INTEGER NOT NULL,
  PRIMARY KEY (campaign_id, job_id)
) STRICT, WITHOUT ROWID;
INSERT INTO campaign_jobs SELECT DISTINCT campaign_id, job_id FROM leases JOIN workers w ON w.id = worker_id;

ALTER TABLE campaigns ADD COLUMN worker_count INTEGER NOT NULL DEFAULT 0;
UPDATE campaigns SET worker_count = (
  SELECT count(DISTINCT worker_id) FROM leases WHERE campaign_id = campaigns.id AND outcome IS NULL);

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

-- One row.
CREATE TABLE census (
  running_workers INTEGER NOT NULL,
  gpu_points      INTEGER NOT NULL
) STRICT;
INSERT INTO census SELECT count(*), (SELECT coalesce(sum(points), 0) FROM meters) FROM workers WHERE state = 'running';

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
