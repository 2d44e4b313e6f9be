package cli_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fanline/fanline/internal/cli"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/ops"
	"github.com/fanline/fanline/internal/platform/auth"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store/timeline"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// operator runs fanline's commands against a rig.
type operator struct {
	*rig.Process
	rig *rig.Rig
	t   *testing.T
}

func operate(t *testing.T, roles rig.Role, tune ...func(*config.Config)) operator {
	t.Parallel()
	r := rig.New(t, append(tune, func(c *config.Config) { c.Adaptive, c.ChunkSize = false, 5 })...)
	return operator{r.Start(roles), r, t}
}

func execute(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	cmd := cli.Fanline()
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	err := cmd.ExecuteContext(ctx)
	return out.String(), err
}

func (o operator) try(args ...string) (string, error) {
	return execute(o.t.Context(), append(args, "--postgres-url", o.Config.PostgresURL, "--redis-url", o.Config.RedisURL)...)
}

// says runs a command that must succeed and print each of the phrases.
func (o operator) says(line string, phrases ...string) {
	o.t.Helper()
	out, err := o.try(strings.Fields(line)...)
	rig.Must(o.t, err)
	for _, phrase := range phrases {
		if !strings.Contains(out, phrase) {
			o.t.Errorf("fanline %s does not say %q:\n%s", line, phrase, out)
		}
	}
}

func (o operator) refuses(line, cause string) {
	o.t.Helper()
	if _, err := o.try(strings.Fields(line)...); err == nil || !strings.Contains(err.Error(), cause) {
		o.t.Errorf("fanline %s: got %v, want an error with %q", line, err, cause)
	}
}

func answer[T any](o operator, args ...string) (result T) {
	o.t.Helper()
	out, err := o.try(append(args, "--json")...)
	rig.Must(o.t, err)
	rig.Must(o.t, json.Unmarshal([]byte(out), &result))
	return result
}

// audience gives an author n active followers, r0 and up.
func (o operator) audience(author string, n int) {
	for i := range n {
		o.Follow(fmt.Sprint("r", i), author)
		o.Home(fmt.Sprint("r", i))
	}
}

func TestStatusShowsBacklogWorkersAndAuthors(t *testing.T) {
	testenv.Slow(t)
	o := operate(t, rig.API)
	const reversing = "star\u202eevil"
	o.audience("ana", 20)
	o.Follow("r0", reversing)
	o.says("tier "+reversing+" pull", `"star\u202eevil" is in the pull tier until`)
	o.says("throttle ana 1 --for 5m", "1/s until")
	o.Post("ana", "slow")
	testenv.Eventually(t, "a chunk is open", func() bool { return o.Status().Queues[0].OpenChunks > 0 })

	o.says("status", "NONE, so deliveries wait", `"star\u202eevil"`, "pull until", "1 (throttled)")
	status := answer[ops.Overview](o, "status")
	rig.Expect(t, status.PendingPosts, 1)
	rig.Expect(t, status.RedisUp && status.QueueRedisUp && status.RedisUsedBytes > 0, true)

	o.rig.Start(rig.Worker)
	o.says("throttle ana unlimited", "unlimited until")
	testenv.Eventually(t, "one worker reports every delivery", func() bool {
		status, err := o.Ops.Overview(t.Context())
		return err == nil && len(status.Workers) == 1 && status.Deliveries["fanout-small"] == 20
	})
	o.says("throttle ana default", "FANLINE_AUTHOR_RATE")
	for _, author := range answer[ops.Overview](o, "status").Authors {
		rig.Expect(t, author.Rate == int64(o.Config.AuthorRate) && author.RateUntil == nil && !author.Throttled, true)
	}
}

func TestStatusChecksEachStandby(t *testing.T) {
	testenv.Slow(t)
	primary := testenv.Primary(t)
	standby := testenv.Standby(t, primary)
	o := operate(t, rig.API, func(c *config.Config) { c.PostgresURL = primary.URL() })
	status := []string{"status", "--postgres-replica-urls", standby.URL() + "," + primary.URL()}
	testenv.Eventually(t, "the standby is in use", func() bool {
		out, err := o.try(status...)
		return err == nil && strings.Contains(out, standby.Addr()+" is in use")
	})
	rig.Must(t, standby.PauseReplay(t.Context()))
	o.Post("ana", "not replayed")
	o.says(strings.Join(status, " "),
		standby.Addr()+" is PASSED OVER: it is behind the primary (", "of log to replay)", primary.Addr()+" is PASSED OVER: it is a primary")
	o.refuses("status --postgres-replica-urls standby:5432", "FANLINE_POSTGRES_REPLICA_URLS")
}

func TestStatusNamesWhyTheQueuesRedisRefusesWrites(t *testing.T) {
	o := operate(t, rig.API)
	rig.Must(t, o.QueueRedis.ConfigSet(t.Context(), "maxmemory", "1").Err())
	o.says("status", "FULL, so deliveries wait", "unknown")
	rig.Must(t, o.QueueRedis.ConfigSet(t.Context(), "maxmemory", "0").Err())
	o.says("status", "NONE, so deliveries wait")
	rig.Expect(t, o.QueueRedis.Keys(t.Context(), "*probe").Val(), []string{})
	rig.Must(t, o.QueueRedis.ConfigSet(t.Context(), "min-replicas-to-write", "1").Err())
	o.says("status", "NOREPLICAS", "unknown")
}

func TestCommandsWithRedisDown(t *testing.T) {
	o := operate(t, rig.API)
	o.audience("ana", 1)
	o.rig.Redis.Kill()
	post := o.Post("ana", "waits")
	o.says("status", "DOWN, so reads use Postgres", "unknown", "fanout-small   1")
	o.says("explain r0 "+post, "is in the feed", "Postgres alone")
	o.says("tier ana pull")
	o.refuses("verify --all", "Redis")
	o.refuses("rebuild r0", "Redis")
	o.refuses("trim", "Redis")
}

func TestVerifyFindsAndRepairsDamage(t *testing.T) {
	o := operate(t, rig.All)
	o.audience("ana", 4)
	o.Follow("away", "ana")
	post := o.Post("ana", "one")
	o.Drain()
	o.Manual().Corrupt("r0", func(t *timeline.Timeline) { t.Entries.Packed = nil })
	o.Manual().Corrupt("r1", func(t *timeline.Timeline) { t.Sources = nil })
	rig.Must(t, o.Timelines.Drop(t.Context(), graph.HomeOf(o.Manual().Number("r2"))))

	out, err := o.try("verify", "--all")
	for _, phrase := range []string{`"r0": posts missing: 1, the newest being ` + post, `"r1": cached follows`, "4 (1 right, 1 not cached, 2 wrong, 0 repaired)"} {
		if err == nil || !strings.Contains(out, phrase) {
			t.Errorf("want %q and a failure, got %v after\n%s", phrase, err, out)
		}
	}
	o.says("explain r0 "+post, "is not in the feed", "timeline lacks it")
	o.says("verify away r3", "2 (1 right, 1 not cached")
	o.says("verify away r2", "No timeline was compared")
	o.says("verify --repair", "2 wrong, 2 repaired")
	o.says("verify --sample 3", "checked: 3 ", "0 wrong")
	rig.Expect(t, o.Manual().Timeline("r2"), nil)
	rig.Expect(t, strings.Contains(o.Do(http.MethodGet, rig.User("away"), ""), `"active":false`), true)
	rig.Expect(t, o.Home("r0"), []string{"one"})
}

func TestExplainAnswersInJSON(t *testing.T) {
	o := operate(t, rig.API)
	o.Follow("me", "ana")
	rig.Expect(t, answer[ops.Explanation](o, "explain", "me", o.Post("ana", "hello")),
		ops.Explanation{InFeed: true, Reason: "followed", Route: "reader_inactive", Author: "ana"})
}

func TestRebuildWarmsOnlyThoseAskedFor(t *testing.T) {
	o := operate(t, rig.All)
	o.audience("ana", 3)
	o.Follow("away", "ana")
	o.Post("ana", "one")
	o.Drain()
	o.Manual().Corrupt("r0", func(t *timeline.Timeline) { t.Entries.Packed = nil })

	o.says("rebuild r0 away", "rebuilt: 1,", "passed over: 1")
	rig.Expect(t, len(o.Manual().Timeline("r0").Entries.IDs()), 1)
	rig.Expect(t, o.Manual().Timeline("away"), nil)
	o.says("rebuild --all --rate 0", "rebuilt: 3,")

	paced := answer[struct {
		Rebuilt   int     `json:"rebuilt"`
		Activated int     `json:"activated"`
		Seconds   float64 `json:"seconds"`
	}](o, "rebuild", "--all", "--activate", "--rate", "10")
	if paced.Rebuilt != 4 || paced.Activated != 1 || paced.Seconds < 0.3 {
		t.Errorf("four readers at ten a second: %+v", paced)
	}
	o.Post("ana", "two")
	o.Drain()
	rig.Expect(t, len(o.Manual().Timeline("away").Entries.IDs()), 2)
}

func TestTrimDropsTheIdlestAndChangesNoFeed(t *testing.T) {
	o := operate(t, rig.All)
	o.audience("ana", 3)
	o.Post("ana", "one")
	o.Manual().Exec("UPDATE users SET last_active = now() - interval '3 days' WHERE name = 'r1'")
	cached := func() []bool {
		return []bool{o.Manual().Timeline("r0") != nil, o.Manual().Timeline("r1") != nil, o.Manual().Timeline("r2") != nil}
	}

	o.says("trim --to 1GiB", "now uses")
	rig.Expect(t, cached(), []bool{true, true, true})
	o.says("trim --idle 48h")
	rig.Expect(t, cached(), []bool{true, false, true})
	o.says("trim --all", "Every timeline")
	rig.Expect(t, cached(), []bool{false, false, false})
	rig.Expect(t, o.Home("r1"), []string{"one"})
}

func TestTrimStopsAtAQuarterByDefault(t *testing.T) {
	o := operate(t, rig.API)
	o.Manual().Exec(`INSERT INTO users (name, active, last_active)
		SELECT 'u' || n, true, now() - n * interval '1 minute' FROM generate_series(1, 1000) n`)
	for reader := range ids.Feed(1000) {
		token, err := o.Timelines.Begin(t.Context(), reader+1)
		rig.Must(t, err)
		rig.Must(t, o.Timelines.Fill(t.Context(), reader+1, token, timeline.Timeline{Entries: timeline.Entries{Packed: make([]byte, 8*800)}}))
	}
	o.says("trim")
	rig.Expect(t, []bool{o.Manual().Timeline("u1") != nil, o.Manual().Timeline("u400") != nil, o.Manual().Timeline("u750") != nil}, []bool{true, true, false})
}

func TestTierOverrideHoldsAgainstTheScheduler(t *testing.T) {
	o := operate(t, rig.API)
	o.Follow("me", "ana")
	moves := func() bool {
		o.Manual().Exec("UPDATE tiers SET changed_at = '2000-01-01'")
		moved, err := o.Policy.Retier(t.Context())
		rig.Must(t, err)
		return moved
	}
	o.says("tier ana pull --for 2h")
	rig.Expect(t, moves(), false)
	o.says("tier ana auto", "pull tier.", "The scheduler decides")
	rig.Expect(t, moves(), true)
}

func TestMistakesNameTheirCause(t *testing.T) {
	o := operate(t, rig.API)
	o.Follow("me", "ana")
	for line, cause := range map[string]string{
		"tier ana":                "usage: fanline tier AUTHOR",
		"tier ana sideways":       "push, pull or auto",
		"tier nobody pull":        `"nobody" is unknown`,
		"tier ana pull --for 0s":  "--for",
		"throttle ana 0":          "unlimited",
		"throttle ana 1e99":       "whole number",
		"explain me latest":       "post id",
		"explain nobody 1":        "unknown",
		"verify me --all":         "only one",
		"verify --sample 0":       "1 or more",
		"verify me nobody":        "unknown",
		"rebuild":                 "either users or --all",
		"rebuild --all --rate -1": "--rate",
		"trim --to 500":           "such as 500MB",
		"trim --idle 0s":          "--idle",
		"trim --all --idle 1h":    "none of the others",
		"token me":                "FANLINE_TOKEN_SECRETS",
	} {
		o.refuses(line, cause)
	}
}

func TestTokenNeedsOnlyItsSecret(t *testing.T) {
	const secret = "0123456789abcdef0123456789abcdef"
	out, err := execute(t.Context(), "token", "zoë/1", "--ttl", "48h", "--token-secrets", secret+",older")
	rig.Must(t, err)
	token, err := auth.ParseToken(strings.TrimSpace(out), []string{secret})
	rig.Must(t, err)
	rig.Expect(t, token.User, "zoë/1")
	rig.Expect(t, time.Until(token.Expires).Round(time.Hour), 48*time.Hour)
}
