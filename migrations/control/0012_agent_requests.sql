-- What the gateway asks of a node's agent, in its replies to that agent's pushes.
CREATE TABLE agent_requests (
    cluster_key BIGINT NOT NULL,
    node TEXT NOT NULL,
    request TEXT NOT NULL,
    expires_ms BIGINT NOT NULL
);
