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
	strand := func(m rig.Manual, archive bool) {
		task, err := asynq.NewClientFromRedisClient(m.QueueRedis).Enqueue(asynq.NewTask("other", nil), asynq.Queue(string(name)))
		rig.Must(m.T, err)
		if archive {
			rig.Must(m.T, asynq.NewInspectorFromRedisClient(m.QueueRedis).ArchiveTask(task.Queue, task.ID))
		}
		rig.Equal(m.T, "tasks evicted", int(m.QueueRedis.Del(m.Ctx, "asynq:{"+task.Queue+"}:t:"+task.ID).Val()), 1)
	}
	for _, c := range []struct {
		name    string
		stamped time.Duration // the chunk's time, from now
		spoil   func(rig.Manual)
	}{
		{"MEMORY USAGE is barred", -time.Hour, func(m rig.Manual) {
			_, err := asynq.NewClientFromRedisClient(m.QueueRedis).Enqueue(asynq.NewTask("other", nil), asynq.Queue(string(name)), asynq.ProcessIn(time.Hour))
			rig.Must(m.T, err)
			rig.Must(m.T, m.QueueRedis.Do(m.Ctx, "ACL", "SETUSER", "default", "-memory").Err())
		}},
		{"an archived task was evicted", -time.Hour, func(m rig.Manual) { strand(m, true) }},
		{"a waiting task was evicted", -time.Hour, func(m rig.Manual) { strand(m, false) }},
		{"Postgres's clock was fast", time.Hour, func(rig.Manual) {}},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newManual(t, func(*config.Config) {})
			m.Crowd("ana", 1)
			m.PostBatch("ana", 1)
			m.Pass(name)
			rig.Equal(m.T, "jobs lost", len(m.Take()), 1)
			c.spoil(m)
			_, err := m.DB.Exec(t.Context(), "UPDATE chunks SET queued_at = now() + $1::interval", c.stamped)
			rig.Must(t, err)

			waiting := func() int { return int(m.QueueRedis.LLen(t.Context(), "asynq:{"+string(name)+"}:pending").Val()) }
			before := waiting()
			rig.Must(t, m.Fanout.Dispatcher(name).Redrive(t.Context(), time.Minute))
			rig.Equal(m.T, "jobs queued again", waiting()-before, 1)
		})
	}
}
