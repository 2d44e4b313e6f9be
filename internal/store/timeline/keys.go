package timeline

import (
	"strconv"
	"strings"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/redisconn"
)

// A timeline has two keys: fl1:{bucket}t<feed> for its entries and fl1:{bucket}v<feed> for its view.
// The digit in the prefix is the layout's version.
const (
	keyPrefix = "fl1:"
	leaseKey  = keyPrefix + "lease"
	// buckets spreads feeds over Cluster slots while letting one script call reach many.
	buckets = redisconn.Tags
)

func bucket(feed ids.Feed) int64 { return int64(feed) % buckets }

func entriesKey(feed ids.Feed) string { return key('t', feed) }
func viewKey(feed ids.Feed) string    { return key('v', feed) }

func key(kind byte, feed ids.Feed) string {
	b := append(make([]byte, 0, 32), keyPrefix+"{"...)
	b = append(strconv.AppendInt(b, bucket(feed), 10), '}', kind)
	return string(strconv.AppendInt(b, int64(feed), 10))
}

// feedOf returns the feed that a key belongs to, or 0.
func feedOf(key string) ids.Feed {
	number, _ := strconv.ParseInt(key[strings.LastIndexAny(key, "tv")+1:], 10, 64)
	return ids.Feed(number)
}
