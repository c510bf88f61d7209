-- The weight that a sweep or an import gave a problem. The row with the highest stamp stands, and the others
-- wait for `forget` to retract it.
CREATE TABLE weights (
  problem INTEGER NOT NULL,
  origin INTEGER NOT NULL,
  stamp INTEGER NOT NULL,
  weight REAL NOT NULL,
  PRIMARY KEY (problem, origin)
) WITHOUT ROWID;

-- Goes up when the weight of one of the series' problems changes. A training notes the one that it saw.
ALTER TABLE series ADD COLUMN weights_version INTEGER NOT NULL DEFAULT 0;
ALTER TABLE trainings ADD COLUMN weights_version INTEGER NOT NULL DEFAULT 0;

-- What a race added to a few measurements, under their key. Both are described in schemas/measurement.hpp.
CREATE TABLE race_notes (
  series INTEGER NOT NULL,
  problem INTEGER NOT NULL,
  perfconfig INTEGER NOT NULL,
  origin INTEGER NOT NULL,
  stamp INTEGER NOT NULL,
  nanoseconds_under_load REAL,
  replaces_earlier_times INTEGER NOT NULL,
  PRIMARY KEY (series, problem, perfconfig, origin, stamp)
) WITHOUT ROWID;
