-- Times are UTC text of fixed width, so they sort and compare as text.

-- Canonical requests and policy files, by SHA-256.
CREATE TABLE documents (
    digest TEXT PRIMARY KEY,
    body   BLOB NOT NULL
);

-- One row for each thing asked of the gate. status is the decision; outcome is
-- empty until the action starts.
CREATE TABLE requests (
    id          TEXT PRIMARY KEY,
    digest      TEXT NOT NULL,
    grantable   TEXT NOT NULL, -- the digest that a grant must list to cover this
    action      TEXT NOT NULL,
    identity    TEXT NOT NULL,
    resource    TEXT NOT NULL,
    workspace   TEXT NOT NULL,
    origin      TEXT NOT NULL,
    step        TEXT NOT NULL,
    process     TEXT NOT NULL,
    note        TEXT NOT NULL,
    created_at  TEXT NOT NULL,
    expires_at  TEXT NOT NULL,
    status      TEXT NOT NULL,
    decided_at  TEXT NOT NULL DEFAULT '',
    decided_by  TEXT NOT NULL DEFAULT '',
    reason      TEXT NOT NULL DEFAULT '',
    grant_id    TEXT NOT NULL DEFAULT '',
    outcome     TEXT NOT NULL DEFAULT '',
    exit_code   INTEGER,
    detail      TEXT NOT NULL DEFAULT '',
    finished_at TEXT NOT NULL DEFAULT ''
);
CREATE INDEX requests_open ON requests (process) WHERE finished_at = '';

CREATE TABLE outputs (
    request_id TEXT PRIMARY KEY,
    created_at TEXT NOT NULL,
    stdout     BLOB,
    stderr     BLOB
);

-- A grant covers the digests listed for it or, when process is set, what that
-- process asks in one workspace. An empty expires_at means never.
CREATE TABLE grants (
    id         TEXT PRIMARY KEY,
    covers     TEXT NOT NULL,
    origin     TEXT NOT NULL,
    process    TEXT NOT NULL,
    workspace  TEXT NOT NULL,
    trusted    INTEGER NOT NULL,
    given_by   TEXT NOT NULL,
    created_at TEXT NOT NULL,
    expires_at TEXT NOT NULL,
    uses       INTEGER NOT NULL DEFAULT 0,
    ended_at   TEXT NOT NULL DEFAULT '',
    ended_why  TEXT NOT NULL DEFAULT ''
);
CREATE INDEX grants_by_process ON grants (process) WHERE ended_at = '';

CREATE TABLE granted (
    digest    TEXT NOT NULL,
    grant_id  TEXT NOT NULL,
    origin    TEXT NOT NULL,
    step      TEXT NOT NULL,
    PRIMARY KEY (digest, grant_id, step)
) WITHOUT ROWID;
CREATE INDEX granted_by_step ON granted (origin, step);

-- The workspaces and mounts from which a grant's requests can load code.
CREATE TABLE grant_folders (
    grant_id TEXT NOT NULL,
    path     TEXT NOT NULL,
    PRIMARY KEY (grant_id, path)
) WITHOUT ROWID;

CREATE TABLE audit (
    seq     INTEGER PRIMARY KEY,
    time    TEXT NOT NULL,
    event   TEXT NOT NULL,
    request TEXT NOT NULL,
    data    TEXT NOT NULL,
    prev    TEXT NOT NULL,
    hash    TEXT NOT NULL
);
CREATE TRIGGER audit_no_update BEFORE UPDATE ON audit BEGIN SELECT RAISE(ABORT, 'the audit is append-only'); END;
CREATE TRIGGER audit_no_delete BEFORE DELETE ON audit BEGIN SELECT RAISE(ABORT, 'the audit is append-only'); END;

-- Projects outside the workspaces root that a person has sanctioned.
CREATE TABLE workspaces (
    name     TEXT PRIMARY KEY,
    path     TEXT NOT NULL,
    added_by TEXT NOT NULL,
    added_at TEXT NOT NULL
) WITHOUT ROWID;

-- Roadmap progress. mirrored is the status that roadmaps.json held when we last
-- read or wrote it; in_flight stays set until an execution is seen to end.
CREATE TABLE steps (
    roadmap     TEXT NOT NULL,
    step        TEXT NOT NULL,
    status      TEXT NOT NULL,
    mirrored    TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    code_digest TEXT NOT NULL,
    request_id  TEXT NOT NULL,
    in_flight   INTEGER NOT NULL,
    by_user     INTEGER NOT NULL,
    PRIMARY KEY (roadmap, step)
) WITHOUT ROWID;
