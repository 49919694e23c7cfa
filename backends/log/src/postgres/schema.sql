-- Version 1. Sent as one message, so it is one transaction. The lock is for replicas that start at once.
SELECT pg_advisory_xact_lock(hashtext('benchfold_schema'));

CREATE TABLE IF NOT EXISTS benchfold_schema (version integer PRIMARY KEY);
INSERT INTO benchfold_schema SELECT 1 WHERE NOT EXISTS (SELECT FROM benchfold_schema);

-- Every write updates its log's row, and so waits for any other and then sees its epoch.
CREATE TABLE IF NOT EXISTS benchfold_logs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    world text NOT NULL,
    epoch bigint NOT NULL DEFAULT 1,
    start bigint NOT NULL,
    checkpoint bigint NOT NULL,
    tail bigint NOT NULL,
    snapshot bytea
);

CREATE TABLE IF NOT EXISTS benchfold_batches (
    log bigint REFERENCES benchfold_logs ON DELETE CASCADE,
    position bigint,
    opens_group boolean NOT NULL,
    frame bytea NOT NULL,
    PRIMARY KEY (log, position)
);

CREATE TABLE IF NOT EXISTS benchfold_checkpoints (
    log bigint REFERENCES benchfold_logs ON DELETE CASCADE,
    position bigint,
    -- The end time and size of the segment that it closes.
    ended timestamptz NOT NULL,
    bytes bigint NOT NULL,
    recap bytea,
    index bytea[],
    PRIMARY KEY (log, position)
);

CREATE TABLE IF NOT EXISTS benchfold_keepsakes (
    log bigint REFERENCES benchfold_logs ON DELETE CASCADE,
    checkpoint bigint,
    number bigint,
    frame bytea NOT NULL,
    PRIMARY KEY (log, checkpoint, number)
);
