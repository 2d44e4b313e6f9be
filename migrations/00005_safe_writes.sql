-- +goose Up

-- Requests queue behind a wait for a table, so the wait is kept short, and `fanline migrate` tries again.
SET LOCAL lock_timeout = '300ms';

-- Set by every acknowledged write, so that even one with nothing to do waits for a synchronous standby.
CREATE SEQUENCE write_barrier;

-- Without this, Postgres refuses to update the row while a publication covers the table.
ALTER TABLE cache_state REPLICA IDENTITY FULL;

CREATE FUNCTION name_hash(name text) RETURNS bytea LANGUAGE sql STABLE STRICT
RETURN sha256(convert_to(name, 'UTF8'));

-- The last erasure of each user id. Tokens and files from before it open and restore nothing.
CREATE TABLE erased_names (
    name_hash bytea PRIMARY KEY,
    erased_at timestamptz NOT NULL
);
INSERT INTO erased_names SELECT name_hash, max(requested_at) FROM erasures GROUP BY name_hash;

-- The requests behind purged posts, so that a late repeat stores nothing.
CREATE TABLE erased_requests (
    key bytea PRIMARY KEY
);

-- A key with a digest matches that very request. One without matches any use of the external id.
CREATE FUNCTION request_key(author_hash bytea, external_id text, digest bytea) RETURNS bytea LANGUAGE sql STABLE
RETURN substr(sha256(author_hash || name_hash(external_id) || coalesce(digest, '')), 1, 16);

-- Reports whether a request made a post that an erasure has purged, or has yet to purge.
-- +goose StatementBegin
CREATE FUNCTION request_erased(author_hash bytea, given_id text, given_digest bytea) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM erased_requests
        WHERE key IN (request_key(author_hash, given_id, given_digest), request_key(author_hash, given_id, NULL))
    ) OR EXISTS (
        SELECT FROM erasures e WHERE e.name_hash = author_hash
        AND (SELECT coalesce(digest = given_digest, true) FROM posts WHERE author = e.user_id AND external_id = given_id));
END $$;
-- +goose StatementEnd

-- Reports whether either of two users blocks the other, for one user and any of several others.
-- +goose StatementBegin
CREATE FUNCTION blocked_between(one bigint, others bigint[]) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM unnest(others) another
        WHERE (SELECT true FROM blocks WHERE reader = one AND other = another)
            OR (SELECT true FROM blocks WHERE reader = another AND other = one));
END $$;
-- +goose StatementEnd

-- Where the nth draft's content waits, if it was written ahead of the order lock. The id is
-- negative, and no other transaction ever sees the row.
CREATE FUNCTION staged_post_id(n bigint) RETURNS bigint LANGUAGE sql
RETURN -(pg_current_xact_id()::text::bigint << 20) - n;

-- A budget spent at a time that has yet to come was stamped by a clock that was fast, and is void.
ALTER TABLE budgets ADD spent_at timestamptz NOT NULL DEFAULT now();

-- Rows are numbered under the order lock, so a dispatcher that has seen one has missed none before it.
-- Those from before this column are left at 0, which spares a rewrite of the table.
ALTER TABLE outbox ADD seq bigint NOT NULL DEFAULT 0;
CREATE SEQUENCE outbox_seq OWNED BY outbox.seq;
ALTER TABLE outbox ALTER seq SET DEFAULT nextval('outbox_seq');
CREATE INDEX outbox_by_arrival ON outbox (seq); -- without `large`, or the planner could take it for the primary key

-- What an operator has set for an author, each until its own time.
CREATE TABLE overrides (
    author     bigint PRIMARY KEY,
    pulled     boolean,
    tier_until timestamptz,
    rate       bigint, -- deliveries a second; 0 is unlimited
    rate_until timestamptz
);
INSERT INTO overrides SELECT author, pulled, t.until, rate, r.until FROM tier_overrides t FULL JOIN rate_overrides r USING (author);
