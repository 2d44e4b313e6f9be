package fanout_test

import (
	"testing"
	"time"

	"github.com/hibiken/asynq"

	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestALostJobIsRedrivenWhateverElseIsWrong(t *testing.T) {
	t.Parallel()
	const name = queue.Small
	// strand leaves a task in the queue's lists, with nothing stored under its id.
	strand := func(m manual, archive bool) {
		task, err := asynq.NewClientFromRedisClient(m.QueueRedis).Enqueue(asynq.NewTask("other", nil), asynq.Queue(string(name)))
		rig.Must(m.t, err)
		if archive {
			rig.Must(m.t, asynq.NewInspectorFromRedisClient(m.QueueRedis).ArchiveTask(task.Queue, task.ID))
		}
		m.expect("tasks evicted", int(m.QueueRedis.Del(m.t.Context(), "asynq:{"+task.Queue+"}:t:"+task.ID).Val()), 1)
	}
	for _, c := range []struct {
		name    string
		stamped time.Duration // the chunk's time, from now
		spoil   func(manual)
	}{
		{"MEMORY USAGE is barred", -time.Hour, func(m manual) {
			_, err := asynq.NewClientFromRedisClient(m.QueueRedis).Enqueue(asynq.NewTask("other", nil), asynq.Queue(string(name)), asynq.ProcessIn(time.Hour))
			rig.Must(m.t, err)
			rig.Must(m.t, m.QueueRedis.Do(m.t.Context(), "ACL", "SETUSER", "default", "-memory").Err())
		}},
		{"an archived task was evicted", -time.Hour, func(m manual) { strand(m, true) }},
		{"a waiting task was evicted", -time.Hour, func(m manual) { strand(m, false) }},
		{"Postgres's clock was fast", time.Hour, func(manual) {}},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newManual(t, func(*config.Config) {})
			m.audience("ana", 1)
			m.post("ana", 1)
			m.dispatch(name)
			m.expect("jobs lost", len(m.take(name)), 1)
			c.spoil(m)
			_, err := m.DB.Exec(t.Context(), "UPDATE chunks SET queued_at = now() + $1::interval", c.stamped)
			rig.Must(t, err)

			waiting := func() int { return int(m.QueueRedis.LLen(t.Context(), "asynq:{"+string(name)+"}:pending").Val()) }
			before := waiting()
			rig.Must(t, m.Fanout.Dispatcher(name).Redrive(t.Context(), time.Minute))
			m.expect("jobs queued again", waiting()-before, 1)
		})
	}
}
