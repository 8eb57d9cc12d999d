-- The alerts on customers' active series that are firing.
CREATE TABLE series_limit_alerts (
    customer TEXT NOT NULL,
    name TEXT NOT NULL,
    -- The largest and fastest growing metrics as sentences, and when they were counted.
    metrics TEXT NOT NULL,
    counted_ms BIGINT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (customer, name)
);

-- One cluster's part of a deletion. It outlasts the work, so that a replay of the bus brings nothing back.
CREATE TABLE series_deletions (
    id BIGINT NOT NULL,
    cluster_key BIGINT NOT NULL,
    requested_ms BIGINT NOT NULL,
    start_ms BIGINT NOT NULL,
    end_ms BIGINT NOT NULL,
    -- The ids in order, 16 bytes each.
    series BYTEA NOT NULL,
    done_ms BIGINT,
    PRIMARY KEY (id, cluster_key)
);
