-- +goose Up

-- Ids are never reused, so an id left behind in Redis can only name nobody.
CREATE TABLE users (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name        text COLLATE "C" UNIQUE,    -- null from the moment of erasure
    version     bigint NOT NULL DEFAULT 0,  -- rises with each change to what this reader sees or is pushed
    following   integer NOT NULL DEFAULT 0,
    hiding      integer NOT NULL DEFAULT 0, -- mutes and blocks
    active      boolean NOT NULL DEFAULT false,
    last_active timestamptz,
    flipped_at  timestamptz                 -- when adaptive delivery last changed their edges
) WITH (fillfactor = 45); -- an import rewrites every row on a page at once
CREATE INDEX users_by_activity ON users (last_active) WHERE active;
CREATE INDEX users_flipped ON users (id) WHERE flipped_at IS NOT NULL;

-- Eager vacuuming keeps follower pages index-only.
CREATE TABLE follows (
    follower bigint NOT NULL,
    author   bigint NOT NULL,
    push     boolean NOT NULL, -- never set for an inactive follower
    PRIMARY KEY (follower, author)
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_insert_scale_factor = 0.01);
CREATE INDEX follows_by_author ON follows (author, push, follower);

-- An author's count is the sum of their shards, so that a rush of follows is not one hot row.
-- The index is on the magnitude, which seldom changes, to keep updates heap-only.
CREATE TABLE follower_counts (
    author    bigint NOT NULL,
    followers bigint NOT NULL,
    shard     smallint NOT NULL,
    magnitude smallint NOT NULL GENERATED ALWAYS AS (floor(ln(greatest(followers, 1)::float8) / ln(2::float8))) STORED,
    PRIMARY KEY (author, shard)
) WITH (fillfactor = 70);
CREATE INDEX follower_counts_by_magnitude ON follower_counts (magnitude);

CREATE TABLE mutes (
    reader bigint NOT NULL,
    other  bigint NOT NULL,
    PRIMARY KEY (reader, other)
);
CREATE INDEX mutes_by_other ON mutes (other, reader);

CREATE TABLE blocks (
    reader bigint NOT NULL,
    other  bigint NOT NULL,
    PRIMARY KEY (reader, other)
);
CREATE INDEX blocks_by_other ON blocks (other, reader);

-- Authors who are or ever were in the pull tier.
CREATE TABLE tiers (
    author     bigint PRIMARY KEY,
    pulled     boolean NOT NULL,
    change     bigint NOT NULL, -- the entry in changes that recorded the move
    changed_at timestamptz NOT NULL
);
CREATE INDEX tiers_pulled ON tiers (author) WHERE pulled;

CREATE TABLE tier_overrides (
    author bigint PRIMARY KEY,
    pulled boolean NOT NULL,
    until  timestamptz NOT NULL
);

-- Decayed counts of each user's home reads and posts. Logged, since losing them would flip many edges.
CREATE TABLE rates (
    user_id    bigint PRIMARY KEY,
    reads      float8 NOT NULL,
    posts      float8 NOT NULL,
    counted_at timestamptz NOT NULL
) WITH (fillfactor = 70);

CREATE TABLE markers (
    reader  bigint PRIMARY KEY,
    settled bigint NOT NULL,
    through bigint NOT NULL,
    cursor  text NOT NULL
);

CREATE TABLE erasures (
    user_id      bigint PRIMARY KEY,
    name_hash    bytea NOT NULL, -- lets a repeated request find the purge it started
    requested_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX erasures_by_name ON erasures (name_hash);
