package client_test

import (
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanline/fanline/client"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestAPostWhoseAnswerIsLostIsStoredOnce(t *testing.T) {
	t.Parallel()
	c, ctx := client.New(rig.New(t).Start(rig.API).URL, rig.Key), t.Context()
	network, sent := c.HTTP.Transport, 0
	c.HTTP.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		resp, err := network.RoundTrip(r)
		if sent++; err == nil && sent%2 == 1 {
			return nil, errors.Join(io.ErrUnexpectedEOF, resp.Body.Close())
		}
		return resp, err
	})
	must(c.Publish(ctx, client.Draft{Author: "ana", Body: "a"}))
	drafts := []client.Draft{{Author: "ana", Body: "b"}, {Author: "ana", Body: "b"}}
	must(c.PublishAll(ctx, drafts))
	rig.Expect(t, sent, 4)
	rig.Expect(t, drafts[0].ExternalID, "")
	rig.Expect(t, bodies(collect(c.Posts(ctx, "ana", ""))), []string{"b", "b", "a"})
}

func TestARedirectedDeleteIsNoSuccess(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	post := p.Post("ana", "regret")
	front := httptest.NewServer(http.RedirectHandler(p.URL+"/v1/posts/"+post, http.StatusMovedPermanently))
	defer front.Close()
	err := client.New(front.URL, rig.Key).DeletePost(t.Context(), client.PostID(post))
	problem, refused := errors.AsType[*client.Problem](err)
	rig.Expect(t, refused && problem.Status == http.StatusMovedPermanently, true)
}

// refusing returns a client whose every request gets the status, and a count of those requests.
func refusing(status int, retryAfter string) (*client.Client, *int) {
	c, sent := client.New("http://fanline.test", ""), 0
	c.HTTP.Transport = roundTripper(func(*http.Request) (*http.Response, error) {
		sent++
		w := httptest.NewRecorder()
		w.Header().Set("Retry-After", retryAfter)
		http.Error(w, "<html>a proxy's page", status)
		return w.Result(), nil
	})
	return c, &sent
}

func TestRetriesAreBoundedAndWaitAsTold(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		for _, retryAfter := range []string{time.Now().Add(2 * time.Minute).UTC().Format(http.TimeFormat), "30"} {
			c, sent := refusing(http.StatusServiceUnavailable, retryAfter)
			start := time.Now()
			_, err := c.Status(t.Context())
			rig.Expect(t, errors.Is(err, client.ErrUnavailable), true)
			rig.Expect(t, *sent, 5)
			rig.Expect(t, time.Since(start).Truncate(10*time.Second), 2*time.Minute)
		}

		c, sent := refusing(http.StatusConflict, "30")
		_, err := c.Status(t.Context())
		rig.Expect(t, err.Error(), "fanline: 409 Conflict")
		rig.Expect(t, *sent, 1)

		c, sent = refusing(http.StatusTooManyRequests, "30")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = c.Status(ctx)
		rig.Expect(t, errors.Is(err, context.DeadlineExceeded) && errors.Is(err, client.ErrUnavailable), true)
		rig.Expect(t, *sent, 1)
	})
}

func TestAStreamResumesOnAnotherProcess(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	first, second := r.Start(rig.API), r.Start(rig.API)
	c, serving := client.New(first.URL, rig.Key), first
	network := c.HTTP.Transport
	c.HTTP.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		r = r.Clone(r.Context())
		r.URL.Host = strings.TrimPrefix(serving.URL, "http://")
		return network.RoundTrip(r)
	})
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	second.Follow("bo", "ana")
	next, stop := iter.Pull2(c.Stream(ctx, "bo", second.Page("/v1/users/bo/home").Sync))
	defer stop()
	receive := func() client.Event {
		event, err, _ := next()
		return must(event, err)
	}

	second.Post("ana", "before")
	rig.Expect(t, receive().Post.Body, "before")
	first.Stop()
	serving = second
	second.Post("ana", "while away")
	rig.Expect(t, receive().Post.Body, "while away")
	second.Follow("bo", "cy")
	rig.Expect(t, receive().Reset, true)
	cancel()
	_, err, _ := next()
	rig.Expect(t, errors.Is(err, context.Canceled), true)
}

func TestAStreamLeavesASilentConnectionAndEndsWhenRefused(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c, _ := refusing(http.StatusUnauthorized, "")
		refuse := c.HTTP.Transport
		var resumedFrom []string
		c.HTTP.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
			if resumedFrom = append(resumedFrom, r.Header.Get("Last-Event-ID")); len(resumedFrom) > 1 {
				return refuse.RoundTrip(r)
			}
			silence, w := io.Pipe()
			context.AfterFunc(r.Context(), func() { w.CloseWithError(r.Context().Err()) })
			sent := strings.NewReader("id: whole\n\nevent: post\nid: cut short\n")
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(io.MultiReader(sent, silence))}, nil
		})
		var errs []error
		for _, err := range c.Stream(t.Context(), "bo", "start") {
			errs = append(errs, err)
		}
		rig.Expect(t, len(errs) == 1 && errors.Is(errs[0], client.ErrUnauthorized), true)
		rig.Expect(t, resumedFrom, []string{"start", "whole"})
	})
}
