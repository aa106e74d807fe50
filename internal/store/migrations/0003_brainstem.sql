-- Each folder that serve has used, and its settings then as JSON, so that other
-- commands make the same requests as it does.
CREATE TABLE homes (
    path       TEXT PRIMARY KEY,
    agents_dir TEXT NOT NULL,
    setup      TEXT NOT NULL,
    served_at  TEXT NOT NULL
) WITHOUT ROWID;

-- What an agent file said of itself, by a digest of all that went into loading it.
CREATE TABLE descriptions (
    path   TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    answer BLOB NOT NULL
);

-- Hosts that a version of an agent file tried, to propose in its next request.
CREATE TABLE agent_hosts (
    digest TEXT NOT NULL,
    host   TEXT NOT NULL,
    PRIMARY KEY (digest, host)
) WITHOUT ROWID;
