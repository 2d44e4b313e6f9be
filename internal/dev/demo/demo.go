// Package demo fills an empty Fanline with generated users and shows it at work, through the
// same imports and API calls that an app would use.
package demo

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/client"
	"github.com/fanline/fanline/internal/dev/synth"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/transfer"
)

const (
	users   = 5000
	follows = 20 // by each user, on average
	history = 10_000
	readers = 1000 // the first so many users are active

	star, fan = "user0", "ana" // the most followed user, and the reader whose feed is shown
)

var network = synth.Graph{Users: users, Follows: follows, Seed: 1}

// Demo drives one running system.
type Demo struct {
	url string
	api *client.Client
	out io.Writer
	rng *rand.Rand
}

// New returns a Demo of the API at url, which tells its story to out.
func New(url, key string, out io.Writer) *Demo {
	return &Demo{url: url, api: client.New(url, key), out: out, rng: rand.New(rand.NewPCG(1, 0))}
}

// Run loads the data, times one post's delivery and shows it in a feed.
func (d *Demo) Run(ctx context.Context, im *transfer.Importer) error {
	if err := d.load(ctx, im); err != nil {
		return err
	}
	active, err := d.warm(ctx)
	if err != nil {
		return err
	}
	start := time.Now()
	if _, err := d.api.Publish(ctx, client.Draft{Author: star, Body: "Hello to all my followers!"}); err != nil {
		return err
	}
	accepted := time.Since(start)
	for pending := true; pending; time.Sleep(time.Millisecond) {
		status, err := d.api.Status(ctx)
		if err != nil {
			return err
		}
		pending = status.PendingPosts > 0
	}
	d.say("%s, whom %d of them follow, posted: accepted in %s, delivered in %s.", star, active, accepted.Round(10*time.Microsecond),
		time.Since(start).Round(10*time.Microsecond))

	page, err := d.home(ctx, fan)
	if err != nil {
		return err
	}
	d.say("\nThe top of %s's feed:", fan)
	for _, post := range page.Items {
		d.say("  %s  %-9s %s", post.CreatedAt.Local().Format(time.TimeOnly), post.Author, post.Body)
	}
	return nil
}

func (d *Demo) load(ctx context.Context, im *transfer.Importer) error {
	start := time.Now()
	file := bytes.NewBufferString("follower,author\n")
	for follower, author := range network.Edges() {
		fmt.Fprintf(file, "%s,%s\n", name(follower), name(author))
	}
	for author := 0; author < users; author += users / follows {
		fmt.Fprintf(file, "%s,%s\n", fan, name(author))
	}
	edges, err := im.Edges(ctx, graph.Follows, file, transfer.EdgeOptions{})
	if err != nil {
		return err
	}
	file = bytes.NewBufferString("author,created_at,body\n")
	for age := range history {
		fmt.Fprintf(file, "%s,%d,%s\n", name(d.rng.IntN(users)), start.Add(-time.Duration(age+1)*time.Second).Unix(), d.remark())
	}
	posts, err := im.Posts(ctx, file, transfer.PostOptions{})
	if err != nil {
		return err
	}
	d.say("Imported %d follows among %d users, and %d posts, in %.1fs.", edges.Added, users, posts.Added, time.Since(start).Seconds())
	return nil
}

// warm has the readers open their feeds, and returns how many of them follow the star.
func (d *Demo) warm(ctx context.Context) (following int, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2)
	read := func(reader string) {
		group.Go(func() error {
			_, err := d.home(ctx, reader)
			return err
		})
	}
	for reader := range readers - 1 {
		read(name(reader))
	}
	read(fan)
	if err := group.Wait(); err != nil {
		return 0, err
	}
	d.say("%d readers opened their feeds.", readers)
	following = 1 // the fan
	for follower, author := range network.Edges() {
		if follower < readers-1 && name(author) == star {
			following++
		}
	}
	return following, nil
}

// Suggest prints requests to try. key is a shell word.
func (d *Demo) Suggest(key string) {
	d.say(`
Try:
  curl -H "Authorization: Bearer %[1]s" '%[2]s/v1/users/%[3]s/home?limit=3'
  curl -H "Authorization: Bearer %[1]s" %[2]s/v1/posts -H 'Content-Type: application/json' -d '{"author":"%[4]s","body":"Hello from curl"}'
  curl -H "Authorization: Bearer %[1]s" -N %[2]s/v1/users/%[3]s/home/stream`, key, d.url, fan, star)
}

// Trickle posts and reads a little until ctx ends, so that the console has something to show.
func (d *Demo) Trickle(ctx context.Context, log *zap.Logger) {
	const readsPerPost = 8
	tick := time.Tick(500 * time.Millisecond)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		_, err := d.api.Publish(ctx, client.Draft{Author: name(synth.Zipf(d.rng, users)), Body: d.remark()})
		for i := 0; i < readsPerPost && err == nil; i++ {
			_, err = d.home(ctx, name(synth.Zipf(d.rng, readers)))
		}
		if err != nil && ctx.Err() == nil {
			log.Warn("a demo request failed", zap.Error(err))
		}
	}
}

func (d *Demo) home(ctx context.Context, reader string) (client.Page[client.Post], error) {
	return d.api.HomePage(ctx, reader, client.HomeQuery{Limit: 5})
}

func (d *Demo) remark() string {
	deeds := []string{"Just fixed", "Thinking about", "Finally finished", "Took a photo of", "Gave up on", "Wrote a song about"}
	things := []string{"the garden", "my bicycle", "a loaf of bread", "the night train", "an old radio", "the roof"}
	return deeds[d.rng.IntN(len(deeds))] + " " + things[d.rng.IntN(len(things))] + "."
}

func (d *Demo) say(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }

func name(user int) string { return "user" + strconv.Itoa(user) }
