-- From when a session needs an owner although nobody asks for it, as its summary says.
ALTER TABLE turnkeep_sessions ADD COLUMN due_ms bigint;

-- Inside a title, the quotation marks would be escaped.
UPDATE turnkeep_sessions SET due_ms = 0 WHERE position('"has_queued_work":true'::bytea IN summary) > 0;

CREATE INDEX turnkeep_sessions_due ON turnkeep_sessions (due_ms) WHERE due_ms IS NOT NULL;
