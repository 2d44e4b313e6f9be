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

-- Stores drafts, given as parallel arrays, in which a null body means that the content is staged.
-- The caller has created their users and holds the order lock. It returns a row per draft. If any
-- are refused it raises FL001, whose detail is a JSON object from each one's index to its reason.
--
-- stored_after places the moment of storing on the scale of post ids, even for a backdated post.
-- +goose StatementBegin
CREATE FUNCTION store_posts(
    authors text[], actors text[], bodies text[], datas text[], external_ids text[], digests bytea[],
    times timestamptz[], reply_tos bigint[], repost_ofs bigint[], scores float8[]
) RETURNS TABLE (post_id bigint, post_time timestamptz, created boolean, poster bigint, stored_after bigint) LANGUAGE plpgsql AS $$
DECLARE
    d          record;
    prior      record;
    parent     record;
    newest     bigint;
    accepted   bigint;
    refusal    text;
    refusals   jsonb := '{}';
    answered   bigint;
    ids_ahead  boolean;
    moment_ago bigint := post_id_at(now() - interval '5 seconds');
BEGIN
    SELECT coalesce(max(id), 0) INTO newest FROM posts;
    accepted := greatest(newest, post_id_at(clock_timestamp()) - 1);
    -- Ids never go back, so after the clock has, they run ahead of it. Dates follow the clock.
    ids_ahead := newest > post_id_at(clock_timestamp() + interval '1 millisecond');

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

        IF post_id_at(d.at) <= (CASE WHEN ids_ahead THEN moment_ago ELSE accepted END) THEN
            post_id := free_post_id(greatest(post_id_at(d.at), d.repost_of, post_id)); -- a repost must follow its original
        ELSE
            post_id := greatest(newest, accepted) + 1;
        END IF;
        post_time := coalesce(d.at,
            CASE WHEN ids_ahead THEN clock_timestamp() ELSE timestamptz 'epoch' + (post_id >> 11) * interval '1 microsecond' END);

        IF d.body IS NULL THEN
            UPDATE posts SET (id, author, created_at, actor, reply_to, reply_author, repost_of, score, external_id, digest) =
                (post_id, d.author, post_time, d.actor, d.reply_to, answered, d.repost_of, d.score, d.external_id, d.digest)
            WHERE id = staged_post_id(d.n);
        ELSE
            INSERT INTO posts (id, author, created_at, actor, reply_to, reply_author, repost_of, score, external_id, digest, body, data)
            VALUES (post_id, d.author, post_time, d.actor, d.reply_to, answered, d.repost_of, d.score, d.external_id, d.digest, d.body, d.data);
        END IF;

        -- A post dated a moment ago counts as stored then, so that it is awaited like any other new one.
        stored_after := CASE WHEN post_id > greatest(newest, moment_ago) THEN least(accepted, post_id - 1) ELSE accepted END;

        IF post_id < newest THEN -- too old for those who follow the table's tail
            PERFORM log_changes('history', ARRAY[d.author]), log_changes('post', nullif(ARRAY[d.repost_of], '{NULL}'));
        END IF;
        newest := greatest(newest, post_id);
        RETURN NEXT;
    END LOOP;
    IF refusals <> '{}' THEN
        RAISE USING ERRCODE = 'FL001', MESSAGE = 'some posts were refused', DETAIL = refusals;
    END IF;
END $$;
-- +goose StatementEnd

-- A budget spent at a time that has yet to come was stamped by a clock that was fast, and is void.
ALTER TABLE budgets ADD spent_at timestamptz NOT NULL DEFAULT now();

-- Rows are numbered under the order lock, so a dispatcher that has seen one has missed none before it.
-- Those from before this column are left at 0, which spares a rewrite of the table.
ALTER TABLE outbox ADD seq bigint NOT NULL DEFAULT 0;
CREATE SEQUENCE outbox_seq OWNED BY outbox.seq;
ALTER TABLE outbox ALTER seq SET DEFAULT nextval('outbox_seq');
CREATE INDEX outbox_by_arrival ON outbox (seq); -- without `large`, or the planner could take it for the primary key

-- What an operator has set for an author, each until its own time. It succeeds tier_overrides and
-- rate_overrides, as store_posts does publish; only the previous release uses those.
CREATE TABLE overrides (
    author     bigint PRIMARY KEY,
    pulled     boolean,
    tier_until timestamptz,
    rate       bigint, -- deliveries a second; 0 is unlimited
    rate_until timestamptz
);
INSERT INTO overrides SELECT author, pulled, t.until, rate, r.until FROM tier_overrides t FULL JOIN rate_overrides r USING (author);
