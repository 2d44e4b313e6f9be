package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/ops"
	"github.com/fanline/fanline/internal/platform/ids"
)

func (a *program) explain() *cobra.Command {
	return &cobra.Command{
		Use: "explain USER POST", Short: "Say why a post is or is not in a user's feed", Args: takes(2),
		RunE: a.withSystem(func(cmd *cobra.Command, sys *app.System, args []string) error {
			post, err := ids.ParsePost("POST", args[1])
			if err != nil {
				return err
			}
			e, err := sys.Ops.Explain(cmd.Context(), args[0], post)
			if err != nil {
				return err
			}
			return present(cmd, explanation{args[0], post, e, sys.Timelines.Identity() != 0})
		}),
	}
}

type explanation struct {
	User string   `json:"user"`
	Post ids.Post `json:"post,string"`
	ops.Explanation
	RedisUp bool `json:"redis_up"`
}

var reasons = map[feed.Reason]string{
	feed.Followed:    "they follow its author, and no rule hides it",
	ops.NoSuchPost:   "no post has that id",
	ops.Deleted:      "it was deleted",
	ops.AuthorErased: "its author or actor was erased",
	ops.OriginalGone: "it is a repost whose original is gone",
	feed.Hidden:      "a mute or a block hides its author, its actor, or those of its original",
	feed.NotFollowed: "they do not follow its author",
	feed.StrayReply:  "it replies to someone whom they do not follow, or have muted",
	feed.Repeated:    "it is a repost of something that the feed shows earlier",
	ops.Pending:      "its delivery is still pending, so each read merges it in; `fanline status` shows what it waits on",
	ops.Lost:         "it belongs there and was delivered, but their timeline lacks it; run `fanline verify --repair` on them",
}

var routes = map[ops.Route]string{
	ops.Pushed:         "pushed; workers append the author's posts to this reader's timeline",
	ops.PullTier:       "pulled; the author is in the pull tier, so each read merges in their posts",
	ops.AdaptivePull:   "pulled; adaptive delivery has turned pushes off for this follow, so each read merges in the author's posts",
	ops.ReaderInactive: "none; the reader is inactive and gets no pushes, so their next read builds the feed from Postgres",
}

func (e explanation) describe(w io.Writer) {
	is := "is not"
	if e.InFeed {
		is = "is"
	}
	fmt.Fprintf(w, "Post %s %s in the feed of %q: %s.\n", e.Post, is, e.User, reasons[e.Reason])
	if e.Author != "" {
		fmt.Fprintf(w, "Author: %q\n", e.Author)
	}
	if e.Earlier != 0 {
		fmt.Fprintf(w, "Shown as: post %s\n", e.Earlier)
	}
	if e.Route != "" {
		fmt.Fprintf(w, "Delivery: %s.\n", routes[e.Route])
	}
	if !e.RedisUp {
		fmt.Fprintln(w, "This is from Postgres alone: Redis is out of reach, so their timeline was not looked at.")
	}
}
