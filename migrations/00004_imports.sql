-- +goose Up

-- Which post each imported row became, under a one-way hash of the row. An entry outlives its
-- post, so that a rerun revives nothing.
CREATE TABLE imported (
    key  bytea PRIMARY KEY,
    post bigint NOT NULL
);

-- The next four tables belong to the one import of posts that is running, and are otherwise
-- empty. They are not temporary, because a pooler keeps no session.
CREATE UNLOGGED TABLE import_rows (
    line        bigint PRIMARY KEY,
    own_id      bigint,               -- the row's id, if Fanline issued it
    ref_id      bigint,               -- ref, if it could be a post id
    at          timestamptz NOT NULL,
    edited_at   timestamptz,
    score       float8,
    dated       boolean NOT NULL,
    repost      boolean NOT NULL,
    deleted     boolean NOT NULL,
    key         bytea NOT NULL,
    content     bytea NOT NULL,       -- a hash of the whole row
    digest      bytea,
    author      text COLLATE "C",
    actor       text COLLATE "C",
    label       text COLLATE "C",     -- the row's id, as the file spells it
    external_id text COLLATE "C",
    ref         text COLLATE "C",     -- what it answers or reposts, as the file spells it
    body        text NOT NULL,
    data        text
) WITH (autovacuum_enabled = false);

-- The users to create.
CREATE UNLOGGED TABLE import_names (
    batch bigint PRIMARY KEY,
    names text[] NOT NULL
);

-- The rows to store, each after the one it refers to. Steps are further apart for larger posts.
CREATE UNLOGGED TABLE import_steps (
    step        bigint PRIMARY KEY,
    line        bigint NOT NULL,
    id          bigint NOT NULL,
    target      bigint,
    target_line bigint,
    key         bytea NOT NULL,
    digest      bytea -- where it depends on target
) WITH (autovacuum_enabled = false);

CREATE UNLOGGED TABLE import_refusals (
    line   bigint PRIMARY KEY,
    reason text NOT NULL
);

-- Stores the steps in (after, through], stopping short of the first that a live write has
-- overtaken. An author's second repost of a post is stored as deleted: it never shows, yet a
-- rerun knows it and replies to it have a parent.
-- +goose StatementBegin
CREATE FUNCTION import_posts(after bigint, through bigint, OUT added bigint, OUT overtaken boolean)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
BEGIN
    PERFORM lock_order();

    WITH batch AS MATERIALIZED (
        SELECT s.step, s.id, s.target, s.target_line, s.key AS row_key, coalesce(r.digest, s.digest) AS request, r.*,
            CASE WHEN r.author IS NULL THEN 0 ELSE (SELECT id FROM users WHERE name = r.author) END AS author_id,
            CASE WHEN r.actor IS NOT NULL THEN (SELECT id FROM users WHERE name = r.actor) END AS actor_id
        FROM import_steps s JOIN import_rows r USING (line) WHERE step > after AND step <= through),
    stale AS MATERIALIZED (
        SELECT min(step) AS step FROM batch b
        WHERE author_id IS NULL OR (actor_id IS NULL) <> (actor IS NULL)
            OR (SELECT true FROM posts WHERE id = b.id)
            OR (external_id IS NOT NULL AND (SELECT true FROM posts WHERE author = b.author_id AND external_id = b.external_id))),
    usable AS MATERIALIZED (
        SELECT *, deleted OR (repost AND (
            row_number() OVER (PARTITION BY repost, target, author_id ORDER BY id) > 1
            OR EXISTS (SELECT FROM posts WHERE repost_of = b.target AND author = b.author_id AND NOT deleted OFFSET 0))) AS dead
        FROM batch b WHERE step < coalesce((SELECT step FROM stale), through + 1)),
    known AS (INSERT INTO imported SELECT row_key, id FROM usable),
    stored AS (
        INSERT INTO posts (id, author, created_at, edited_at, actor, reply_to, reply_author, repost_of, deleted, external_id, score, digest, body, data)
        SELECT id, author_id, at, edited_at, actor_id, CASE WHEN NOT repost THEN target END,
            CASE WHEN target IS NOT NULL AND NOT repost THEN coalesce(
                (SELECT author FROM posts WHERE id = b.target),
                (SELECT u.id FROM import_rows r JOIN users u ON u.name = r.author WHERE r.line = b.target_line), 0) END,
            CASE WHEN repost THEN target END, dead, external_id,
            CASE WHEN NOT dead THEN score END, CASE WHEN NOT dead THEN request END,
            CASE WHEN dead THEN '' ELSE body END, CASE WHEN NOT dead THEN data END
        FROM usable b ORDER BY id)
    SELECT count(*) FILTER (WHERE dead = deleted), (SELECT step IS NOT NULL FROM stale) INTO added, overtaken FROM usable;
END $$;
-- +goose StatementEnd
