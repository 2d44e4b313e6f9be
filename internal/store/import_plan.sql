-- Turns import_rows into import_steps and import_refusals, against the posts stored so far.
-- A "node" is a stored post's id, or the negated line of a row that is yet to be stored.

SET LOCAL enable_seqscan = on; SET LOCAL enable_hashjoin = on; SET LOCAL enable_mergejoin = on;
SET LOCAL enable_material = on; SET LOCAL jit = off; SET LOCAL work_mem = '64MB';
SET LOCAL default_statistics_target = 10;
DELETE FROM import_steps;
DELETE FROM import_refusals;
ANALYZE import_rows (line, own_id, author, external_id, label, ref);

-- A parent that was left out, or that is missing and may be, gets an empty post with
-- no author in its place. Such rows are numbered beyond any file's lines.
INSERT INTO import_rows (line, at, dated, repost, deleted, stand_in, key, content, label, body)
SELECT (SELECT greatest(max(line), 1::bigint << 40) FROM import_rows) + row_number() OVER (ORDER BY ref),
    at, false, false, true, true, substr(name_hash(E'stand-in\n' || ref), 1, 16), '', ref, ''
FROM (
    SELECT ref, ref_id, min(at) AS at, bool_or(parent_optional) AS optional FROM import_rows
    WHERE ref IS NOT NULL AND (parent_optional OR EXISTS (SELECT FROM import_left_out)) GROUP BY ref, ref_id) r
LEFT JOIN (SELECT DISTINCT unnest(id_hashes) AS hash FROM import_left_out) left_out ON hash = name_hash(ref)
WHERE NOT EXISTS (SELECT FROM import_rows WHERE label = r.ref) AND NOT EXISTS (SELECT FROM import_rows WHERE external_id = r.ref)
    AND NOT EXISTS (SELECT FROM posts WHERE id = r.ref_id)
    AND (hash IS NOT NULL OR optional AND (SELECT true FROM posts WHERE external_id = r.ref LIMIT 1) IS NULL);

-- Rows that share an id are one post, given by the first of them. Rows with no id are told
-- apart by counting. An id may only number a file's rows, so it does not make a row the same as
-- a stored post of another time and another body: that is a clash.
CREATE TEMPORARY TABLE nodes ON COMMIT DROP AS
SELECT r.*, clashes, coalesce(i.post, CASE WHEN NOT clashes THEN e.id END, o.id, -r.first) AS node,
    coalesce(r.own_id, post_id_at(r.at)) AS want
FROM (
    SELECT line, author, label, external_id, own_id, ref, ref_id, repost, at, stand_in, answers_user IS NOT NULL AS answer_given,
        1 + (octet_length(body) + coalesce(octet_length(data), 0)) / 1024 AS weight,
        CASE WHEN coalesce(label, external_id) IS NULL THEN key || int4send((row_number() OVER same)::int) ELSE key END AS key,
        CASE WHEN coalesce(label, external_id) IS NULL THEN line ELSE first_value(line) OVER same END AS first,
        coalesce(label, external_id) IS NOT NULL AND content <> first_value(content) OVER same AS differs
    FROM import_rows
    WINDOW same AS (PARTITION BY coalesce(textsend(external_id || E'\n' || author), key) ORDER BY line ROWS UNBOUNDED PRECEDING)) r
LEFT JOIN imported i ON i.key = r.key
LEFT JOIN users u ON u.name = r.author AND r.external_id IS NOT NULL
LEFT JOIN posts e ON e.author = u.id AND e.external_id = r.external_id
LEFT JOIN named_posts o ON o.id = r.own_id AND coalesce(o.author_name = r.author, true),
coalesce(r.label = e.external_id AND r.line = r.first AND i.post IS NULL AND NOT e.deleted AND e.created_at <> r.at
    AND (SELECT NOT deleted AND body <> e.body FROM import_rows WHERE line = r.line), false) clashes;
ANALYZE nodes (line, node, label, external_id, ref, ref_id);

-- A reference means a post id in the file, else any id or external id in the file, else a stored post.
CREATE TEMPORARY TABLE links ON COMMIT DROP AS
WITH refs AS (SELECT DISTINCT ref, ref_id FROM nodes WHERE ref IS NOT NULL AND node = -line),
matches AS (
    SELECT r.ref, (own_id IS NULL)::int AS rank, node FROM refs r JOIN nodes n ON n.label = r.ref AND line = first UNION
    SELECT r.ref, 1, node FROM refs r JOIN nodes n ON n.external_id = r.ref AND line = first UNION
    SELECT ref, 2, id FROM refs JOIN posts ON external_id = ref UNION
    SELECT ref, 2, id FROM refs JOIN posts ON id = ref_id),
best AS (
    SELECT DISTINCT ON (ref) ref, node, count(*) OVER (PARTITION BY ref, rank) AS matches FROM matches ORDER BY ref, rank)
SELECT line, at, repost, ref, want, weight, key, author, answer_given,
    coalesce(matches, 0) AS matches, CASE WHEN matches = 1 THEN best.node END AS parent
FROM nodes LEFT JOIN best USING (ref) WHERE ref IS NOT NULL AND nodes.node = -line AND NOT clashes;
CREATE INDEX ON links (parent);
ANALYZE links (line, parent);

-- The walk goes down from the posts that refer to nothing, so it never reaches a row whose
-- parent is refused, or a circle. place orders the ids and turn orders the storing; each is
-- the wanted id and then the line, raised to the parent's where it has to follow it.
-- A reply answers its parent's author, but a chain of self-replies answers whom its first link did.
CREATE TEMPORARY TABLE placed ON COMMIT DROP AS
WITH RECURSIVE walk (node, depth, at, place, turn, target, original, weight, key, author, via, inherits) AS (
    SELECT node, 0, at, ARRAY[want, line], ARRAY[want, line], NULL::bigint, node, weight, key, author, NULL::bigint, false
    FROM nodes WHERE ref IS NULL AND node = -line AND NOT clashes
    UNION ALL
    SELECT id, 0, created_at, ARRAY[id, 0], ARRAY[id, 0], NULL, coalesce(repost_of, id), NULL, NULL,
        author_name, CASE WHEN reply_author IS NOT NULL THEN id END, true
    FROM named_posts WHERE id IN (SELECT parent FROM links WHERE parent > 0)
    UNION ALL
    SELECT -line, depth + 1, l.at, greatest(ARRAY[want, line], CASE WHEN repost THEN place END), greatest(ARRAY[want, line], turn),
        CASE WHEN repost THEN original ELSE node END, CASE WHEN repost THEN original ELSE -line END, l.weight, l.key, l.author,
        CASE WHEN repost THEN NULL WHEN answer_given THEN -line WHEN chained THEN via ELSE node END,
        answer_given OR chained AND inherits
    FROM walk, LATERAL (
        SELECT *, coalesce(links.author = walk.author AND via IS NOT NULL, false) AS chained FROM links WHERE parent = node OFFSET 0) l
    WHERE NOT (repost AND l.at < walk.at AND want < place[1])),
-- No id is in the future, unless an export brings it from a clock that was up to a day fast.
-- Each follows the stored posts of its microsecond.
ceiling AS MATERIALIZED (
    SELECT greatest(max(own_id), (SELECT max(id) FROM posts), post_id_at(now())) AS id
    FROM nodes WHERE own_id < post_id_at(now() + interval '1 day')),
wanted AS (
    SELECT -node AS line, depth, target, via, inherits, weight, key, place[2] AS tie, turn[1] AS turn, turn[2] AS turn_tie, place[1] AS place,
        least(place[1], (SELECT id FROM ceiling)) AS want
    FROM walk WHERE node < 0),
ranked AS (
    SELECT *, row_number() OVER by_place AS n, CASE
        WHEN want = lag(want) OVER by_place THEN NULL
        WHEN EXISTS (SELECT FROM posts WHERE id BETWEEN want AND want | 2047 ORDER BY id OFFSET 0) THEN free_post_id(want)
        ELSE want END AS lowest
    FROM wanted WINDOW by_place AS (ORDER BY place, tie, depth, line ROWS UNBOUNDED PRECEDING))
-- This gives each row the greater of its lowest id and one more than the id before it.
SELECT line, depth, target, via, inherits, weight, key, turn, turn_tie,
    n + max(lowest - n) OVER (ORDER BY place, tie, depth, line ROWS UNBOUNDED PRECEDING) AS id
FROM ranked;
ANALYZE placed (line, target);

-- A stand-in is needless if all that refers to it is stored already, or refused.
DELETE FROM placed p USING nodes n WHERE n.line = p.line AND stand_in AND NOT EXISTS (SELECT FROM placed WHERE target = -p.line);

INSERT INTO import_steps (step, line, id, target, via, inherits, key)
SELECT sum(p.weight) OVER (ORDER BY p.turn, p.turn_tie, p.depth, p.line ROWS UNBOUNDED PRECEDING),
    p.line, p.id, coalesce(t.id, p.target), p.via, p.inherits, p.key
FROM placed p LEFT JOIN placed t ON t.line = -p.target;
ANALYZE import_steps (step, line);

INSERT INTO import_refusals
SELECT line, format('it has the same %s as line %s, but differs from it',
    CASE WHEN external_id IS NULL THEN 'author, id and time'
        WHEN external_id = label THEN 'author and id' ELSE 'author and external_id' END, first)
FROM nodes WHERE differs
UNION ALL
SELECT line, 'its id is the external id of another post by this author; if the ids only number the rows, pass --map id=-'
FROM nodes WHERE clashes
UNION ALL
SELECT l.line, format('%s %s %s', CASE WHEN repost THEN 'repost_of' ELSE 'reply_to' END, to_json(ref), CASE
    WHEN matches = 0 THEN 'names no post that is stored or was read from this file'
        || CASE WHEN repost THEN '' ELSE '; --unknown-parents loads it as a reply to someone unknown' END
    WHEN matches > 1 THEN format('could be any of %s posts; give the one meant an id that no other has', matches)
    WHEN parent < 0 AND p.line IS NULL THEN format('names line %s, which is refused or leads back to this one', -parent)
    ELSE 'names a post that is later than this repost; check both created_at' END)
FROM links l LEFT JOIN placed p ON p.line = -l.parent
WHERE NOT EXISTS (SELECT FROM placed WHERE line = l.line);
