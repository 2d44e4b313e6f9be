package httpapi

import (
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
)

// describe documents T as the body of a route that writes its own.
func describe[T any](s *server, o huma.Operation, contentType string) huma.Operation {
	schema := s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
	o.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{contentType: {Schema: schema}}}}
	return o
}

// answering is describe for JSON.
func answering[T any](s *server, o huma.Operation) huma.Operation {
	return describe[T](s, o, "application/json")
}

// creating documents 201 for something new and 200 for a repeat, each with a T.
func creating[T any](s *server, o huma.Operation) huma.Operation {
	o = answering[T](s, o)
	o.DefaultStatus = http.StatusCreated
	o.Responses["200"].Description = "Stored by an earlier request"
	o.Responses["201"] = &huma.Response{Description: "Created", Content: o.Responses["200"].Content}
	o.Errors = []int{
		http.StatusConflict, http.StatusGone, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests, http.StatusServiceUnavailable,
	}
	return o
}

// letAnswersGrow allows further members in every schema that no request uses, so that a client
// which validates answers survives a release that adds a field. Requests stay closed, as the API is.
func letAnswersGrow(doc *huma.OpenAPI) {
	registry := doc.Components.Schemas
	inRequests := map[*huma.Schema]bool{}
	var visit func(*huma.Schema)
	visit = func(schema *huma.Schema) {
		if schema == nil || inRequests[schema] {
			return
		}
		inRequests[schema] = true
		if schema.Ref != "" {
			visit(registry.SchemaFromRef(schema.Ref))
		}
		visit(schema.Items)
		for _, property := range schema.Properties {
			visit(property)
		}
	}
	for _, path := range doc.Paths {
		for _, op := range []*huma.Operation{path.Post, path.Put, path.Patch, path.Delete} {
			if op != nil && op.RequestBody != nil {
				visit(op.RequestBody.Content["application/json"].Schema)
			}
		}
	}
	for _, schema := range registry.Map() {
		if !inRequests[schema] {
			schema.AdditionalProperties = nil
		}
	}
}
