-- The clusters whose backlog a writer reads apart from the others', and how far it has come with each.
CREATE TABLE cluster_watermarks (
    bus_partition BIGINT NOT NULL,
    cluster_key BIGINT NOT NULL,
    time_ms BIGINT NOT NULL,
    PRIMARY KEY (bus_partition, cluster_key)
);

-- The signals whose stored records an admin has agreed to delete, by shortening their retention.
CREATE TABLE retention_reductions (
    customer TEXT NOT NULL,
    signal TEXT NOT NULL,
    PRIMARY KEY (customer, signal)
);

-- One row, while a restore or a move has filled the stores only in part. No server starts then.
CREATE TABLE unfinished_restore (
    source TEXT NOT NULL
);
