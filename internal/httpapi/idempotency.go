package httpapi

import (
	"context"
	"regexp"
	"strings"

	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
)

// quotedKey is a string of RFC 9651, which is how the IETF's draft writes an Idempotency-Key.
var (
	quotedKey  = regexp.MustCompile(`^"(?:[^"\\]|\\["\\])*"$`)
	unescapeIn = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

// applyKey makes an Idempotency-Key, quoted or bare, the post's external id.
func (s *server) applyKey(ctx context.Context, header string, post *newPost) error {
	key := header
	if quotedKey.MatchString(header) {
		key = unescapeIn.Replace(header[1 : len(header)-1])
	}
	if err := ids.CheckName(idempotencyKey, key); err != nil {
		return err
	}
	if given := post.ExternalID; given != nil {
		if *given != key && *given != header {
			return fault.New(fault.Invalid, idempotencyKey, "differs from external_id, and a post has only one; send either, or the same in both")
		}
		return nil
	}
	post.ExternalID = &key
	if key == header || ids.CheckName("author", post.Author) != nil {
		return nil
	}
	// Keys never expire, and some are stored with their quotes. A repeat must find those too.
	_, err := s.Posts.Find(ctx, post.Author, header)
	if fault.Is(err, fault.NotFound) {
		return nil
	}
	post.ExternalID = &header
	return err
}
