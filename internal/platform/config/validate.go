package config

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Validate reports every setting that is missing, out of range or at odds with another.
func (c Config) Validate() error {
	problems := []error{
		within("timeline-cap", c.TimelineCap, 1, 100_000),
		within("author-recent-cap", c.AuthorRecentCap, 1, 100_000),
		within("cache-mb", c.CacheMB, 1, 1<<20),
		within("postgres-reads", c.PostgresReads, 1, 10_000),
		within("max-following", c.MaxFollowing, 1, 10_000_000),
		within("max-streams", c.MaxStreams, 0, 10_000_000),
		within("max-user-streams", c.MaxUserStreams, 1, 10_000_000),
		within("chunk-size", c.ChunkSize, 1, 100_000),
		within("large-above", c.LargeAbove, 0, 1<<62),
		within("author-rate", c.AuthorRate, 0, 1<<40),
		within("queue-depth", c.QueueDepth, 1, 100_000),
		within("worker-concurrency", c.WorkerConcurrency, 1, 10_000),
		within("pull-above", c.PullAbove, 0, 1<<62),
		within("push-below", c.PushBelow, 0, 1<<62),
		within("tier-dwell", c.TierDwell, 0, century),
		within("inactive-after", c.InactiveAfter, time.Millisecond, century),
		within("scheduler-interval", c.SchedulerInterval, time.Millisecond, century),
	}
	if c.PostgresURL == "" {
		problems = append(problems, errors.New("FANLINE_POSTGRES_URL is required, such as postgres://user:password@host:5432/database"))
	}
	for _, text := range c.CORSOrigins { // a browser's Origin header must match one exactly
		if u, err := url.Parse(text); text != "*" && (err != nil || u.Host == "" || strings.Contains(text, "*") || text != strings.ToLower(u.Scheme+"://"+u.Host)) {
			problems = append(problems, fmt.Errorf("FANLINE_CORS_ORIGINS has %q; write each as https://app.example.org, in lower case with no path, or as * alone", text))
		}
	}
	if c.PushBelow > c.PullAbove {
		problems = append(problems, fmt.Errorf(
			"FANLINE_PUSH_BELOW (%d) is above FANLINE_PULL_ABOVE (%d), so authors between them would flap; set it to about %d",
			c.PushBelow, c.PullAbove, c.PullAbove/5*4))
	}
	return errors.Join(problems...)
}

// ValidateSecrets checks the settings that guard the API.
func (c Config) ValidateSecrets() error {
	if len(c.APIKeys) == 0 {
		return errors.New("FANLINE_API_KEYS is required; make a key with `openssl rand -hex 32`")
	}
	return errors.Join(strong("api-keys", c.APIKeys, 16), strong("token-secrets", c.TokenSecrets, 32))
}

const century = 100 * 365 * 24 * time.Hour

func within[T int | time.Duration](flag string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("%s is %v; it must be from %v to %v", EnvName(flag), value, least, most)
	}
	return nil
}

func strong(flag string, secrets []string, length int) error {
	for i, secret := range secrets {
		distinct := slices.Compact(slices.Sorted(slices.Values([]byte(secret))))
		if len(secret) < length || len(distinct) < 5 {
			return fmt.Errorf("%s: entry %d is weak; use %d or more random characters, as from `openssl rand -hex 32`",
				EnvName(flag), i+1, length)
		}
	}
	return nil
}
