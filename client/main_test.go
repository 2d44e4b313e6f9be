package client_test

import (
	"context"
	"fmt"
	"iter"
	"log"
	"os"
	"slices"
	"testing"

	"github.com/fanline/fanline/client"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// connect starts a whole system for an example.
func connect() (c *client.Client, stop func()) {
	t := new(exampleT)
	return client.New(rig.New(t).Start(rig.All).URL, rig.Key), func() {
		for _, cleanup := range slices.Backward(t.cleanups) {
			cleanup()
		}
	}
}

// exampleT is as much of a test as a rig needs, since examples are given none.
type exampleT struct {
	testing.TB
	cleanups []func()
}

func (*exampleT) Helper()                           {}
func (*exampleT) Context() context.Context          { return context.Background() }
func (*exampleT) Logf(format string, args ...any)   { log.Printf(format, args...) }
func (*exampleT) Errorf(format string, args ...any) { log.Panicf(format, args...) }
func (*exampleT) Error(args ...any)                 { log.Panic(args...) }
func (*exampleT) Fatal(args ...any)                 { log.Panic(args...) }
func (t *exampleT) Cleanup(f func())                { t.cleanups = append(t.cleanups, f) }

func (t *exampleT) TempDir() string {
	dir := must(os.MkdirTemp("", "fanline-example-"))
	t.Cleanup(func() { check(os.RemoveAll(dir)) })
	return dir
}

func check(err error) {
	if err != nil {
		panic(fmt.Sprint("unexpected: ", err))
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func collect[T any](items iter.Seq2[T, error]) (all []T) {
	for item, err := range items {
		all = append(all, must(item, err))
	}
	return all
}

func bodies(posts []client.Post) (all []string) {
	for _, post := range posts {
		all = append(all, post.Body)
	}
	return all
}
