-- One row for each action or undo that changed a workspace. The files are in
-- that workspace's snapshot, until retention clears kept.
CREATE TABLE changes (
    id         TEXT PRIMARY KEY,
    created_at TEXT NOT NULL,
    workspace  TEXT NOT NULL,
    origin     TEXT NOT NULL,
    step       TEXT NOT NULL,
    what       TEXT NOT NULL,
    added      INTEGER NOT NULL,
    changed    INTEGER NOT NULL,
    deleted    INTEGER NOT NULL,
    taken_back INTEGER NOT NULL,
    digest     TEXT NOT NULL,
    kept       INTEGER NOT NULL
);
CREATE INDEX changes_kept ON changes (created_at) WHERE kept;

-- One row for each workspace that has been tracked. watching is the request that
-- may be writing there; secrets holds the names of those ever passed to it.
CREATE TABLE snapshots (
    workspace TEXT PRIMARY KEY,
    used_at   TEXT NOT NULL,
    watching  TEXT NOT NULL,
    secrets   TEXT NOT NULL
) WITHOUT ROWID;

ALTER TABLE requests ADD COLUMN output_dropped INTEGER NOT NULL DEFAULT 0;
