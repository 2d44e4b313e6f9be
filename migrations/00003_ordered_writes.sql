-- +goose Up

-- New posts and changes are numbered under one lock, held to the commit, so they become visible
-- in order: whoever has seen one has missed none before it. Each holder is a single statement,
-- so a stalled client cannot keep the lock, and takes it after its row locks.
CREATE FUNCTION lock_order() RETURNS void LANGUAGE sql
RETURN pg_advisory_xact_lock(hashtext('fanline'), 0);

-- +goose StatementBegin
CREATE FUNCTION log_changes(what text, subjects bigint[]) RETURNS bigint LANGUAGE plpgsql STRICT AS $$
DECLARE
    head bigint;
BEGIN
    PERFORM lock_order();
    SELECT coalesce(max(seq), 0) INTO head FROM changes;
    INSERT INTO changes (seq, kind, subject)
    SELECT head + n, what, subject FROM unnest(subjects) WITH ORDINALITY s (subject, n);
    RETURN head + cardinality(subjects);
END $$;
-- +goose StatementEnd

-- Reports whether the author moved.
-- +goose StatementBegin
CREATE FUNCTION set_tier(who bigint, pull boolean) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lock_order();
    IF pull = EXISTS (SELECT FROM tiers WHERE author = who AND pulled) THEN
        RETURN false;
    END IF;
    INSERT INTO tiers
    VALUES (who, pull, log_changes(CASE WHEN pull THEN 'pull' ELSE 'push' END, ARRAY[who]), now())
    ON CONFLICT (author) DO UPDATE
    SET pulled = excluded.pulled, change = excluded.change, changed_at = excluded.changed_at;
    RETURN true;
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION create_users(names text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO users (name)
    SELECT DISTINCT n FROM unnest(names) n
    WHERE n IS NOT NULL AND NOT EXISTS (SELECT FROM users WHERE name = n COLLATE "C")
    ORDER BY n -- a fixed order keeps two creators from deadlocking
    ON CONFLICT DO NOTHING;
END $$;
-- +goose StatementEnd

CREATE FUNCTION post_id_at(t timestamptz) RETURNS bigint LANGUAGE sql STRICT
RETURN (extract(epoch FROM t) * 1000000)::bigint << 11;

-- The first id at or after `lowest` that follows every post of the same microsecond.
-- +goose StatementBegin
CREATE FUNCTION free_post_id(lowest bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    taken bigint;
BEGIN
    LOOP
        SELECT max(id) INTO taken FROM posts WHERE id BETWEEN lowest AND lowest | 2047;
        EXIT WHEN taken IS NULL;
        lowest := taken + 1;
    END LOOP;
    RETURN lowest;
END $$;
-- +goose StatementEnd

-- Stores drafts, given as parallel arrays, and owes each to its author's followers. It returns
-- a row per draft, or raises FL001 with the reason as message and the draft's index as detail.
-- +goose StatementBegin
CREATE FUNCTION publish(
    authors text[], actors text[], bodies text[], datas text[], external_ids text[], digests bytea[],
    times timestamptz[], reply_tos bigint[], repost_ofs bigint[], scores float8[], traces text[],
    large_above bigint
) RETURNS TABLE (post_id bigint, post_time timestamptz, created boolean, poster bigint, is_large boolean) LANGUAGE plpgsql AS $$
DECLARE
    d        record;
    prior    posts;
    parent   live_posts;
    newest   bigint;
    accepted bigint;
    refusal  text;
    moment_ago bigint := post_id_at(now() - interval '5 seconds');
BEGIN
    PERFORM create_users(authors || actors);
    PERFORM lock_order();
    SELECT coalesce(max(id), 0) INTO newest FROM posts;
    accepted := greatest(newest, post_id_at(clock_timestamp()) - 1);

    FOR d IN
        SELECT x.*, (SELECT id FROM users WHERE name = x.author_name) AS author,
                    (SELECT id FROM users WHERE name = x.actor_name) AS actor
        FROM unnest(authors, actors, bodies, datas, external_ids, digests, times, reply_tos, repost_ofs, scores, traces)
        WITH ORDINALITY x (author_name, actor_name, body, data, external_id, digest, at, reply_to, repost_of, score, trace, n)
    LOOP
        IF d.author IS NULL OR (d.actor IS NULL) <> (d.actor_name IS NULL) THEN
            RAISE serialization_failure; -- erased a moment ago; a retry makes a new user
        END IF;
        prior := NULL;
        parent := NULL;
        poster := d.author;
        SELECT coalesce(sum(followers), 0) > large_above INTO is_large FROM follower_counts WHERE author = d.author;

        IF d.external_id IS NOT NULL THEN
            SELECT * INTO prior FROM posts WHERE author = d.author AND external_id = d.external_id;
            refusal := CASE WHEN prior.deleted THEN 'deleted' WHEN prior.digest <> d.digest THEN 'differs' END;
        END IF;

        IF prior.id IS NULL AND coalesce(d.reply_to, d.repost_of) IS NOT NULL THEN
            SELECT * INTO parent FROM live_posts WHERE id = coalesce(d.reply_to, d.repost_of);
            IF d.repost_of IS NOT NULL THEN
                d.repost_of := coalesce(parent.repost_of, parent.id);
                SELECT * INTO parent FROM live_posts WHERE id = d.repost_of;
                SELECT * INTO prior FROM posts WHERE repost_of = d.repost_of AND author = d.author AND NOT deleted;
            END IF;
            refusal := CASE
                WHEN parent.id IS NULL THEN 'missing'
                WHEN prior.id IS NOT NULL AND d.external_id IS NOT NULL THEN 'reposted'
                WHEN d.repost_of IS NOT NULL AND d.at < parent.created_at THEN 'early'
            END;
        END IF;

        IF refusal IS NOT NULL THEN
            RAISE USING ERRCODE = 'FL001', MESSAGE = refusal, DETAIL = d.n - 1;
        END IF;

        created := prior.id IS NULL;
        IF NOT created THEN
            post_id := prior.id;
            post_time := prior.created_at;
            RETURN NEXT;
            CONTINUE;
        END IF;

        IF post_id_at(d.at) <= accepted THEN
            -- A repost must follow its original, and a run of equal times resumes where it left off.
            post_id := free_post_id(greatest(post_id_at(d.at), d.repost_of, CASE WHEN d.at = post_time THEN post_id END));
        ELSE
            post_id := greatest(newest, accepted) + 1;
        END IF;
        post_time := coalesce(d.at, timestamptz 'epoch' + (post_id >> 11) * interval '1 microsecond');

        INSERT INTO posts (id, author, created_at, actor, reply_to, reply_author, repost_of, score, external_id, digest, body, data)
        VALUES (post_id, d.author, post_time, d.actor, d.reply_to, CASE WHEN d.reply_to IS NOT NULL THEN parent.author END,
                d.repost_of, d.score, d.external_id, d.digest, d.body, d.data);

        -- A post dated a moment ago is not settled until it is delivered, like any other new one.
        INSERT INTO outbox (author, post, since, large, trace)
        SELECT d.author, post_id, CASE WHEN post_id > greatest(newest, moment_ago) THEN least(accepted, post_id - 1) ELSE accepted END,
               is_large, d.trace
        WHERE NOT EXISTS (SELECT FROM tiers WHERE author = d.author AND pulled);

        IF post_id < newest THEN -- too old for those who follow the table's tail
            PERFORM log_changes('history', ARRAY[d.author]), log_changes('post', nullif(ARRAY[d.repost_of], '{NULL}'));
        END IF;
        newest := greatest(newest, post_id);
        RETURN NEXT;
    END LOOP;
END $$;
-- +goose StatementEnd
