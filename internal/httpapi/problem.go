package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/pg"
)

var statuses = map[fault.Kind]int{
	fault.Invalid:      http.StatusUnprocessableEntity,
	fault.NotFound:     http.StatusNotFound,
	fault.Conflict:     http.StatusConflict,
	fault.Gone:         http.StatusGone,
	fault.TooLarge:     http.StatusRequestEntityTooLarge,
	fault.Busy:         http.StatusServiceUnavailable,
	fault.TooMany:      http.StatusTooManyRequests,
	fault.Unauthorized: http.StatusUnauthorized,
}

// problem shows a refusal as it is. Any other cause is logged, and kept from the caller.
func (s *server) problem(ctx context.Context, err error) huma.StatusError {
	if problem, ok := errors.AsType[huma.StatusError](err); ok {
		return problem
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		if refusal.Field == "" {
			return huma.NewError(statuses[refusal.Kind], refusal.Error())
		}
		return huma.NewError(statuses[refusal.Kind], refusal.Error(), &huma.ErrorDetail{Location: refusal.Field, Message: refusal.Message})
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return huma.NewError(499, "the client went away")
	}
	s.logFor(ctx).Error("request failed", zap.Error(err))
	if pg.IsBug(err) {
		return huma.Error500InternalServerError("the request failed; the API's log has the cause under this response's X-Request-Id")
	}
	return huma.Error503ServiceUnavailable("Postgres is unreachable or overloaded; try again shortly, repeating any external_id")
}

func (s *server) logFor(ctx context.Context) *zap.Logger {
	id, _ := ctx.Value(requestIDKey{}).(string)
	return s.Log.WithLazy(zap.String("request_id", id))
}

// inBatch makes the refusal of one item name its place in the list.
func inBatch(list string, err error) error {
	item, isItem := errors.AsType[*fault.ItemError](err)
	refusal, isRefusal := errors.AsType[*fault.Error](err)
	if !isItem || !isRefusal {
		return err
	}
	return &fault.Error{Kind: refusal.Kind, Field: fmt.Sprintf("%s[%d].%s", list, item.Index, refusal.Field), Message: refusal.Message}
}

// explainValidation gives huma's own refusals a detail that names the field, and keeps them from
// echoing the request.
func explainValidation(ctx huma.Context, _ string, body any) (any, error) {
	problem, ok := body.(*huma.ErrorModel)
	if !ok {
		return body, nil
	}
	var causes []string
	for _, cause := range problem.Errors {
		cause.Value = nil
		causes = append(causes, cause.Location+": "+cause.Message)
	}
	if problem.Detail == "validation failed" {
		problem.Detail = strings.Join(causes, "; ")
	}
	_, w := humago.Unwrap(ctx)
	advise(w.Header(), problem.Status)
	return problem, nil
}

// advise adds the header that tells a client what to do about a status.
func advise(header http.Header, status int) {
	switch status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	}
}

// refuse answers with err where no handler can return it.
func (s *server) refuse(ctx context.Context, w http.ResponseWriter, err error) {
	sendProblem(w, s.problem(ctx, err))
}

func writeProblem(w http.ResponseWriter, status int, detail string) {
	sendProblem(w, huma.NewError(status, detail))
}

func sendProblem(w http.ResponseWriter, problem huma.StatusError) {
	advise(w.Header(), problem.GetStatus())
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(problem.GetStatus())
	_ = json.MarshalWrite(w, problem) // fails only if the client has gone
}
