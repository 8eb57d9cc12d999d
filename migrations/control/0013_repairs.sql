-- What each cluster's remediation controller last said of itself.
CREATE TABLE repair_controllers (
    cluster_key BIGINT PRIMARY KEY,
    sequence BIGINT NOT NULL,
    seen_ms BIGINT NOT NULL,
    document TEXT NOT NULL
);

-- The controllers' remediations, and the nodes that operators have marked as in repair.
CREATE TABLE repairs (
    id BIGINT PRIMARY KEY,
    cluster_key BIGINT NOT NULL,
    uid TEXT NOT NULL,
    node TEXT NOT NULL,
    is_open BIGINT NOT NULL,
    changed_ms BIGINT NOT NULL,
    -- The incident whose timeline has its steps, the last step there, and the last that it has had.
    incident BIGINT,
    logged_step BIGINT NOT NULL,
    last_step BIGINT NOT NULL,
    document TEXT NOT NULL
);
CREATE UNIQUE INDEX repairs_by_uid ON repairs (cluster_key, uid);
CREATE INDEX repairs_by_change ON repairs (changed_ms);
CREATE INDEX repairs_by_state ON repairs (is_open, cluster_key);

-- Proposals, approvals and pauses, which the controllers fetch.
CREATE TABLE repair_commands (
    id BIGINT PRIMARY KEY,
    cluster_key BIGINT NOT NULL,
    -- What it was proposed for, so that nothing is proposed twice.
    cause TEXT NOT NULL,
    expires_ms BIGINT NOT NULL,
    -- Null until the controller has answered, and empty if it did as asked.
    refusal TEXT,
    document TEXT NOT NULL
);
CREATE INDEX repair_commands_by_cluster ON repair_commands (cluster_key, expires_ms);
