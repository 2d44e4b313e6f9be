package main

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/bench/internal/must"
	"github.com/fanline/fanline/bench/internal/proc"
	"github.com/fanline/fanline/bench/internal/site"
)

// trial is one abuse on an installation of its own: an API, a worker and a scheduler.
type trial struct {
	*site.Site
	ctx    context.Context
	db     *pgx.Conn      // the operator's, opened while there are connections to be had
	abuser *client        // counts the answers that the abuse gets
	extras []site.Service // further APIs, which the bystander does not use
}

func runTrial(ctx context.Context, s *site.Site, a abuse, alone, beside time.Duration) result {
	ctx, end := context.WithCancel(ctx)
	defer end()
	t := &trial{Site: s, ctx: ctx, db: must.Get(pgx.Connect(ctx, s.Postgres.URL()))}
	defer t.db.Close(ctx)
	loadBystander(t)
	if a.load != nil {
		a.load(t)
	}
	t.sql("SET search_path = fanline, public", "VACUUM ANALYZE", "CHECKPOINT")
	for _, name := range []string{"worker", "scheduler", "api"} {
		t.Start(name)
	}
	t.abuser = newClient(t.API)
	b := newBystander(t)

	r := result{abuse: a.name, alone: t.measure(b, alone)}
	if a.prepare != nil {
		a.prepare(t)
	}
	abusing, stop := context.WithCancel(ctx)
	var abuser sync.WaitGroup
	if a.run != nil {
		abuser.Go(func() { a.run(abusing, t) })
	}
	// Ending the abuse on time lets the bystander's last requests finish.
	time.AfterFunc(beside, stop)
	r.beside = t.measure(b, beside)
	must.Do(t.db.QueryRow(ctx, "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'").Scan(&r.connections))
	abuser.Wait()
	r.peakMemory, r.abuserGot = must.Get(proc.PeakMemory(t.API.PID)), t.abuser.answers.String()
	return r
}

func (t *trial) measure(b *bystander, length time.Duration) sample {
	postgresCPU := func() time.Duration {
		return must.Get(proc.CPU(map[int]string{t.Postgres.PID(): "Postgres"}))["Postgres"]
	}
	start, before := time.Now(), postgresCPU()
	s := b.run(t.ctx, length)
	must.Do(t.ctx.Err())
	s.postgresCores = float64(postgresCPU()-before) / float64(time.Since(start))
	return s
}

func (t *trial) sql(statements ...string) {
	for _, statement := range statements {
		must.Get(t.db.Exec(t.ctx, statement))
	}
}

// token signs a user's token, as their app would.
func (t *trial) token(user string) string {
	claims := jwt.RegisteredClaims{Subject: user, IssuedAt: jwt.NewNumericDate(time.Now()), ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour))}
	return must.Get(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(t.TokenSecret)))
}

func (t *trial) importFollows(count int, follow func(i int) (follower, author string)) {
	file := bytes.NewBufferString("follower,author\n")
	for i := range count {
		follower, author := follow(i)
		fmt.Fprintf(file, "%s,%s\n", follower, author)
	}
	t.Fanline(file, "import", "follows", "-")
}

// importPosts dates the posts a second apart, and long ago.
func (t *trial) importPosts(count int, post func(i int) (author, body string)) {
	var file bytes.Buffer
	for i := range count {
		author, body := post(i)
		fmt.Fprintf(&file, `{"author":%q,"body":%q,"created_at":%d}`+"\n", author, body, 1_700_000_000+i)
	}
	t.Fanline(&file, "import", "posts", "-")
}
