SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE FUNCTION public.create_users(names text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO users (name)
    SELECT DISTINCT n FROM unnest(names) n
    WHERE n IS NOT NULL AND NOT EXISTS (SELECT FROM users WHERE name = n COLLATE "C")
    ORDER BY n -- a fixed order keeps two creators from deadlocking
    ON CONFLICT DO NOTHING;
END $$;
CREATE FUNCTION public.free_post_id(lowest bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION public.import_posts(after bigint, through bigint, OUT added bigint, OUT overtaken boolean) RETURNS record
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION public.lock_order() RETURNS void
    LANGUAGE sql
    RETURN pg_advisory_xact_lock(hashtext('fanline'::text), 0);
CREATE FUNCTION public.log_changes(what text, subjects bigint[]) RETURNS bigint
    LANGUAGE plpgsql STRICT
    AS $$
DECLARE
    head bigint;
BEGIN
    PERFORM lock_order();
    SELECT coalesce(max(seq), 0) INTO head FROM changes;
    INSERT INTO changes (seq, kind, subject)
    SELECT head + n, what, subject FROM unnest(subjects) WITH ORDINALITY s (subject, n);
    RETURN head + cardinality(subjects);
END $$;
CREATE FUNCTION public.post_id_at(t timestamp with time zone) RETURNS bigint
    LANGUAGE sql STRICT
    RETURN (((EXTRACT(epoch FROM t) * (1000000)::numeric))::bigint << 11);
CREATE FUNCTION public.publish(authors text[], actors text[], bodies text[], datas text[], external_ids text[], digests bytea[], times timestamp with time zone[], reply_tos bigint[], repost_ofs bigint[], scores double precision[], traces text[], large_above bigint) RETURNS TABLE(post_id bigint, post_time timestamp with time zone, created boolean, poster bigint, is_large boolean)
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION public.set_tier(who bigint, pull boolean) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.blocks (
    reader bigint NOT NULL,
    other bigint NOT NULL
);
CREATE UNLOGGED TABLE public.budgets (
    author bigint NOT NULL,
    spent_until timestamp with time zone NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE public.cache_state (
    epoch bigint NOT NULL,
    redis bigint NOT NULL
);
CREATE TABLE public.changes (
    seq bigint NOT NULL,
    subject bigint NOT NULL,
    logged_at timestamp with time zone DEFAULT now() NOT NULL,
    kind text NOT NULL,
    CONSTRAINT changes_kind_check CHECK ((kind = ANY (ARRAY['post'::text, 'history'::text, 'erase'::text, 'pull'::text, 'push'::text])))
);
CREATE TABLE public.chunks (
    id bigint NOT NULL,
    author bigint NOT NULL,
    after bigint NOT NULL,
    through bigint NOT NULL,
    since bigint NOT NULL,
    deliveries bigint NOT NULL,
    queued_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    attempt integer DEFAULT 0 NOT NULL,
    large boolean NOT NULL,
    posts bigint[] NOT NULL
);
CREATE TABLE public.erasures (
    user_id bigint NOT NULL,
    name_hash bytea NOT NULL,
    requested_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.fanline_migration_lock (
    lock_id bigint NOT NULL,
    locked boolean DEFAULT false NOT NULL,
    locked_at timestamp with time zone,
    locked_by text,
    lease_expires_at timestamp with time zone,
    updated_at timestamp with time zone
);
CREATE TABLE public.fanline_schema (
    id integer NOT NULL,
    version_id bigint NOT NULL,
    is_applied boolean NOT NULL,
    tstamp timestamp without time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.fanline_schema ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.fanline_schema_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.follower_counts (
    author bigint NOT NULL,
    followers bigint NOT NULL,
    shard smallint NOT NULL,
    magnitude smallint GENERATED ALWAYS AS (floor((ln((GREATEST(followers, (1)::bigint))::double precision) / ln((2)::double precision)))) STORED NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE public.follows (
    follower bigint NOT NULL,
    author bigint NOT NULL,
    push boolean NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_insert_scale_factor='0.01');
CREATE UNLOGGED TABLE public.import_names (
    batch bigint NOT NULL,
    names text[] NOT NULL
);
CREATE UNLOGGED TABLE public.import_refusals (
    line bigint NOT NULL,
    reason text NOT NULL
);
CREATE UNLOGGED TABLE public.import_rows (
    line bigint NOT NULL,
    own_id bigint,
    ref_id bigint,
    at timestamp with time zone NOT NULL,
    edited_at timestamp with time zone,
    score double precision,
    dated boolean NOT NULL,
    repost boolean NOT NULL,
    deleted boolean NOT NULL,
    key bytea NOT NULL,
    content bytea NOT NULL,
    digest bytea,
    author text COLLATE pg_catalog."C",
    actor text COLLATE pg_catalog."C",
    label text COLLATE pg_catalog."C",
    external_id text COLLATE pg_catalog."C",
    ref text COLLATE pg_catalog."C",
    body text NOT NULL,
    data text
)
WITH (autovacuum_enabled='false');
CREATE UNLOGGED TABLE public.import_steps (
    step bigint NOT NULL,
    line bigint NOT NULL,
    id bigint NOT NULL,
    target bigint,
    target_line bigint,
    key bytea NOT NULL,
    digest bytea
)
WITH (autovacuum_enabled='false');
CREATE TABLE public.imported (
    key bytea NOT NULL,
    post bigint NOT NULL
);
CREATE TABLE public.posts (
    id bigint NOT NULL,
    author bigint NOT NULL,
    live_id bigint GENERATED ALWAYS AS (
CASE
    WHEN (NOT deleted) THEN id
    ELSE NULL::bigint
END) STORED,
    created_at timestamp with time zone NOT NULL,
    edited_at timestamp with time zone,
    actor bigint,
    reply_to bigint,
    reply_author bigint,
    repost_of bigint,
    score double precision,
    deleted boolean DEFAULT false NOT NULL,
    external_id text COLLATE pg_catalog."C",
    digest bytea,
    body text NOT NULL,
    data text
)
WITH (autovacuum_vacuum_insert_scale_factor='0.01');
CREATE TABLE public.users (
    id bigint NOT NULL,
    name text COLLATE pg_catalog."C",
    version bigint DEFAULT 0 NOT NULL,
    following integer DEFAULT 0 NOT NULL,
    hiding integer DEFAULT 0 NOT NULL,
    active boolean DEFAULT false NOT NULL,
    last_active timestamp with time zone,
    flipped_at timestamp with time zone
)
WITH (fillfactor='45');
CREATE VIEW public.named_posts AS
 SELECT p.id,
    p.author,
    p.live_id,
    p.created_at,
    p.edited_at,
    p.actor,
    p.reply_to,
    p.reply_author,
    p.repost_of,
    p.score,
    p.deleted,
    p.external_id,
    p.digest,
    p.body,
    p.data,
    a.name AS author_name,
    b.name AS actor_name,
    (p.deleted OR (a.name IS NULL) OR ((p.actor IS NOT NULL) AND (b.name IS NULL))) AS gone
   FROM ((public.posts p
     LEFT JOIN public.users a ON ((a.id = p.author)))
     LEFT JOIN public.users b ON ((b.id = p.actor)));
CREATE VIEW public.live_posts AS
 SELECT p.id,
    p.author,
    p.live_id,
    p.created_at,
    p.edited_at,
    p.actor,
    p.reply_to,
    p.reply_author,
    p.repost_of,
    p.score,
    p.deleted,
    p.external_id,
    p.digest,
    p.body,
    p.data,
    p.author_name,
    p.actor_name,
    p.gone
   FROM public.named_posts p
  WHERE ((NOT p.gone) AND ((p.repost_of IS NULL) OR ( SELECT (NOT named_posts.gone)
           FROM public.named_posts
          WHERE (named_posts.id = p.repost_of))));
CREATE TABLE public.markers (
    reader bigint NOT NULL,
    settled bigint NOT NULL,
    through bigint NOT NULL,
    cursor text NOT NULL
);
CREATE TABLE public.mutes (
    reader bigint NOT NULL,
    other bigint NOT NULL
);
CREATE TABLE public.outbox (
    author bigint NOT NULL,
    post bigint NOT NULL,
    after bigint DEFAULT 0 NOT NULL,
    since bigint NOT NULL,
    large boolean NOT NULL,
    trace text
);
CREATE TABLE public.rate_overrides (
    author bigint NOT NULL,
    rate bigint NOT NULL,
    until timestamp with time zone NOT NULL
);
CREATE TABLE public.rates (
    user_id bigint NOT NULL,
    reads double precision NOT NULL,
    posts double precision NOT NULL,
    counted_at timestamp with time zone NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE public.tier_overrides (
    author bigint NOT NULL,
    pulled boolean NOT NULL,
    until timestamp with time zone NOT NULL
);
CREATE TABLE public.tiers (
    author bigint NOT NULL,
    pulled boolean NOT NULL,
    change bigint NOT NULL,
    changed_at timestamp with time zone NOT NULL
);
ALTER TABLE public.users ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.users_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
INSERT INTO public.blocks VALUES (1, 7);
INSERT INTO public.budgets VALUES (3, '2027-01-02 09:40:21.305303+00');
INSERT INTO public.budgets VALUES (4, '2027-01-02 09:40:21.305283+00');
INSERT INTO public.budgets VALUES (5, '2027-01-02 09:40:21.329949+00');
INSERT INTO public.budgets VALUES (1, '2027-01-02 09:40:22.406813+00');
INSERT INTO public.cache_state VALUES (-7298274870805332845, 5640119058147286318);
INSERT INTO public.changes VALUES (1, 3684112018004011008, '2027-01-02 09:40:21.293156+00', 'post');
INSERT INTO public.changes VALUES (2, 3684112018010779648, '2027-01-02 09:40:21.295765+00', 'post');
INSERT INTO public.changes VALUES (3, 4, '2027-01-02 09:40:21.31277+00', 'pull');
INSERT INTO public.changes VALUES (4, 5, '2027-01-02 09:40:21.313228+00', 'history');
INSERT INTO public.changes VALUES (5, 6, '2027-01-02 09:40:21.324703+00', 'erase');
INSERT INTO public.chunks VALUES (4763713946510825963, 1, 0, 9223372036854775807, 3684112020283312127, 1, '2027-01-02 09:40:22.408941+00', 0, false, '{3684112020283312128}');
INSERT INTO public.fanline_migration_lock VALUES (4097083626, false, NULL, NULL, NULL, '2027-01-02 09:40:21.187378+00');
INSERT INTO public.fanline_schema VALUES (1, 0, true, '2027-01-02 09:40:21.130955');
INSERT INTO public.fanline_schema VALUES (2, 1, true, '2027-01-02 09:40:21.147835');
INSERT INTO public.fanline_schema VALUES (3, 2, true, '2027-01-02 09:40:21.162193');
INSERT INTO public.fanline_schema VALUES (4, 3, true, '2027-01-02 09:40:21.174352');
INSERT INTO public.fanline_schema VALUES (5, 4, true, '2027-01-02 09:40:21.17961');
INSERT INTO public.follower_counts VALUES (3, 1, 6, DEFAULT);
INSERT INTO public.follower_counts VALUES (5, 1, 6, DEFAULT);
INSERT INTO public.follower_counts VALUES (1, 2, 6, DEFAULT);
INSERT INTO public.follower_counts VALUES (2, 1, 6, DEFAULT);
INSERT INTO public.follower_counts VALUES (4, 3, 6, DEFAULT);
INSERT INTO public.follows VALUES (3, 1, false);
INSERT INTO public.follows VALUES (3, 2, false);
INSERT INTO public.follows VALUES (3, 4, false);
INSERT INTO public.follows VALUES (5, 4, false);
INSERT INTO public.follows VALUES (2, 1, true);
INSERT INTO public.follows VALUES (2, 3, true);
INSERT INTO public.follows VALUES (2, 4, true);
INSERT INTO public.follows VALUES (2, 5, true);
INSERT INTO public.markers VALUES (2, 3684112017977255935, 3684112017977255936, 'Av_PoILHi6aQM4DQoILHi6aQMwCY0dHa5PCJsFo');
INSERT INTO public.mutes VALUES (3, 4);
INSERT INTO public.posts VALUES (3684112017977255936, 1, DEFAULT, '2027-01-02 09:40:21.277957+00', NULL, NULL, NULL, NULL, NULL, 2, false, 'e1', '\x9d46bf8098da3509d701003fa1d88472', 'zoë <b>', '{"n":12345678901234567890}');
INSERT INTO public.posts VALUES (3684112018004011008, 1, DEFAULT, '2027-01-02 09:40:21.291021+00', NULL, NULL, NULL, NULL, NULL, NULL, true, 'e2', NULL, '', NULL);
INSERT INTO public.posts VALUES (3684112018010779648, 3, DEFAULT, '2027-01-02 09:40:21.294326+00', '2027-01-02 09:40:21.295765+00', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, 'edited', NULL);
INSERT INTO public.posts VALUES (3684112018023088128, 4, DEFAULT, '2027-01-02 09:40:21.300336+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, 'pulled', NULL);
INSERT INTO public.posts VALUES (3684112018025267200, 3, DEFAULT, '2027-01-02 09:40:21.3014+00', NULL, NULL, 3684112018023088128, 4, NULL, NULL, false, NULL, NULL, 'reply', NULL);
INSERT INTO public.posts VALUES (3684112018030417920, 7, DEFAULT, '2027-01-02 09:40:21.303915+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, 'reposted', NULL);
INSERT INTO public.posts VALUES (3684112018032293888, 3, DEFAULT, '2027-01-02 09:40:21.304831+00', NULL, NULL, NULL, NULL, 3684112018030417920, NULL, false, NULL, NULL, '', NULL);
INSERT INTO public.posts VALUES (3237087072256000000, 5, DEFAULT, '2020-02-02 02:02:02+00', NULL, 1, NULL, NULL, NULL, NULL, false, NULL, NULL, 'acted', NULL);
INSERT INTO public.posts VALUES (3684112018071095296, 0, DEFAULT, '2027-01-02 09:40:21.323777+00', NULL, NULL, NULL, NULL, NULL, NULL, true, NULL, NULL, '', NULL);
INSERT INTO public.posts VALUES (3684112020283312128, 1, DEFAULT, '2027-01-02 09:40:22.403961+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, 'owed', NULL);
INSERT INTO public.tiers VALUES (4, true, 3, '2027-01-02 09:40:21.31277+00');
INSERT INTO public.users OVERRIDING SYSTEM VALUE VALUES (4, 'star', 0, 0, 0, false, NULL, NULL);
INSERT INTO public.users OVERRIDING SYSTEM VALUE VALUES (5, 'team/42', 1, 1, 0, false, NULL, NULL);
INSERT INTO public.users OVERRIDING SYSTEM VALUE VALUES (2, 'bo', 7, 4, 0, true, '2027-01-02 09:40:21.271924+00', NULL);
INSERT INTO public.users OVERRIDING SYSTEM VALUE VALUES (3, 'cy', 4, 3, 1, false, NULL, NULL);
INSERT INTO public.users OVERRIDING SYSTEM VALUE VALUES (1, 'ana', 1, 0, 1, false, NULL, NULL);
INSERT INTO public.users OVERRIDING SYSTEM VALUE VALUES (7, 'stranger', 1, 0, 0, false, NULL, NULL);
SELECT pg_catalog.setval('public.fanline_schema_id_seq', 5, true);
SELECT pg_catalog.setval('public.users_id_seq', 7, true);
ALTER TABLE ONLY public.blocks
    ADD CONSTRAINT blocks_pkey PRIMARY KEY (reader, other);
ALTER TABLE ONLY public.budgets
    ADD CONSTRAINT budgets_pkey PRIMARY KEY (author);
ALTER TABLE ONLY public.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.chunks
    ADD CONSTRAINT chunks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.erasures
    ADD CONSTRAINT erasures_pkey PRIMARY KEY (user_id);
ALTER TABLE ONLY public.fanline_migration_lock
    ADD CONSTRAINT fanline_migration_lock_pkey PRIMARY KEY (lock_id);
ALTER TABLE ONLY public.fanline_schema
    ADD CONSTRAINT fanline_schema_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.follower_counts
    ADD CONSTRAINT follower_counts_pkey PRIMARY KEY (author, shard);
ALTER TABLE ONLY public.follows
    ADD CONSTRAINT follows_pkey PRIMARY KEY (follower, author);
ALTER TABLE ONLY public.import_names
    ADD CONSTRAINT import_names_pkey PRIMARY KEY (batch);
ALTER TABLE ONLY public.import_refusals
    ADD CONSTRAINT import_refusals_pkey PRIMARY KEY (line);
ALTER TABLE ONLY public.import_rows
    ADD CONSTRAINT import_rows_pkey PRIMARY KEY (line);
ALTER TABLE ONLY public.import_steps
    ADD CONSTRAINT import_steps_pkey PRIMARY KEY (step);
ALTER TABLE ONLY public.imported
    ADD CONSTRAINT imported_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.markers
    ADD CONSTRAINT markers_pkey PRIMARY KEY (reader);
ALTER TABLE ONLY public.mutes
    ADD CONSTRAINT mutes_pkey PRIMARY KEY (reader, other);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (large, author, post);
ALTER TABLE ONLY public.posts
    ADD CONSTRAINT posts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rate_overrides
    ADD CONSTRAINT rate_overrides_pkey PRIMARY KEY (author);
ALTER TABLE ONLY public.rates
    ADD CONSTRAINT rates_pkey PRIMARY KEY (user_id);
ALTER TABLE ONLY public.tier_overrides
    ADD CONSTRAINT tier_overrides_pkey PRIMARY KEY (author);
ALTER TABLE ONLY public.tiers
    ADD CONSTRAINT tiers_pkey PRIMARY KEY (author);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_name_key UNIQUE (name);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);
CREATE INDEX blocks_by_other ON public.blocks USING btree (other, reader);
CREATE UNIQUE INDEX cache_state_one_row ON public.cache_state USING btree ((true));
CREATE INDEX chunks_by_age ON public.chunks USING btree (since);
CREATE INDEX erasures_by_name ON public.erasures USING btree (name_hash);
CREATE INDEX follower_counts_by_magnitude ON public.follower_counts USING btree (magnitude);
CREATE INDEX follows_by_author ON public.follows USING btree (author, push, follower);
CREATE INDEX mutes_by_other ON public.mutes USING btree (other, reader);
CREATE INDEX outbox_by_age ON public.outbox USING btree (since);
CREATE INDEX posts_by_actor ON public.posts USING btree (actor, live_id) WHERE (actor IS NOT NULL);
CREATE INDEX posts_by_author ON public.posts USING btree (author, live_id);
CREATE UNIQUE INDEX posts_by_external_id ON public.posts USING btree (external_id, author) WHERE (external_id IS NOT NULL);
CREATE UNIQUE INDEX posts_by_original ON public.posts USING btree (repost_of, author) WHERE ((repost_of IS NOT NULL) AND (NOT deleted));
CREATE INDEX tiers_pulled ON public.tiers USING btree (author) WHERE pulled;
CREATE INDEX users_by_activity ON public.users USING btree (last_active) WHERE active;
CREATE INDEX users_flipped ON public.users USING btree (id) WHERE (flipped_at IS NOT NULL);
