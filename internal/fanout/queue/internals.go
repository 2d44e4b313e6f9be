package queue

// This file is all that Fanline assumes of asynq's insides. Beside the keys and the script below:
//
//   - A server asks for its next task as soon as it has a free slot, and keeps asking after an empty
//     answer or an error. So the client must do the waiting, and it learns of a stop by being asked.
//   - When a script is answered with NOSCRIPT, asynq sends its source through Eval.
//   - asynq needs only commands, plain pipelines and Subscribe of a client, and closes none that it is lent.
//     It panics if the client is closed while a server runs.
//   - A task's id is taken until the task succeeds or is deleted. One that fails stays, archived.
//   - A server writes a heartbeat with its host and pid when it starts, and removes it when it stops.

const (
	// allQueuesKey is the set of queue names that asynq's Inspector lists.
	allQueuesKey = "asynq:queues"
	// pendingSinceField, in a task's hash, is when it was queued, in Unix nanoseconds.
	pendingSinceField = "pending_since"

	// Fanline's own keys share asynq's prefix, so that one ACL pattern covers both.
	deliveriesKey = "asynq:fanline:deliveries"
	leaseKey      = "asynq:fanline:lease"
)

// key names one of a queue's keys. They share a hash tag, and so a Cluster slot.
func (n Name) key(name string) string { return "asynq:{" + string(n) + "}:" + name }

// pendingKey is a list of the waiting tasks' ids, with the oldest at its right end.
func (n Name) pendingKey() string { return n.key("pending") }

// pausedKey exists while the queue is paused.
func (n Name) pausedKey() string { return n.key("paused") }

// taskKey is a task's hash.
func (n Name) taskKey(id string) string { return n.key("t:" + id) }

// isDequeue recognises the script by which a server takes a task. asynq runs it through EvalSha, from
// one goroutine, and no other script takes the pending list as the first of four keys. Each run moves
// the oldest task to the active list and returns it, or returns nil if there is none or the queue is
// paused. Its arguments name no task, so one call can be repeated to take several.
func (n Name) isDequeue(keys []string) bool { return len(keys) == 4 && keys[0] == n.pendingKey() }
