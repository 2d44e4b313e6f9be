package feed

import (
	"context"
	"errors"

	"github.com/fanline/fanline/internal/store"
)

// Warm builds a reader's timeline afresh, whether or not they have one. It reports false for an
// inactive reader, who may hold none.
func (s *Service) Warm(ctx context.Context, reader string) (bool, error) {
	for tries := 1; ; tries++ {
		v, err := s.mirror.Vouch(ctx, reader)
		if err != nil || !v.Reader.Active {
			return false, err
		}
		r := &reading{Service: s, Voucher: v}
		if !r.trustsRedis() {
			return false, ErrNoRedis
		}
		if err = r.rebuild(ctx); !errors.Is(err, store.ErrOvertaken) || tries == 5 {
			return err == nil, err
		}
	}
}
