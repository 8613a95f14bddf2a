-- What workers measure; common/wire/usage.hpp describes the figures. NULL is unknown.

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

-- A campaign has the sums of its leases. Images and tokens count only where the energy is known.
ALTER TABLE leases ADD COLUMN gpu_seconds REAL;
ALTER TABLE leases ADD COLUMN joules REAL;
ALTER TABLE leases ADD COLUMN metered_images INTEGER NOT NULL DEFAULT 0;
ALTER TABLE leases ADD COLUMN metered_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE campaigns ADD COLUMN gpu_seconds REAL;
ALTER TABLE campaigns ADD COLUMN joules REAL;
ALTER TABLE campaigns ADD COLUMN metered_images INTEGER NOT NULL DEFAULT 0;
ALTER TABLE campaigns ADD COLUMN metered_tokens INTEGER NOT NULL DEFAULT 0;

-- The exclusion is for a GPU that reported a fault.
ALTER TABLE hosts ADD COLUMN gpu_failed INTEGER NOT NULL DEFAULT 0;
