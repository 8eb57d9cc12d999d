-- Where the head of each partition of the telemetry topic is, and how far it has flushed.
CREATE TABLE heads (
    bus_partition BIGINT PRIMARY KEY,
    -- How many the topic had when this row was written.
    partitions BIGINT NOT NULL,
    url TEXT NOT NULL,
    -- Signs the queries to it.
    secret BYTEA NOT NULL,
    -- The last request for a flush that it has met.
    flush_request BIGINT NOT NULL,
    flushed_ms BIGINT NOT NULL
);

CREATE TABLE head_checkpoints (
    bus_partition BIGINT NOT NULL,
    cluster_key BIGINT NOT NULL,
    labels BYTEA NOT NULL,
    PRIMARY KEY (bus_partition, cluster_key)
);

-- One row: the bus that the servers last used. A command that stores its telemetry must have that one.
CREATE TABLE telemetry_bus (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL
);
