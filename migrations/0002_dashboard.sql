-- What keeps the dashboard's questions cheap in a campaign of a million prompts.

-- An index ends in the rowid, which grows as results arrive.
CREATE INDEX results_by_arrival ON results (campaign_id);

CREATE INDEX faulted_attempts ON attempts (campaign_id, fault) WHERE fault IS NOT NULL;

-- The attempts that ended in each second since 1970. The triggers below keep it.
CREATE TABLE throughput (
  campaign_id INTEGER NOT NULL,
  second      INTEGER NOT NULL,
  done        INTEGER NOT NULL,
  failed      INTEGER NOT NULL,
  PRIMARY KEY (campaign_id, second)
) STRICT, WITHOUT ROWID;

INSERT INTO throughput
SELECT campaign_id, ended_at / 1000, sum(outcome = 'done'), sum(outcome = 'failed') FROM attempts
WHERE outcome IN ('done', 'failed') GROUP BY 1, 2;

CREATE TRIGGER count_attempt AFTER INSERT ON attempts WHEN new.outcome IN ('done', 'failed')
BEGIN
  INSERT INTO throughput VALUES (new.campaign_id, new.ended_at / 1000, new.outcome = 'done', new.outcome = 'failed')
  ON CONFLICT DO UPDATE SET done = done + excluded.done, failed = failed + excluded.failed;
END;

CREATE TRIGGER count_late_success AFTER UPDATE OF outcome ON attempts WHEN new.outcome = 'done' AND old.outcome <> 'done'
BEGIN
  INSERT INTO throughput VALUES (new.campaign_id, new.ended_at / 1000, 1, 0) ON CONFLICT DO UPDATE SET done = done + 1;
END;

CREATE TRIGGER forget_throughput AFTER DELETE ON campaigns
BEGIN
  DELETE FROM throughput WHERE campaign_id = old.id;
END;
