package ops

import (
	"context"
	"errors"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
)

const (
	// purgeBatch bounds the rows, and so the readers locked, in one step of a purge.
	purgeBatch = 1000
	// purgesAtOnce is how many erasures a pass of the scheduler advances.
	purgesAtOnce = 10
)

// Erase hides the user and frees their id, then takes one step of the purge. It reports whether
// nothing is left; Purge does the rest.
func (o *Ops) Erase(ctx context.Context, name string) (done bool, err error) {
	if err := o.Graph.Hide(ctx, name); err != nil {
		return false, err
	}
	users, err := o.Graph.HiddenAs(ctx, name)
	if err != nil {
		return false, err
	}
	return o.purgeEach(ctx, users)
}

// Purge takes one step of each of the oldest erasures, and reports whether there were any.
func (o *Ops) Purge(ctx context.Context) (bool, error) {
	users, err := o.Graph.LongestHidden(ctx, purgesAtOnce)
	if err == nil {
		_, err = o.purgeEach(ctx, users)
	}
	return len(users) > 0, err
}

func (o *Ops) purgeEach(ctx context.Context, users []ids.User) (allDone bool, err error) {
	allDone = true
	for _, user := range users {
		done, err := o.purge(ctx, user)
		if err != nil {
			return false, err
		}
		allDone = allDone && done
	}
	return allDone, nil
}

// purge has each package remove a batch of what it holds of a hidden user. The graph goes last, since
// its record of the erasure is what brings an interrupted purge back here.
func (o *Ops) purge(ctx context.Context, user ids.User) (done bool, err error) {
	if posts, err := o.Posts.Purge(ctx, user, purgeBatch); err != nil || posts == purgeBatch {
		return false, err
	}
	if edges, err := o.Graph.Detach(ctx, user, purgeBatch); err != nil || edges == purgeBatch {
		return false, err
	}
	if err := errors.Join(o.Live.Purge(ctx, user), o.Policy.Purge(ctx, user)); err != nil {
		return false, err
	}
	if o.Timelines.Distrust() == nil {
		_ = o.Timelines.Drop(ctx, graph.HomeOf(user)) // it holds only numbers, and expires
	}
	err = o.Graph.Forget(ctx, user)
	return err == nil, err
}
