package store

import (
	"strconv"
	"strings"

	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/redisconn"
)

// A reader has two keys, fl1:{bucket}t<number> for the log and fl1:{bucket}v<number> for the view.
// The digit in the prefix is the layout's version.
const (
	keyPrefix = "fl1:"
	leaseKey  = keyPrefix + "lease"
	// buckets spreads readers over Cluster slots while letting one script call reach many.
	buckets = redisconn.Tags
)

func bucket(reader ids.User) int64 { return int64(reader) % buckets }

func logKey(reader ids.User) string  { return key('t', reader) }
func viewKey(reader ids.User) string { return key('v', reader) }

func key(kind byte, reader ids.User) string {
	b := append(make([]byte, 0, 32), keyPrefix+"{"...)
	b = append(strconv.AppendInt(b, bucket(reader), 10), '}', kind)
	return string(strconv.AppendInt(b, int64(reader), 10))
}

// readerOf returns whose key it is, or nobody.
func readerOf(key string) ids.User {
	number, _ := strconv.ParseInt(key[strings.LastIndexAny(key, "tv")+1:], 10, 64)
	return ids.User(number)
}
