-- +goose Up

-- A chain of self-replies answers whom its first link answered. This gives stored chains that rule,
-- walking down from each reply to someone else.
CREATE TEMPORARY TABLE self_replies ON COMMIT DROP AS SELECT id, reply_to FROM posts WHERE reply_author = author;
CREATE INDEX ON self_replies (reply_to);
ANALYZE self_replies;

WITH RECURSIVE chain (id, answered) AS (
    SELECT s.id, parent.reply_author FROM self_replies s JOIN posts parent ON parent.id = s.reply_to
    WHERE parent.reply_author <> parent.author
    UNION ALL
    -- OFFSET 0 keeps each step to index lookups, where a join could scan every self-reply.
    SELECT s.id, c.answered FROM chain c, LATERAL (SELECT id FROM self_replies WHERE reply_to = c.id OFFSET 0) s
)
UPDATE posts SET reply_author = answered FROM chain WHERE posts.id = chain.id;

-- Running processes have the old values cached.
UPDATE cache_state SET epoch = hashtextextended(gen_random_uuid()::text, 0);
