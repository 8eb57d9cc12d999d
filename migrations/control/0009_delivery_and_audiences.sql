-- 1 if customers must not see it. Which file a stored rule's alert came from is not known, so all are for staff.
ALTER TABLE alerts ADD COLUMN staff_only BIGINT NOT NULL DEFAULT 0;
UPDATE alerts SET staff_only = 1, document = replace(document, '{"alert":{"key":', '{"alert":{"staff_only":true,"key":')
WHERE document LIKE '{"alert":{"key":"rule/%' OR document LIKE '{"alert":{"key":"incident/%"test":"true"%';
UPDATE outbox SET document = replace(document, '{"key":"rule/', '{"staff_only":true,"key":"rule/')
WHERE document LIKE '{"key":"rule/%';
ALTER TABLE alert_history ADD COLUMN staff_only BIGINT NOT NULL DEFAULT 0;
UPDATE alert_history SET staff_only = 1 WHERE alert IN (SELECT id FROM alerts WHERE staff_only = 1);

-- 1 while one of its pages has not arrived.
ALTER TABLE alerts ADD COLUMN undelivered BIGINT NOT NULL DEFAULT 0;

-- When its first attempt failed.
ALTER TABLE deliveries ADD COLUMN failing_ms BIGINT;
-- A secret: the PagerDuty key to send it under, where the receiver now has another.
ALTER TABLE deliveries ADD COLUMN routing_key TEXT;
CREATE INDEX deliveries_by_due_time ON deliveries (state, receiver, due_ms, id);
CREATE INDEX deliveries_failing ON deliveries (receiver) WHERE state = 'pending' AND failing_ms IS NOT NULL;

-- The write that last changed it, by the counter incident_writes.
ALTER TABLE incidents ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;
-- 1 if it was closed only because its cluster was retired.
ALTER TABLE incidents ADD COLUMN suspended BIGINT NOT NULL DEFAULT 0;
UPDATE incidents SET suspended = 1,
    document = replace(document, '"resolution":"The cluster was retired."', '"suspended":true,"resolution":"The cluster was retired."')
WHERE state = 'resolved' AND kind <> 'silent' AND document LIKE '%"resolution":"The cluster was retired."%'
    AND document NOT LIKE '%"test":true%';
CREATE INDEX incidents_by_revision ON incidents (revision) WHERE overruled_ms IS NOT NULL;
CREATE INDEX incidents_by_parent ON incidents (parent, state);
CREATE INDEX incidents_by_fleet_parent ON incidents (fleet_parent, state) WHERE fleet_parent <> 0;
CREATE INDEX incidents_without_node ON incidents (cluster_key) WHERE node = '';
CREATE INDEX incidents_suspended ON incidents (cluster_key) WHERE suspended = 1;

-- The nodes and GPUs that operators have marked as gone for good. An empty gpu is the whole node.
CREATE TABLE removals (
    cluster_key BIGINT NOT NULL,
    node TEXT NOT NULL,
    gpu TEXT NOT NULL,
    at_ms BIGINT NOT NULL,
    PRIMARY KEY (cluster_key, node, gpu)
);

-- Over the requests of the last report, the least and the most by which the newest record was ahead of its arrival.
ALTER TABLE acceptances ADD COLUMN min_skew_ms BIGINT NOT NULL DEFAULT 0;
ALTER TABLE acceptances ADD COLUMN max_skew_ms BIGINT NOT NULL DEFAULT 0;
-- The longest recent time between two requests.
ALTER TABLE acceptances ADD COLUMN longest_gap_ms BIGINT NOT NULL DEFAULT 0;
