package client_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/fanline/fanline/client"
)

func Example() {
	c, stop := connect() // in an app: client.New("http://127.0.0.1:8080", apiKey)
	defer stop()
	ctx := context.Background()

	check(c.Add(ctx, "bo", client.Following, "ana"))
	for _, body := range []string{"first", "second"} {
		_, err := c.Publish(ctx, client.Draft{Author: "ana", Body: body})
		check(err)
	}
	for post, err := range c.Home(ctx, "bo", client.HomeQuery{}) {
		check(err)
		fmt.Println(post.Author, post.Body)
	}
	// Output:
	// ana second
	// ana first
}

func ExampleClient_Stream() {
	c, stop := connect()
	defer stop()
	ctx := context.Background()

	check(c.Add(ctx, "bo", client.Following, "ana"))
	page, err := c.HomePage(ctx, "bo", client.HomeQuery{})
	check(err)
	_, err = c.Publish(ctx, client.Draft{Author: "ana", Body: "made after the page was read"})
	check(err)

	for event, err := range c.Stream(ctx, "bo", page.SyncCursor) {
		check(err)
		if !event.Reset {
			fmt.Println(event.Post.Body)
			break
		}
	}
	// Output: made after the page was read
}

func ExampleProblem() {
	c, stop := connect()
	defer stop()
	ctx := context.Background()

	_, err := c.PublishAll(ctx, []client.Draft{{Author: "ana", Body: "fine"}, {Author: "ana", Body: "lost", ReplyTo: "12"}})
	fmt.Println(errors.Is(err, client.ErrInvalid))
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		fmt.Println(problem.Status, problem.Fields[0].Location)
	}
	// Output:
	// true
	// 422 posts[1].reply_to
}
