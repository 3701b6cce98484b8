package sim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/api"
	"github.com/sjnode/sjnode/internal/wire"
)

type described struct {
	http.Handler
	*huma.Operation
}

var description = sync.OnceValues(func() (huma.Registry, *http.ServeMux) {
	doc, mux := api.Describe(), http.NewServeMux()
	for path, item := range doc.Paths {
		for _, op := range []*huma.Operation{item.Get, item.Post} {
			if op != nil {
				mux.Handle(op.Method+" "+path, described{Operation: op})
			}
		}
	}
	return doc.Components.Schemas, mux
})

// conform holds every call of every story to the OpenAPI description: each answer, and
// each body and parameter that was accepted.
func conform(path string, body wire.Object, reply agenttest.Reply) {
	request := httptest.NewRequest(http.MethodGet, path, nil)
	if body != nil {
		request.Method = http.MethodPost
	}
	registry, mux := description()
	handler, _ := mux.Handler(request)
	op, known := handler.(described)
	if !known {
		if reply.OK() && strings.Contains(path, "/api/") {
			panic(path + " is not in the OpenAPI description")
		}
		return
	}
	check := func(what string, content map[string]*huma.MediaType, data []byte) {
		if media := content["application/json"]; media != nil && media.Schema != nil {
			var value any
			var result huma.ValidateResult
			err := json.Unmarshal(data, &value)
			if huma.Validate(registry, media.Schema, huma.NewPathBuffer(nil, 0), huma.ModeReadFromServer, value, &result); err != nil || len(result.Errors) > 0 {
				panic(fmt.Sprintf("the %s of %s is not as described: %v %.1000v", what, path, err, fmt.Sprint(result.Errors)))
			}
		}
	}
	if reply.Status >= http.StatusBadRequest {
		check("refusal", op.Responses["default"].Content, reply.Body)
		return
	}
	if check("answer", op.Responses[fmt.Sprint(reply.Status)].Content, reply.Body); body != nil {
		check("body", op.RequestBody.Content, wire.Canonical(body))
	}
	query := request.URL.Query()
	for _, p := range op.Parameters {
		query.Del(p.Name)
	}
	if len(query) > 0 {
		panic(fmt.Sprintf("%s took the parameters %v, which are not described", op.Path, query))
	}
}
