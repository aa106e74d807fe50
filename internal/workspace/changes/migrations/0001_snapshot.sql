-- The contents of files and the targets of links, by SHA-256.
CREATE TABLE objects (
    sum     BLOB PRIMARY KEY,
    content BLOB NOT NULL
);

-- The workspace as last seen, under the id '', and each change under its own.
CREATE TABLE lists (
    id      TEXT PRIMARY KEY,
    encoded BLOB NOT NULL
);

-- The names of the secrets that the objects have been searched for.
CREATE TABLE screened (name TEXT PRIMARY KEY) WITHOUT ROWID;
