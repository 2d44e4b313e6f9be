package publish_test

import (
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func TestRefusalsCostAGroupOneRetryHoweverManyThereAre(t *testing.T) {
	// Not parallel: it counts goroutines.
	p := rig.New(t).Start(rig.API)
	p.Post("ana", "first", "external_id", "taken")
	// A sequence counts attempts, since it is not rolled back with them.
	p.Manual().Exec(`
		CREATE SEQUENCE attempts;
		CREATE FUNCTION count_attempt() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM nextval(''attempts''); RETURN NULL; END';
		CREATE TRIGGER counted BEFORE INSERT ON users FOR EACH STATEMENT EXECUTE FUNCTION count_attempt()`)
	const refused = 40
	var clients sync.WaitGroup
	send := func(body string, want int) {
		clients.Go(func() { rig.Expect(t, p.Call(http.MethodPost, "/v1/posts", body).Status, want) })
	}
	first := func() rig.Response { return p.Call(http.MethodPost, "/v1/posts", `{"author":"bo","body":"ahead"}`) }
	behind(t, p, "SELECT lock_order()", first, func(pgx.Tx) { // the rest gather into the next group
		before := requestsUnderWay()
		for n := range refused {
			send(fmt.Sprintf(`{"author":"ana","body":"other %d","external_id":"taken"}`, n), http.StatusConflict)
		}
		send(`{"author":"cy","body":"stored"}`, http.StatusCreated)
		testenv.Eventually(t, "they all wait", func() bool { return requestsUnderWay() > before+refused })
	})
	clients.Wait()
	var attempts int
	rig.Must(t, p.DB.QueryRow(t.Context(), "SELECT last_value FROM attempts").Scan(&attempts))
	if attempts > refused/4 {
		t.Errorf("%d refusals took %d attempts", refused, attempts)
	}
}

// requestsUnderWay counts the goroutines that are publishing.
func requestsUnderWay() int {
	stacks := make([]byte, 8<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "publish.(*Service).Create(")
}

func TestABatchIsRefusedForItsFirstFault(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	good, bad := `{"author":"ana","body":"x"}`, `{"author":"ana","body":"x","reply_to":"1"}`
	posts := append(slices.Repeat([]string{good}, 9), bad, bad, bad)
	answer := p.Call(http.MethodPost, "/v1/posts/batch", `{"posts":[`+strings.Join(posts, ",")+`]}`)
	rig.Equal(t, answer.Body, strings.Contains(answer.Body, "posts[9].reply_to"), true)
	rig.Equal(t, "the user", p.Call(http.MethodGet, "/v1/users/ana", "").Status, http.StatusNotFound)
}
