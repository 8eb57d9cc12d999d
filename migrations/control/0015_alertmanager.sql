-- Goes up at each change, also of a secret.
ALTER TABLE receivers ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;

ALTER TABLE tokens ADD COLUMN used_ms BIGINT;

-- The keys that signed tokens before the one in `secrets`, each until its overlap ends.
CREATE TABLE previous_signing_keys (
    id BIGINT PRIMARY KEY,
    value BYTEA NOT NULL,
    expires_ms BIGINT NOT NULL
);

-- One row: the URL at which the API last started.
CREATE TABLE external_url (
    id BIGINT PRIMARY KEY,
    url TEXT NOT NULL
);

-- The alerts that Prometheus or vmalert has sent, until they end.
CREATE TABLE posted_alerts (
    id TEXT PRIMARY KEY,
    customer TEXT NOT NULL,
    cluster TEXT NOT NULL,
    -- The customer whose token sent it, or empty for staff.
    sender TEXT NOT NULL,
    expires_ms BIGINT NOT NULL,
    document TEXT NOT NULL
);
CREATE INDEX posted_alerts_by_expiry ON posted_alerts (expires_ms);

-- The customer that made it, or empty for staff.
ALTER TABLE silences ADD COLUMN customer TEXT NOT NULL DEFAULT '';

CREATE INDEX incident_timeline_by_id ON incident_timeline (id);
