-- 1 if an operator has corrected it, which can move it into any report.
ALTER TABLE incidents ADD COLUMN corrected BIGINT NOT NULL DEFAULT 0;

-- 1 until its episodes have been worked out from its evidence and its timeline.
ALTER TABLE incidents ADD COLUMN lacks_episodes BIGINT NOT NULL DEFAULT 0;
UPDATE incidents SET lacks_episodes = 1;
CREATE INDEX incidents_without_episodes ON incidents (cluster_key) WHERE lacks_episodes = 1;

-- Maintenance that a customer was told of beforehand.
CREATE TABLE maintenance (
    id BIGINT PRIMARY KEY,
    cluster_key BIGINT NOT NULL,
    start_ms BIGINT NOT NULL,
    end_ms BIGINT NOT NULL,
    document TEXT NOT NULL
);
CREATE INDEX maintenance_by_end ON maintenance (cluster_key, end_ms);
