package httpapi

import (
	"fmt"
	"time"

	"github.com/fanline/fanline/internal/platform/share"
)

const (
	maxBodyBytes  = 1 << 20 // room for the largest post with every character escaped
	maxBatchBytes = 16 << 20
	maxBatch      = 1000

	// Bodies and answers up to these sizes draw on no pool, so no large one can hold them up.
	smallBodyBytes   = 32 << 10
	smallAnswerBytes = 256 << 10

	requestTimeout = 5 * time.Second
	batchTimeout   = 15 * time.Second
	// writeTimeout is how long a client may leave a response unread.
	writeTimeout = 10 * time.Second

	// How long a request queues before it is refused: one that a person waits for, and bulk work.
	shortWait = 2 * time.Second
	longWait  = 10 * time.Second
)

// limits is all that requests can use up in a process, apart from the feed's gate to Postgres.
// docs/api.md states each figure.
type limits struct {
	requests *share.Pool // from their body's arrival until they are answered
	streams  *share.Pool
	exports  *share.Pool // each holds a page of posts while its client reads
	posts    *share.Pool // single posts under way, by author

	// A turn lasts while a request is worked on, until its answer begins. Turns bound the CPU
	// and the Postgres connections that one holder has.
	turns        *share.Pool
	batchTurns   *share.Pool
	largeBatches *share.Pool // decoding and storing one takes a core, and several times its size in memory

	bodyBytes   *share.Pool // those that have arrived, whatever length was declared
	overdrafts  *share.Pool // see readBody
	answerBytes *share.Pool // of the posts that answers keep in memory until they are read
}

func newLimits(opts Options) limits {
	const (
		userRequests = 512
		shortly      = "; try again shortly"
	)
	none := share.Limit{}
	userStreams := min(opts.MaxUserStreams, max(opts.MaxStreams/2, 1))
	return limits{
		requests: share.NewPool(
			share.Limit{Most: userRequests, Refusal: "this user has too many open requests; send fewer at once"},
			share.Limit{Most: 4096, Refusal: "this process is at its limit of open requests" + shortly}),
		streams: share.NewPool(
			share.Limit{Most: int64(userStreams), Refusal: fmt.Sprintf("this user has %d streams open already; close one", userStreams)},
			share.Limit{Most: int64(opts.MaxStreams), Refusal: "this process is at its limit of open streams" + shortly}),
		exports: share.NewPool(
			share.Limit{Most: 2, Wait: shortWait, Refusal: "this user is being exported twice already; read those to their end"},
			share.Limit{Most: 8, Wait: longWait, Refusal: "this process is at its limit of exports" + shortly}),
		posts: share.NewPool(
			share.Limit{Most: userRequests, Refusal: "this author has too many posts under way; send fewer at once, or a batch"}, none),
		turns: share.NewPool(
			share.Limit{Most: 8, Wait: shortWait, Refusal: "too many of this user's requests are waiting their turn; send fewer at once"}, none),
		batchTurns: share.NewPool(
			share.Limit{Most: 4, Wait: longWait, Refusal: "too many batches are waiting their turn; send fewer at once"}, none),
		largeBatches: share.NewPool(
			share.Limit{Most: 1, Wait: longWait, Refusal: "too many large batches are waiting their turn; send fewer at once"},
			share.Limit{Most: 1, Wait: longWait, Refusal: "this process is busy with other large batches" + shortly}),
		bodyBytes: share.NewPool(share.Limit{Most: 64 << 20}, share.Limit{Most: 96 << 20}),
		overdrafts: share.NewPool(
			share.Limit{Most: 1, Wait: longWait, Refusal: "too many large bodies are being sent to this route; send fewer at once"},
			share.Limit{Most: 2, Wait: longWait, Refusal: "this process is receiving too many large bodies" + shortly}),
		answerBytes: share.NewPool(
			share.Limit{Most: 32 << 20, Wait: shortWait, Refusal: "too many large answers for this user are still unread; read or close them"},
			share.Limit{Most: 192 << 20, Wait: shortWait, Refusal: "this process is sending too many large answers" + shortly}),
	}
}
