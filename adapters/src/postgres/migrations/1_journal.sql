-- Text from users is bytea, so that neither NUL nor the database's encoding can change it.

CREATE TABLE turnkeep_sessions (
    id text COLLATE "C" PRIMARY KEY,
    summary bytea NOT NULL,
    -- The number of records.
    length bigint NOT NULL,
    fence bigint NOT NULL DEFAULT 0,
    -- The latest owner, and what others are told of it.
    host text,
    address bytea,
    -- The latest lease: the store that took it, and that store's number for it.
    holder bytea,
    lease bigint NOT NULL DEFAULT 0,
    expires_at timestamptz NOT NULL DEFAULT '-infinity',
    -- That store's number for its latest append. A late or repeated one has no higher number.
    last_append bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 50);

CREATE TABLE turnkeep_records (
    session text COLLATE "C" NOT NULL REFERENCES turnkeep_sessions ON DELETE CASCADE,
    number bigint NOT NULL,
    record bytea NOT NULL,
    PRIMARY KEY (session, number)
);
