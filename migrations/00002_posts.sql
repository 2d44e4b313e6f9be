-- +goose Up

-- A post's id is its time in microseconds, shifted left by 11 bits. Rows are emptied, never
-- removed, so an id is never reused and a deleted external id stays deleted.
CREATE TABLE posts (
    id           bigint PRIMARY KEY,
    author       bigint NOT NULL,
    -- Feeds order by live_id, which only posts_by_author indexes: the planner cannot choose
    -- to walk the primary key in search of a quiet author.
    live_id      bigint GENERATED ALWAYS AS (CASE WHEN NOT deleted THEN id END) STORED,
    created_at   timestamptz NOT NULL,
    edited_at    timestamptz,
    actor        bigint,
    reply_to     bigint,
    reply_author bigint,
    repost_of    bigint,
    score        float8,
    deleted      boolean NOT NULL DEFAULT false,
    external_id  text COLLATE "C",
    digest       bytea,         -- of the request that first used external_id
    body         text NOT NULL,
    data         text           -- JSON as given: jsonb would rewrite its numbers
) WITH (autovacuum_vacuum_insert_scale_factor = 0.01);
CREATE INDEX posts_by_author ON posts (author, live_id);
CREATE INDEX posts_by_actor ON posts (actor, live_id) WHERE actor IS NOT NULL;
CREATE UNIQUE INDEX posts_by_external_id ON posts (external_id, author) WHERE external_id IS NOT NULL;
CREATE UNIQUE INDEX posts_by_original ON posts (repost_of, author) WHERE repost_of IS NOT NULL AND NOT deleted;

-- Posts with their users' names. One is gone once deleted, or once its author or actor is erased.
CREATE VIEW named_posts AS
SELECT p.*, a.name AS author_name, b.name AS actor_name,
       p.deleted OR a.name IS NULL OR (p.actor IS NOT NULL AND b.name IS NULL) AS gone
FROM posts p
LEFT JOIN users a ON a.id = p.author
LEFT JOIN users b ON b.id = p.actor;

-- The posts that can be seen: a repost goes with its original.
CREATE VIEW live_posts AS
SELECT * FROM named_posts p
WHERE NOT gone AND (repost_of IS NULL OR (SELECT NOT gone FROM named_posts WHERE id = p.repost_of));

-- What API processes must hear of before they trust their memory. seq has no gaps.
CREATE TABLE changes (
    seq       bigint PRIMARY KEY,
    subject   bigint NOT NULL,
    logged_at timestamptz NOT NULL DEFAULT now(),
    kind      text NOT NULL CHECK (kind IN ('post', 'history', 'erase', 'pull', 'push'))
);

-- One row. Everything cached under another epoch is cold.
CREATE TABLE cache_state (
    epoch bigint NOT NULL,
    redis bigint NOT NULL -- identity of the Redis primaries that hold the timelines
);
CREATE UNIQUE INDEX cache_state_one_row ON cache_state ((true));
INSERT INTO cache_state VALUES (hashtextextended(gen_random_uuid()::text, 0), 0);

-- Posts still owed to their author's followers above `after`.
CREATE TABLE outbox (
    author bigint NOT NULL,
    post   bigint NOT NULL,
    after  bigint NOT NULL DEFAULT 0,
    since  bigint NOT NULL, -- when it was accepted, on the scale of post ids
    large  boolean NOT NULL,
    trace  text,
    PRIMARY KEY (large, author, post)
);
CREATE INDEX outbox_by_age ON outbox (since);

-- Ranges cut from the outbox and handed to the queue. Delivering one deletes it.
CREATE TABLE chunks (
    id         bigint PRIMARY KEY,
    author     bigint NOT NULL,
    after      bigint NOT NULL,
    through    bigint NOT NULL,
    since      bigint NOT NULL,
    deliveries bigint NOT NULL,
    queued_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    attempt    integer NOT NULL DEFAULT 0,
    large      boolean NOT NULL,
    posts      bigint[] NOT NULL
);
CREATE INDEX chunks_by_age ON chunks (since);

-- The time up to which each author has spent their delivery rate.
CREATE UNLOGGED TABLE budgets (
    author      bigint PRIMARY KEY,
    spent_until timestamptz NOT NULL
) WITH (fillfactor = 50);

CREATE TABLE rate_overrides (
    author bigint PRIMARY KEY,
    rate   bigint NOT NULL,
    until  timestamptz NOT NULL
);
