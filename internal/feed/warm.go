package feed

import (
	"context"
	"fmt"
)

// Warm builds a reader's timeline afresh, whether or not they have one. It reports false for an
// inactive reader, who may hold none.
func (s *Service) Warm(ctx context.Context, reader string) (bool, error) {
	for range 5 { // a follow or another rebuild can overtake this one
		v, err := s.mirror.Vouch(ctx, reader)
		if err != nil || !v.Reader.Active {
			return false, err
		}
		r := &reading{Service: s, Voucher: v}
		if !r.trustsRedis() {
			return false, ErrNoRedis
		}
		// Otherwise a Redis too full to write would leave the old timeline to pass for the new.
		if err := s.timelines.Drop(ctx, v.Reader.ID); err != nil {
			return false, err
		}
		if err := r.rebuild(ctx); err != nil {
			return false, err
		}
		if r.warmTimeline(ctx) != nil {
			return true, nil
		}
	}
	return false, fmt.Errorf("the timeline of %q does not stay in Redis, which may be full; see `fanline status`", reader)
}
