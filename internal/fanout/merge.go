package fanout

import (
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/store"
)

// pagedJob is a job and the followers now in its range, ascending.
type pagedJob struct {
	*Job
	audience []ids.User
}

// merge returns one push per follower, and how many deliveries they make. It walks the audiences
// side by side, a window of user numbers at a time, which unlike a map stays in the CPU's cache.
func merge(jobs []pagedJob) (pushes []store.Push, deliveries int) {
	const window = 2048
	left, low := make([][]ids.User, len(jobs)), ids.User(0)
	for i, job := range jobs {
		left[i], deliveries = job.audience, deliveries+len(job.Posts)*len(job.audience)
	}
	var gathered [window][]byte
	for space := make([]byte, 8*deliveries); len(space) > 0; {
		first, next := len(pushes), ids.MaxUser
		for i, job := range jobs {
			audience := left[i]
			for ; len(audience) > 0 && audience[0] < low+window; audience = audience[1:] {
				posts := &gathered[audience[0]-low]
				if len(*posts) == 0 {
					pushes = append(pushes, store.Push{Reader: audience[0]})
				}
				*posts = ids.Pack(*posts, job.Posts...)
			}
			if left[i] = audience; len(audience) > 0 {
				next = min(next, audience[0])
			}
		}
		for i := first; i < len(pushes); i++ {
			posts := &gathered[pushes[i].Reader-low]
			n := copy(space, *posts)
			pushes[i].Posts, space, *posts = space[:n], space[n:], (*posts)[:0]
		}
		low = next
	}
	return pushes, deliveries
}
