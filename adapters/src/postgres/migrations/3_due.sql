-- From when a session needs an owner although nobody asks for it, as its summary says.
ALTER TABLE turnkeep_sessions ADD COLUMN due_ms bigint;

-- Inside a title, the quotation marks would be escaped.
UPDATE turnkeep_sessions SET due_ms = 0 WHERE position('"has_queued_work":true'::bytea IN summary) > 0;

CREATE INDEX turnkeep_sessions_due ON turnkeep_sessions (due_ms) WHERE due_ms IS NOT NULL;

-- A cache, so it is spared the write-ahead log. A crash of the server empties it.
CREATE UNLOGGED TABLE turnkeep_checkpoints (
    session text COLLATE "C" NOT NULL REFERENCES turnkeep_sessions ON DELETE CASCADE,
    part bigint NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (session, part)
);

-- Compressing a part would take longer than reading it.
ALTER TABLE turnkeep_checkpoints ALTER content SET STORAGE EXTERNAL;

-- What a list is sorted and filtered by. A key is the digest of the summary's JSON string, since
-- that text can be too long for an index. These change only with the summary, so the append of a
-- delta still touches no index of this table.
ALTER TABLE turnkeep_sessions
    ADD COLUMN updated_ms bigint NOT NULL DEFAULT 0,
    ADD COLUMN cwd_key bytea,
    ADD COLUMN source_key bytea;

-- The server's own JSON parser would refuse NUL, and whatever its encoding lacks.
UPDATE turnkeep_sessions SET (cwd_key, source_key, updated_ms) = (
    SELECT
        sha256(decode(split_part(split_part(fields, ',"cwd":', 2), ',"source":', 1), 'escape')),
        sha256(decode(split_part(split_part(fields, ',"source":', 2), ',"updated_ms":', 1), 'escape')),
        coalesce(substring(split_part(fields, ',"updated_ms":', 2) FROM '^[0-9]{1,18}')::bigint, 0)
    FROM encode(summary, 'escape') AS stored (fields)
);

CREATE INDEX turnkeep_sessions_by_time ON turnkeep_sessions ((-updated_ms), id);
CREATE INDEX turnkeep_sessions_by_cwd ON turnkeep_sessions (cwd_key, (-updated_ms), id);
CREATE INDEX turnkeep_sessions_by_source ON turnkeep_sessions (source_key, (-updated_ms), id);
CREATE INDEX turnkeep_sessions_by_both
    ON turnkeep_sessions ((cwd_key || source_key), (-updated_ms), id);

-- No session from before has an owner, or an approval that outlasts its host.
ALTER TABLE turnkeep_sessions
    ADD COLUMN owner_key bytea,
    ADD COLUMN needs_approval boolean NOT NULL DEFAULT false;

CREATE INDEX turnkeep_sessions_by_owner ON turnkeep_sessions (owner_key, (-updated_ms), id)
    WHERE owner_key IS NOT NULL;
CREATE INDEX turnkeep_sessions_asking ON turnkeep_sessions ((-updated_ms), id) WHERE needs_approval;

-- Checking this key took a quarter of an append, which has just locked its session's row anyway.
ALTER TABLE turnkeep_records DROP CONSTRAINT turnkeep_records_session_fkey;

CREATE FUNCTION turnkeep_delete_records() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('DELETE FROM %I.turnkeep_records WHERE session = $1', TG_TABLE_SCHEMA)
    USING OLD.id;
    RETURN NULL;
END $$;

CREATE TRIGGER turnkeep_delete_records AFTER DELETE ON turnkeep_sessions
FOR EACH ROW EXECUTE FUNCTION turnkeep_delete_records();

-- An attachment is in slices, each from its byte `start` on. `size` is that of the whole.
CREATE TABLE turnkeep_attachments (
    session text COLLATE "C" NOT NULL REFERENCES turnkeep_sessions ON DELETE CASCADE,
    digest text COLLATE "C" NOT NULL,
    start bigint NOT NULL,
    size bigint NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (session, digest, start)
);

-- Images and PDFs are compressed already.
ALTER TABLE turnkeep_attachments ALTER content SET STORAGE EXTERNAL;

-- A cache of the words that a session had at `updated_ms`. Hosts fill it as they search, so an
-- append costs no more, and sessions from before need no rewriting.
CREATE UNLOGGED TABLE turnkeep_words (
    session text COLLATE "C" PRIMARY KEY REFERENCES turnkeep_sessions ON DELETE CASCADE,
    as_of_ms bigint NOT NULL,
    words tsvector NOT NULL
);
