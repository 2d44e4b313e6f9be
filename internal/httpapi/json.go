package httpapi

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fanline/fanline/internal/store"
)

var jsonContentType = []string{"application/json"}

// The decoder refuses unknown or repeated names and bad UTF-8, rather than drop or alter them.
var jsonFormat = huma.Format{
	Marshal: func(w io.Writer, v any) error {
		return json.MarshalWrite(w, v, jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true))
	},
	Unmarshal: func(data []byte, v any) error {
		err := json.Unmarshal(data, v, json.RejectUnknownMembers(true))
		if bad, ok := errors.AsType[*json.SemanticError](err); ok {
			return fmt.Errorf("%.200s %s", bad.JSONPointer, expectation(bad))
		}
		if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return fmt.Errorf("invalid JSON at byte %d, within %.200q: %w", bad.ByteOffset, bad.JSONPointer, bad.Err)
		}
		return err
	},
}

func expectation(bad *json.SemanticError) string {
	switch {
	case errors.Is(bad.Err, json.ErrUnknownName):
		return "is not a known field; see /openapi.json, and put a post's own fields in data"
	case errors.Is(bad.Err, errLongBatch):
		return errLongBatch.Error()
	case bad.GoType == nil:
		return "is not valid"
	case bad.GoType == reflect.TypeFor[time.Time]():
		return "must be an RFC 3339 time, such as 2026-01-31T09:30:00Z"
	}
	switch bad.GoType.Kind() {
	case reflect.String:
		return "must be a JSON string"
	case reflect.Float64:
		return "must be a finite JSON number"
	case reflect.Slice:
		return "must be a JSON array"
	default:
		return "must be a JSON object"
	}
}

var errLongBatch = fmt.Errorf("has more than %d items; send several batches", maxBatch)

// batchOf is a list that stops decoding as soon as it is too long.
type batchOf[T any] []T

func (b *batchOf[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '[' {
		return json.UnmarshalDecode(dec, (*[]T)(b))
	}
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() != ']' {
		if len(*b) == maxBatch {
			return errLongBatch
		}
		*b = append(*b, *new(T))
		err = json.UnmarshalDecode(dec, &(*b)[len(*b)-1])
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	return err
}

// post is the schema of a store.Item's JSON.
type post struct {
	store.Document
	Original *post `json:"original,omitzero" doc:"The post that a repost repeats"`
}

// jsonObject is the schema of a post's data.
type jsonObject struct{}

func (jsonObject) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true}
}
