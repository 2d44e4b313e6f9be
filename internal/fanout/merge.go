package fanout

import (
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store/timeline"
)

// pagedJob is a job and the feeds now in its range, ascending.
type pagedJob struct {
	*Job
	feeds []ids.Feed
}

// merge returns one push per feed, and how many deliveries they make. It walks their lists
// side by side, a window of feed numbers at a time, which unlike a map stays in the CPU's cache.
func merge(jobs []pagedJob) (pushes []timeline.Push, deliveries int) {
	const window = 2048
	left, low := make([][]ids.Feed, len(jobs)), ids.Feed(0)
	for i, job := range jobs {
		left[i], deliveries = job.feeds, deliveries+len(job.Posts)*len(job.feeds)
	}
	var gathered [window][]byte
	for space := make([]byte, 8*deliveries); len(space) > 0; {
		first, next := len(pushes), ids.MaxFeed
		for i, job := range jobs {
			feeds := left[i]
			for ; len(feeds) > 0 && feeds[0] < low+window; feeds = feeds[1:] {
				posts := &gathered[feeds[0]-low]
				if len(*posts) == 0 {
					pushes = append(pushes, timeline.Push{Feed: feeds[0]})
				}
				*posts = ids.Pack(*posts, job.Posts...)
			}
			left[i] = feeds
			if len(feeds) > 0 {
				next = min(next, feeds[0])
			}
		}
		for i := first; i < len(pushes); i++ {
			posts := &gathered[pushes[i].Feed-low]
			n := copy(space, *posts)
			pushes[i].Posts, space, *posts = space[:n], space[n:], (*posts)[:0]
		}
		low = next
	}
	return pushes, deliveries
}
