package timeline

import (
	"strconv"
	"strings"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/redisconn"
)

// A timeline has two keys: fl1:{bucket}t<feed> for its entries and fl1:{bucket}v<feed> for its view.
// Each bucket also has a watermark, fl1:{bucket}w.
const (
	keyPrefix = "fl1:"
	leaseKey  = keyPrefix + "lease"
	// Buckets spreads feeds over Cluster slots while letting one script call reach many.
	Buckets = redisconn.Tags
)

// Bucket returns the bucket, from 0, that holds a feed's timeline.
func Bucket(feed ids.Feed) int { return int(feed % Buckets) }

var watermarkKeys = func() (keys [Buckets]string) {
	for bucket := range keys {
		keys[bucket] = keyPrefix + "{" + strconv.Itoa(bucket) + "}w"
	}
	return keys
}()

func entriesKey(feed ids.Feed) string { return key('t', feed) }
func viewKey(feed ids.Feed) string    { return key('v', feed) }

func key(kind byte, feed ids.Feed) string {
	b := append(make([]byte, 0, 32), keyPrefix+"{"...)
	b = append(strconv.AppendInt(b, int64(Bucket(feed)), 10), '}', kind)
	return string(strconv.AppendInt(b, int64(feed), 10))
}

// feedOf returns the feed that a key belongs to, or 0.
func feedOf(key string) ids.Feed {
	number, _ := strconv.ParseInt(key[strings.LastIndexAny(key, "tv")+1:], 10, 64)
	return ids.Feed(number)
}
