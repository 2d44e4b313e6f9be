-- +goose Up

-- Requests queue behind a wait for a table, so the wait is kept short, and `fanline migrate` tries again.
SET LOCAL lock_timeout = '300ms';

-- A one-way hash of each follow, mute and block that was removed, so that no older file brings it back.
CREATE TABLE removed_edges (
    key bytea PRIMARY KEY
);

-- The same for each delete by external id that found no post, by its request_key. Only imports heed it.
CREATE TABLE early_deletes (
    key bytea PRIMARY KEY
);

-- Names the one import of posts that may use the staging tables. It is unlogged like them, so an
-- import whose rows a crash or a failover has emptied finds that its lease is gone too.
CREATE UNLOGGED TABLE import_lease (
    holder     text PRIMARY KEY,
    renewed_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX import_lease_one_row ON import_lease ((true));

-- Every transaction of an import starts with this, which keeps the lease from changing hands until it ends.
-- +goose StatementBegin
CREATE FUNCTION hold_import_lease(who text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM import_lease WHERE holder = who FOR KEY SHARE;
    IF NOT FOUND THEN
        RAISE USING ERRCODE = 'FL002', MESSAGE = 'this import lost its turn: it was stalled while another waited, or Postgres crashed or failed over';
    END IF;
END $$;
-- +goose StatementEnd

DROP FUNCTION import_posts;
DROP TABLE import_names;
TRUNCATE import_rows, import_steps, import_refusals;

-- Only import_rows holds users' names and text. An erasure finds its rows by these indexes.
ALTER TABLE import_rows
    ADD answers_user    text COLLATE "C",               -- whom a reply answers, if the file says; '' is someone unknown
    ADD parent_optional boolean NOT NULL DEFAULT false, -- ref may name no post
    ADD restore         boolean NOT NULL DEFAULT false, -- store it even if it is in early_deletes
    ADD stand_in        boolean NOT NULL DEFAULT false; -- not from the file: an empty post in the place of a missing parent
CREATE INDEX import_rows_by_author ON import_rows (author);
CREATE INDEX import_rows_by_actor ON import_rows (actor) WHERE actor IS NOT NULL;
CREATE INDEX import_rows_by_answered ON import_rows (answers_user) WHERE answers_user IS NOT NULL;

-- A reply answers the author of the post or negated line in `via`, or if `inherits`, whom that one answers.
ALTER TABLE import_steps DROP target_line, ADD via bigint, ADD inherits boolean;

-- The rows that were left out. Hashes of their ids let others' replies to them be kept.
CREATE UNLOGGED TABLE import_left_out (
    id_hashes bytea[] NOT NULL,
    erased    boolean NOT NULL, -- if not, it was for an early delete
    counted   boolean NOT NULL  -- false if the row had been stored by then
);

-- The staged rows that would undo an erasure. An erased id's rows are taken only if they are dated
-- after the erasure, and the id has a new holder already.
CREATE VIEW import_erased AS
SELECT line, took_part
FROM import_rows r, LATERAL (VALUES (author, true), (actor, true), (answers_user, false)) named (who, took_part)
WHERE EXISTS (SELECT FROM erased_names) AND who IS NOT NULL AND (
    SELECT NOT (dated AND at > erased_at AND EXISTS (SELECT FROM users WHERE name = who))
    FROM erased_names WHERE name_hash = name_hash(who))
UNION ALL
-- A post that was purged with its actor, in a file that has no column for the actor.
SELECT line, true FROM import_rows
WHERE EXISTS (SELECT FROM erased_requests) AND external_id IS NOT NULL
    AND (SELECT true FROM erased_requests WHERE key = request_key(name_hash(author), external_id, NULL));

-- The staged rows whose delete arrived first. An external id that has been posted since is simply taken.
CREATE VIEW import_deleted AS
SELECT line FROM import_rows r
WHERE EXISTS (SELECT FROM early_deletes) AND external_id IS NOT NULL AND NOT restore AND (
    SELECT NOT EXISTS (SELECT FROM posts WHERE external_id = r.external_id AND author = (SELECT id FROM users WHERE name = r.author))
    FROM early_deletes WHERE key = request_key(name_hash(r.author), r.external_id, NULL));

-- Applies past erasures and early deletes to the staged lines in [first, last]. The lock makes a
-- later erasure wait for this transaction, so that it finds the rest.
-- +goose StatementBegin
CREATE FUNCTION leave_out(first bigint, last bigint) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
BEGIN
    LOCK erasures IN SHARE MODE;
    WITH erased AS MATERIALIZED (SELECT line, bool_or(took_part) AS took_part FROM import_erased WHERE line BETWEEN first AND last GROUP BY line),
    gone AS (DELETE FROM import_rows WHERE line = ANY (ARRAY(SELECT line FROM erased WHERE took_part)) RETURNING label, external_id),
    noted AS (INSERT INTO import_left_out SELECT ARRAY[name_hash(label), name_hash(external_id)], true, true FROM gone)
    UPDATE import_rows SET answers_user = '' WHERE line = ANY (ARRAY(SELECT line FROM erased WHERE NOT took_part));

    WITH gone AS (
        DELETE FROM import_rows WHERE line = ANY (ARRAY(SELECT line FROM import_deleted WHERE line BETWEEN first AND last))
        RETURNING label, external_id)
    INSERT INTO import_left_out SELECT ARRAY[name_hash(label), name_hash(external_id)], false, true FROM gone;
END $$;
-- +goose StatementEnd

-- Applies a new erasure to whatever is staged, be its import running or dead.
-- +goose StatementBegin
CREATE FUNCTION erase_staged(who text) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    WITH gone AS (
        DELETE FROM import_rows WHERE line = ANY (ARRAY(
            SELECT line FROM import_rows WHERE author = who UNION ALL SELECT line FROM import_rows WHERE actor = who))
        RETURNING label, external_id, key)
    INSERT INTO import_left_out
    SELECT ARRAY[name_hash(label), name_hash(external_id)], true, NOT EXISTS (SELECT FROM imported WHERE key IN (gone.key, gone.key || int4send(1)))
    FROM gone;
    UPDATE import_rows SET answers_user = '' WHERE answers_user = who;
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION clear_import() RETURNS void LANGUAGE plpgsql SET lock_timeout = '500ms' AS $$
BEGIN
    TRUNCATE import_rows, import_left_out, import_steps, import_refusals;
EXCEPTION WHEN lock_not_available THEN -- a backup is reading them, and erasures would queue behind the TRUNCATE
    DELETE FROM import_rows;
    DELETE FROM import_left_out;
    DELETE FROM import_steps;
    DELETE FROM import_refusals;
END $$;
-- +goose StatementEnd

-- Creates the users that the steps in (after, through] name, except under an id that was erased.
-- +goose StatementBegin
CREATE FUNCTION import_users(after bigint, through bigint) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
BEGIN
    LOCK erasures IN SHARE MODE;
    PERFORM create_users(array_agg(who)) FROM (
        SELECT DISTINCT unnest(ARRAY[author, actor, answers_user]) AS who
        FROM import_steps JOIN import_rows USING (line) WHERE step > after AND step <= through) named
    WHERE who <> '' AND NOT (EXISTS (SELECT FROM erased_names) AND EXISTS (SELECT FROM erased_names WHERE name_hash = name_hash(who)));
END $$;
-- +goose StatementEnd

-- Stores the steps in (after, through], stopping short of the first that a live write, a delete or an
-- erasure has overtaken. An author's second repost of a post is stored as deleted: it never
-- shows, yet a rerun knows it and replies to it have a parent. `authors` are those who gained a
-- post, and `newest` is the highest id.
-- +goose StatementBegin
CREATE FUNCTION import_posts(holder text, after bigint, through bigint, OUT added bigint, OUT overtaken boolean, OUT authors bigint[], OUT newest bigint)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    any_erased  boolean;
    any_deleted boolean;
BEGIN
    PERFORM hold_import_lease(holder);
    PERFORM lock_order();
    any_erased := EXISTS (SELECT FROM erased_names) OR EXISTS (SELECT FROM erased_requests);
    any_deleted := EXISTS (SELECT FROM early_deletes);

    -- A repost whose actor is erased awaits the purge, but must not keep its author's place.
    IF EXISTS (SELECT FROM erasures) THEN
        UPDATE posts SET deleted = true WHERE id = ANY (ARRAY(
            SELECT (SELECT id FROM named_posts WHERE repost_of = s.target AND author = u.id AND NOT deleted AND gone)
            FROM import_steps s JOIN import_rows r USING (line) JOIN users u ON u.name = r.author
            WHERE step > after AND step <= through AND repost));
    END IF;

    WITH batch AS MATERIALIZED (
        SELECT s.step, s.id, s.target, s.via, s.inherits, s.key AS row_key, coalesce(r.digest, s.digest) AS request, r.*,
            CASE WHEN r.author IS NULL THEN 0 ELSE (SELECT id FROM users WHERE name = r.author) END AS author_id,
            CASE WHEN r.actor IS NOT NULL THEN (SELECT id FROM users WHERE name = r.actor) END AS actor_id
        FROM import_steps s LEFT JOIN import_rows r ON r.line = s.line WHERE step > after AND step <= through),
    stale AS MATERIALIZED (
        SELECT min(step) AS step FROM batch b
        WHERE line IS NULL OR author_id IS NULL OR (actor_id IS NULL) <> (actor IS NULL)
            OR (SELECT true FROM posts WHERE id = b.id)
            OR (external_id IS NOT NULL AND (SELECT true FROM posts WHERE author = b.author_id AND external_id = b.external_id))
            OR (any_erased AND (SELECT true FROM import_erased WHERE line = b.line LIMIT 1))
            OR (any_deleted AND (SELECT true FROM import_deleted WHERE line = b.line))),
    usable AS MATERIALIZED (
        SELECT *, deleted OR (repost AND (
            row_number() OVER (PARTITION BY repost, target, author_id ORDER BY id) > 1
            OR EXISTS (SELECT FROM posts WHERE repost_of = b.target AND author = b.author_id AND NOT deleted OFFSET 0))) AS dead
        FROM batch b WHERE step < coalesce((SELECT step FROM stale), through + 1)),
    known AS (INSERT INTO imported SELECT row_key, id FROM usable),
    stored AS (
        INSERT INTO posts (id, author, created_at, edited_at, actor, reply_to, reply_author, repost_of, deleted, external_id, score, digest, body, data)
        SELECT id, author_id, at, edited_at, actor_id, CASE WHEN NOT repost THEN target END,
            CASE WHEN via IS NOT NULL THEN coalesce(
                (SELECT CASE WHEN inherits THEN p.reply_author ELSE p.author END FROM posts p WHERE p.id = via),
                (SELECT u.id FROM import_rows r JOIN users u ON u.name = CASE WHEN inherits THEN r.answers_user ELSE r.author END
                 WHERE r.line = -via), 0) END,
            CASE WHEN repost THEN target END, dead, external_id,
            CASE WHEN NOT dead THEN score END, CASE WHEN NOT dead THEN request END,
            CASE WHEN dead THEN '' ELSE body END, CASE WHEN NOT dead THEN data END
        FROM usable b ORDER BY id)
    SELECT count(*) FILTER (WHERE dead = deleted AND NOT stand_in), (SELECT step IS NOT NULL FROM stale),
        array_agg(DISTINCT author_id) FILTER (WHERE NOT dead), max(id)
    INTO added, overtaken, authors, newest FROM usable;
END $$;
-- +goose StatementEnd
