CREATE TABLE turnkeep_scopes (
    -- A digest of the session and the workspace, since a path can be too long for an index.
    key bytea PRIMARY KEY,
    session text COLLATE "C" NOT NULL,
    workspace bytea NOT NULL,
    ledger bytea NOT NULL
) WITH (fillfactor = 50);

CREATE INDEX ON turnkeep_scopes (session);

CREATE TABLE turnkeep_executions (
    scope bytea NOT NULL REFERENCES turnkeep_scopes ON DELETE CASCADE,
    id bytea NOT NULL,
    metadata bytea NOT NULL,
    -- The payloads that are kept, and the first kept byte of each.
    payloads bigint[] NOT NULL,
    kept_from bigint[] NOT NULL,
    PRIMARY KEY (scope, id)
) WITH (fillfactor = 50);

CREATE TABLE turnkeep_chunks (
    scope bytea NOT NULL,
    id bytea NOT NULL,
    payload bigint NOT NULL,
    start bigint NOT NULL,
    bytes bytea NOT NULL,
    PRIMARY KEY (scope, id, payload, start),
    FOREIGN KEY (scope, id) REFERENCES turnkeep_executions ON DELETE CASCADE
);

ALTER TABLE turnkeep_chunks ALTER bytes SET STORAGE EXTERNAL;

-- Changes a scope's ledger if that is the expected one, and so locks the scope.
CREATE FUNCTION turnkeep_swap_ledger(
    _scope bytea, _session text, _workspace bytea, _expected bytea, _ledger bytea
) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF _expected IS NULL THEN
        INSERT INTO turnkeep_scopes VALUES (_scope, _session, _workspace, _ledger)
        ON CONFLICT DO NOTHING;
    ELSE
        UPDATE turnkeep_scopes SET ledger = _ledger WHERE key = _scope AND ledger = _expected;
    END IF;
    RETURN FOUND;
END $$;

CREATE FUNCTION turnkeep_retain(_scope bytea, _ids bytea[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF cardinality(_ids) = 0 THEN
        DELETE FROM turnkeep_scopes WHERE key = _scope;
    ELSE
        DELETE FROM turnkeep_executions WHERE scope = _scope AND id NOT IN (SELECT unnest(_ids));
    END IF;
END $$;

-- Each statement names the range of the index that it changes, so none grows with what is kept.
CREATE FUNCTION turnkeep_put(
    _scope bytea, _id bytea, _metadata bytea, _payloads bigint[], _kept_from bigint[],
    _payload bigint, _starts bigint[], _chunks bytea[], _longest_chunk bigint
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    _was record;
    _from bigint;
BEGIN
    FOR _was IN
        SELECT unnest(payloads) AS payload, unnest(kept_from) AS kept_from
        FROM turnkeep_executions WHERE scope = _scope AND id = _id
    LOOP
        _from := _kept_from[array_position(_payloads, _was.payload)];
        IF _from IS NULL THEN
            DELETE FROM turnkeep_chunks WHERE scope = _scope AND id = _id AND payload = _was.payload;
        ELSIF _from > _was.kept_from THEN
            DELETE FROM turnkeep_chunks WHERE scope = _scope AND id = _id AND payload = _was.payload
                AND start > _was.kept_from - _longest_chunk AND start < _from
                AND start + octet_length(bytes) <= _from;
        END IF;
    END LOOP;

    INSERT INTO turnkeep_executions VALUES (_scope, _id, _metadata, _payloads, _kept_from)
    ON CONFLICT (scope, id) DO UPDATE
    SET metadata = _metadata, payloads = _payloads, kept_from = _kept_from;

    IF _payload IS NOT NULL THEN
        DELETE FROM turnkeep_chunks
        WHERE scope = _scope AND id = _id AND payload = _payload AND start >= _starts[1];
        INSERT INTO turnkeep_chunks SELECT _scope, _id, _payload, unnest(_starts), unnest(_chunks);
    END IF;
END $$;
