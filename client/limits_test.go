package client_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/fanline/fanline/client"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestAStreamRefusedWith429OpensOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	p := rig.New(t, func(c *config.Config) { c.MaxUserStreams = 1 }).Start(rig.API)
	p.Follow("bo", "ana")
	since := p.Page("/v1/users/bo/home").Sync
	p.Post("ana", "hello")

	// The first stream takes the user's only place, and leaves it once the second has been refused.
	first, closeFirst := context.WithCancel(t.Context())
	defer closeFirst()
	second := client.New(p.URL, rig.Key)
	network := second.HTTP.Transport
	second.HTTP.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		resp, err := network.RoundTrip(r)
		if err == nil && resp.StatusCode == http.StatusTooManyRequests {
			closeFirst()
		}
		return resp, err
	})
	for _, err := range client.New(p.URL, rig.Key).Stream(first, "bo", since) {
		check(err)
		for event, err := range second.Stream(t.Context(), "bo", since) {
			rig.Expect(t, must(event, err).Post.Body, "hello")
			break
		}
		break
	}
	rig.Expect(t, errors.Is(first.Err(), context.Canceled), true)
}

func TestPostForObeysTheViewersBlocks(t *testing.T) {
	t.Parallel()
	c, ctx := client.New(rig.New(t).Start(rig.API).URL, rig.Key), t.Context()
	post := must(c.Publish(ctx, client.Draft{Author: "ana", Body: "x"}))
	check(c.Add(ctx, "ana", client.Blocks, "bo"))
	rig.Expect(t, must(c.PostFor(ctx, "cy", post.ID)), post)
	_, err := c.PostFor(ctx, "bo", post.ID)
	rig.Expect(t, errors.Is(err, client.ErrNotFound), true)
}
