package model_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/testkit/model"
)

// Each case starts with rae following ana and bo, but not cy.
func TestHome(t *testing.T) {
	type post = model.Post
	for name, c := range map[string]struct {
		posts []post // numbered from 1
		then  func(*model.World)
		want  []int64
	}{
		"followed authors, newest first": {
			posts: []post{{Author: "ana"}, {Author: "cy"}, {Author: "bo"}},
			want:  []int64{3, 1},
		},
		"a backdated post takes its place": {
			posts: []post{{Author: "ana", CreatedAt: time.Unix(9, 0)}, {Author: "bo", CreatedAt: time.Unix(1, 0)}},
			want:  []int64{1, 2},
		},
		"a reply shows when it answers its author, the reader or a followee": {
			posts: []post{
				{Author: "cy"},
				{Author: "rae"},
				{Author: "ana", ReplyTo: 1},
				{Author: "ana", ReplyTo: 2},
				{Author: "bo", ReplyTo: 3},
				{Author: "bo"},
				{Author: "bo", ReplyTo: 6},
			},
			want: []int64{7, 6, 5, 4},
		},
		"a chain of self-replies answers whom its first link answered": {
			posts: []post{
				{Author: "cy"},
				{Author: "ana", ReplyTo: 1},
				{Author: "ana", ReplyTo: 2},
				{Author: "ana", ReplyTo: 3},
				{Author: "bo"},
				{Author: "ana", ReplyTo: 5},
				{Author: "ana", ReplyTo: 6},
			},
			want: []int64{7, 6, 5},
		},
		"a post appears at its earliest visible appearance": {
			posts: []post{{Author: "cy"}, {Author: "ana", RepostOf: 1}, {Author: "bo", RepostOf: 2}},
			want:  []int64{2},
		},
		"a later repost takes the place of a hidden one": {
			posts: []post{{Author: "cy"}, {Author: "ana", RepostOf: 1}, {Author: "bo", RepostOf: 2}},
			then:  func(w *model.World) { w.Mute("rae", "ana") },
			want:  []int64{3},
		},
		"a block hides actors and originals from the one blocked": {
			posts: []post{{Author: "cy"}, {Author: "ana", RepostOf: 1}, {Author: "bo", Actor: "cy"}, {Author: "bo"}},
			then:  func(w *model.World) { w.Block("cy", "rae") },
			want:  []int64{4},
		},
		"an erased name comes back as a stranger": {
			posts: []post{{Author: "ana"}, {Author: "bo", ReplyTo: 1}, {Author: "bo", RepostOf: 1}, {Author: "bo", Actor: "ana"}},
			then:  func(w *model.World) { w.Erase("ana"); _ = w.Follow("rae", "ana") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := model.New()
			err := errors.Join(w.Follow("rae", "ana"), w.Follow("rae", "bo"))
			for i, p := range c.posts {
				p.ID = int64(i + 1)
				err = errors.Join(err, w.Add(p))
			}
			if err != nil {
				t.Fatal(err)
			}
			if c.then != nil {
				c.then(w)
			}
			var got []int64
			for _, p := range w.Home("rae") {
				got = append(got, p.ID)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("home = %v, want %v", got, c.want)
			}
		})
	}
}
