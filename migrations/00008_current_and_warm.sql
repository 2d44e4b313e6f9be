-- +goose Up

-- Requests queue behind a wait for a table, so the wait is kept short, and `fanline migrate` tries again.
SET LOCAL lock_timeout = '300ms';

-- Release 0.1 keeps none of the records below, so beside it feeds would be wrong. Each of its reads,
-- posts, deliveries and changes to an edge uses one of these, and now fails.
ALTER TABLE users RENAME version TO edge_version;
ALTER TABLE cache_state DROP redis;
DROP FUNCTION publish;
DROP TABLE tier_overrides, rate_overrides;

-- Unlike edge_version, view_version changes only with what the reader sees, and no two users share one.
CREATE SEQUENCE view_versions;
ALTER TABLE users ADD view_version bigint NOT NULL DEFAULT 0;

-- The follower's edge_version from which the follow has been pushed without a break. Null is the oldest.
ALTER TABLE follows ADD pushed_since bigint;

-- A marker is a sync cursor's two numbers. One that was set while posts were pending had a range, and
-- a checksum of those in it that its reader was shown. That is the cursor's 20th byte, and 0 for none.
UPDATE markers SET through = settled
WHERE CASE WHEN settled < through AND length(cursor) >= 28 THEN get_byte(decode(translate(left(cursor, 28), '-_', '+/'), 'base64'), 19) = 0 END;
ALTER TABLE markers DROP settled, DROP cursor, ADD view_version bigint NOT NULL DEFAULT 0;

-- A post's arrival orders it by acceptance, on the scale of post ids. It is the post's own id, unless
-- the post was backdated: then it is higher, and is kept here.
ALTER TABLE posts ADD arrived bigint;
CREATE INDEX posts_by_arrival ON posts (arrived) WHERE arrived IS NOT NULL;
CREATE INDEX posts_by_author_and_arrival ON posts (author, arrived) WHERE arrived IS NOT NULL;

CREATE VIEW post_log AS
SELECT greatest((SELECT max(id) FROM posts), last_backdated) AS last_arrival, last_backdated
FROM (SELECT coalesce(max(arrived), 0) FROM posts) backdated (last_backdated);

DROP VIEW live_posts, named_posts;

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

-- `since` is below the arrival of every post in the row.
UPDATE outbox SET since = post - 1 WHERE since >= post;
UPDATE chunks SET since = posts[1] - 1 WHERE since >= posts[1];

-- A dump is loaded a table at a time, perhaps while the services run, and whatever they cache meanwhile
-- is wrong. A dump empties the search path, which no session of Fanline's does.
-- +goose StatementBegin
CREATE FUNCTION notice_restore() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF current_schema IS NULL THEN
        EXECUTE format('UPDATE %I.cache_state SET epoch = hashtextextended(gen_random_uuid()::text, 0)', TG_TABLE_SCHEMA);
    END IF;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER notice_restore AFTER INSERT ON users EXECUTE FUNCTION notice_restore();
CREATE TRIGGER notice_restore AFTER INSERT ON follows EXECUTE FUNCTION notice_restore();
CREATE TRIGGER notice_restore AFTER INSERT ON mutes EXECUTE FUNCTION notice_restore();
CREATE TRIGGER notice_restore AFTER INSERT ON blocks EXECUTE FUNCTION notice_restore();
CREATE TRIGGER notice_restore AFTER INSERT ON posts EXECUTE FUNCTION notice_restore();
CREATE TRIGGER notice_restore AFTER INSERT ON tiers EXECUTE FUNCTION notice_restore();

-- The epoch that is running. Versions and numbers that caches have seen can be issued again only in
-- another one.
--
-- A restart, a failover or restored files change the server's start, and keep the lineage: what
-- the database holds is then all of an earlier epoch up to some moment. Other restores could hold
-- anything, so they change the lineage. They do so by way of the database (a copy from a template),
-- the row's writer (a dump of data alone) or the triggers' writers (a dump, which creates or enables
-- each once its table is loaded).
CREATE VIEW current_epoch AS
SELECT lineage # hashtextextended(extract(epoch FROM pg_postmaster_start_time())::text, 0) AS id, lineage
FROM (
    SELECT epoch # hashtextextended(concat_ws(' ', (SELECT oid FROM pg_database WHERE datname = current_database()), xmin, (
        SELECT sum(t.xmin::text::bigint) FROM pg_trigger t
        WHERE tgname = 'notice_restore' AND tgrelid = ANY (ARRAY[
            'users'::regclass, 'follows'::regclass, 'mutes'::regclass, 'blocks'::regclass, 'posts'::regclass, 'tiers'::regclass]::oid[]))), 0)
    FROM cache_state OFFSET 0) identified (lineage);

-- How far each epoch got, in transactions. The running one's row is moved on every second. Commits
-- survive in order, so a database that has a row has all that came before it.
CREATE TABLE epochs (
    id       bigint PRIMARY KEY,
    lineage  bigint NOT NULL,
    reached  bigint NOT NULL,
    noted_at timestamptz NOT NULL
);

-- One row: the Redis that holds the timelines.
CREATE TABLE redis_state (
    one_row    boolean PRIMARY KEY DEFAULT true CHECK (one_row),
    identity   bigint NOT NULL,  -- of its primaries
    change     bigint NOT NULL,  -- the entry in changes that named them
    marked     bigint NOT NULL,  -- the tick of a watermark that has been written to every bucket
    cold_below bigint[] NOT NULL -- for each bucket, the first change at which a timeline may have been built
);
INSERT INTO redis_state VALUES (true, 0, 0, 0, '{}');

-- The last import of each author's posts. Imports are not delivered, so an older timeline may lack them.
CREATE TABLE backfills (
    author bigint PRIMARY KEY,
    change bigint NOT NULL
);
CREATE INDEX backfills_by_change ON backfills (change);

ALTER TABLE changes DROP CONSTRAINT changes_kind_check,
    ADD CONSTRAINT changes_kind_check CHECK (kind IN ('post', 'erase', 'pull', 'push', 'import', 'redis')) NOT VALID;

-- Stores drafts, given as parallel arrays, in which a null body means that the content is staged.
-- The caller has created their users and holds the order lock. It returns a row per draft. If any
-- are refused it raises FL001, whose detail is a JSON object from each one's index to its reason.
-- +goose StatementBegin
CREATE FUNCTION store_posts(
    authors text[], actors text[], bodies text[], datas text[], external_ids text[], digests bytea[],
    times timestamptz[], reply_tos bigint[], repost_ofs bigint[], scores float8[]
) RETURNS TABLE (post_id bigint, post_time timestamptz, created boolean, poster bigint, arrival bigint) LANGUAGE plpgsql AS $$
DECLARE
    d          record;
    prior      record;
    parent     record;
    newest     bigint;
    refusal    text;
    refusals   jsonb := '{}';
    answered   bigint;
    ids_ahead  boolean;
    moment_ago bigint := post_id_at(now() - interval '5 seconds');
BEGIN
    SELECT last_arrival INTO newest FROM post_log;
    -- Ids never go back, so after the clock has, they run ahead of it. Dates follow the clock.
    ids_ahead := newest > post_id_at(clock_timestamp() + interval '1 millisecond');
    newest := greatest(newest, post_id_at(clock_timestamp()) - 1);

    FOR d IN
        SELECT x.*, (SELECT id FROM users WHERE name = x.author_name) AS author,
                    (SELECT id FROM users WHERE name = x.actor_name) AS actor
        FROM unnest(authors, actors, bodies, datas, external_ids, digests, times, reply_tos, repost_ofs, scores)
        WITH ORDINALITY x (author_name, actor_name, body, data, external_id, digest, at, reply_to, repost_of, score, n)
    LOOP
        IF d.author IS NULL OR (d.actor IS NULL) <> (d.actor_name IS NULL) THEN
            RAISE serialization_failure; -- erased a moment ago; a retry makes a new user
        END IF;
        post_id := CASE WHEN created AND d.at = post_time THEN post_id END; -- where a run of equal times has got to
        created := true;
        answered := NULL;
        refusal := NULL;
        poster := d.author;

        IF d.external_id IS NOT NULL THEN
            SELECT id, created_at, deleted, digest, actor INTO prior FROM posts WHERE author = d.author AND external_id = d.external_id;
            created := NOT FOUND;
            IF created THEN
                refusal := CASE WHEN request_erased(name_hash(d.author_name), d.external_id, d.digest) THEN 'deleted' END;
            ELSE
                refusal := CASE
                    WHEN (SELECT gone FROM named_posts WHERE id = prior.id) THEN 'deleted'
                    WHEN prior.digest <> d.digest THEN 'differs'
                END;
            END IF;
        END IF;

        IF created AND refusal IS NULL AND coalesce(d.reply_to, d.repost_of) IS NOT NULL THEN
            -- A parent that is a repost involves the people of its original too.
            SELECT p.id, p.author, p.reply_author, coalesce(o.id, p.id) AS original, coalesce(o.created_at, p.created_at) AS original_at,
                ARRAY[p.author, p.actor, o.author, o.actor] AS people
            INTO parent FROM live_posts p LEFT JOIN posts o ON o.id = p.repost_of WHERE p.id = coalesce(d.reply_to, d.repost_of);

            IF d.repost_of IS NULL THEN
                -- A chain of self-replies answers whom its first link answered.
                answered := coalesce(CASE WHEN parent.author = d.author THEN parent.reply_author END, parent.author);
            ELSE
                d.repost_of := parent.original;
                SELECT id, created_at, gone INTO prior FROM named_posts WHERE repost_of = d.repost_of AND author = d.author AND NOT deleted;
                created := NOT FOUND OR prior.gone;
                IF prior.gone THEN -- its actor is erased and it awaits the purge, but it holds the author's place
                    UPDATE posts SET deleted = true WHERE id = prior.id;
                END IF;
            END IF;
            refusal := CASE
                WHEN parent.id IS NULL THEN 'missing'
                WHEN blocked_between(coalesce(d.actor, d.author), parent.people) THEN 'blocked'
                WHEN NOT created AND d.external_id IS NOT NULL THEN 'reposted'
                WHEN d.repost_of IS NOT NULL AND d.at < least(parent.original_at, now()) THEN 'early'
            END;
        END IF;

        IF refusal IS NOT NULL THEN -- the rest are judged too, so that the caller need try again only once
            refusals := refusals || jsonb_build_object(d.n - 1, refusal);
            created := false;
            CONTINUE;
        END IF;

        IF NOT created THEN
            IF d.body IS NULL THEN
                DELETE FROM posts WHERE id = staged_post_id(d.n);
            END IF;
            post_id := prior.id;
            post_time := prior.created_at;
            RETURN NEXT;
            CONTINUE;
        END IF;

        IF post_id_at(d.at) <= (CASE WHEN ids_ahead THEN moment_ago ELSE newest END) THEN
            post_id := free_post_id(greatest(post_id_at(d.at), d.repost_of, post_id)); -- a repost must follow its original
        ELSE
            post_id := newest + 1;
        END IF;
        newest := greatest(newest + 1, post_id);
        arrival := newest;
        post_time := coalesce(d.at,
            CASE WHEN ids_ahead THEN clock_timestamp() ELSE timestamptz 'epoch' + (post_id >> 11) * interval '1 microsecond' END);

        IF d.body IS NULL THEN
            UPDATE posts SET (id, author, created_at, actor, reply_to, reply_author, repost_of, score, external_id, digest, arrived) =
                (post_id, d.author, post_time, d.actor, d.reply_to, answered, d.repost_of, d.score, d.external_id, d.digest,
                    nullif(arrival, post_id))
            WHERE id = staged_post_id(d.n);
        ELSE
            INSERT INTO posts (id, author, created_at, actor, reply_to, reply_author, repost_of, score, external_id, digest, body, data, arrived)
            VALUES (post_id, d.author, post_time, d.actor, d.reply_to, answered, d.repost_of, d.score, d.external_id, d.digest, d.body, d.data,
                nullif(arrival, post_id));
        END IF;
        RETURN NEXT;
    END LOOP;
    IF refusals <> '{}' THEN
        RAISE USING ERRCODE = 'FL001', MESSAGE = 'some posts were refused', DETAIL = refusals;
    END IF;
END $$;
-- +goose StatementEnd
