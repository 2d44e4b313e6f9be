package rig

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Administer runs the statements in a session of their own, outside Fanline's pools.
func Administer(t testing.TB, databaseURL string, statements ...string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), databaseURL)
	Must(t, err)
	defer conn.Close(t.Context())
	for _, sql := range statements {
		_, err := conn.Exec(t.Context(), sql)
		Must(t, err)
	}
}

// connectRedis opens the test's own connection to the Rig's Redis.
func (r *Rig) connectRedis() {
	options, err := redis.ParseURL(r.Redis.URL())
	Must(r.t, err)
	r.RedisClient = redis.NewClient(options)
	r.t.Cleanup(func() { Must(r.t, r.RedisClient.Close()) })
}

// SaveRedis writes the snapshot that RestartRedis goes back to.
func (r *Rig) SaveRedis() {
	r.t.Helper()
	Must(r.t, r.RedisClient.Save(r.t.Context()).Err())
}

// RestartRedis kills Redis and starts it again, with only what it last saved.
func (r *Rig) RestartRedis() {
	r.t.Helper()
	r.Redis.Kill()
	Must(r.t, r.Redis.Restart(r.t.Context()))
}

// TimelineKeys lists the Redis keys of all timelines. Each has two.
func (r *Rig) TimelineKeys() []string {
	r.t.Helper()
	return r.keys("fl1:{*}[tv]*")
}

// A Part is a pattern for one or both of a timeline's keys.
type Part string

// The parts of a timeline.
const (
	Entries Part = "t"
	View    Part = "v"
	Whole   Part = "[tv]"
)

// KeysOf lists the keys that Redis has for a part of a feed's timeline.
func (r *Rig) KeysOf(feed ids.Feed, part Part) []string {
	r.t.Helper()
	return r.keys(fmt.Sprintf("fl*}%s%d", part, feed))
}

func (r *Rig) keys(pattern string) []string {
	r.t.Helper()
	keys, err := r.RedisClient.Keys(r.t.Context(), pattern).Result()
	Must(r.t, err)
	return keys
}

// Tables lists the tables of Fanline's schema.
func (m Manual) Tables() []string {
	m.T.Helper()
	tables, err := pg.Column[string](m.Ctx, m.DB, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema ORDER BY 1")
	Must(m.T, err)
	return tables
}

// Dump returns the text of every table and every Redis key, by name.
func (m Manual) Dump() map[string]string {
	m.T.Helper()
	all := map[string]string{}
	for _, table := range m.Tables() {
		rows, err := pg.Column[string](m.Ctx, m.DB, "SELECT r::text FROM "+table+" r")
		Must(m.T, err)
		all[table] = strings.Join(rows, "\n")
	}
	client := m.rig.RedisClient
	Must(m.T, client.ConfigSet(m.Ctx, "rdbcompression", "no").Err()) // so that DUMP shows strings as they are
	for _, key := range m.rig.keys("*") {
		all[key] = key + client.Dump(m.Ctx, key).Val()
	}
	return all
}
