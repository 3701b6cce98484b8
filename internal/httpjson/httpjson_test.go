package httpjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"
)

func TestEveryAnswerIsJSON(t *testing.T) {
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, nil))
	answer := func(v any, err error) Handler {
		return func(http.ResponseWriter, *http.Request) (any, error) { return v, err }
	}
	server := httptest.NewUnstartedServer(nil)
	server.Config = Server(Mux(Routes{
		"GET /things/{id}": func(_ http.ResponseWriter, r *http.Request) (any, error) {
			return map[string]string{"id": r.PathValue("id")}, nil
		},
		"PUT /things/{id}": answer(map[string]string{"put": "<yes>"}, nil),
		"POST /refuse/{code}": func(_ http.ResponseWriter, r *http.Request) (any, error) {
			return "ignored", fmt.Errorf("wrapped: %w", wire.Refuse(wire.Code(r.PathValue("code")), "no"))
		},
		"GET /later":       answer(nil, wire.Refuse(wire.CodeRateLimited, "wait").After(7)),
		"GET /broken":      answer(nil, errors.New("open /secret: failed")),
		"GET /unencodable": answer(math.NaN(), nil),
	}, logger), logger)
	server.Start()
	defer server.Close()

	for _, c := range []struct {
		request      string
		status       int
		says, header string
	}{
		{"GET /things/op:1", 200, `{"id":"op:1"}`, "X-Content-Type-Options: nosniff"},
		{"GET /things/op%3A1", 200, `{"id":"op:1"}`, ""},
		{"GET /things/op%3a1//?unknown=1", 200, `{"id":"op:1"}`, ""},
		{"HEAD /things/1", 200, "", "Content-Length: 11"},
		{"PUT /things/1/", 200, `"<yes>"`, ""},
		{"DELETE /things/1", 405, "method_not_allowed", "Allow: GET, HEAD, PUT"},
		{"GET /refuse/x", 405, "use POST", "Allow: POST"},
		{"GET /things/1?a=%zz", 400, "query", ""},
		{"GET /things/1?a=1;b=2", 400, "query", ""},
		{"GET /", 404, "not_found", ""},
		{"GET /things", 404, "not_found", ""},
		{"POST /nothing", 404, "not_found", ""},
		{"GET /things//1", 404, "not_found", ""},
		{"GET /x/../things/1", 404, "not_found", ""},
		{"OPTIONS *", 404, "not_found", ""},
		{"GET /later", 429, `"retry_after_seconds":7`, "Retry-After: 7"},
		{"GET /broken", 500, "the node failed", ""},
		{"GET /unencodable", 500, "the node failed", ""},
		{"POST /refuse/invalid_bundle", 400, "invalid_bundle", ""},
		{"POST /refuse/bad_signature", 403, "bad_signature", ""},
		{"POST /refuse/conflict", 409, "conflict", ""},
		{"POST /refuse/too_large", 413, "too_large", ""},
		{"POST /refuse/unavailable", 503, "unavailable", ""},
		{"POST /refuse/from_a_newer_node", 400, "from_a_newer_node", ""},
	} {
		method, target, _ := strings.Cut(c.request, " ")
		request, _ := http.NewRequest(method, server.URL, nil)
		request.URL.Opaque = target // sent as it is written
		response, err := server.Client().Transport.RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		name, value, _ := strings.Cut(c.header, ": ")
		if response.StatusCode != c.status || response.Header.Get(name) != value || response.Header.Get("Content-Type") != "application/json" ||
			!bytes.Contains(body, []byte(c.says)) || bytes.Contains(body, []byte("secret")) {
			t.Errorf("%s: %d %v %s", c.request, response.StatusCode, response.Header, body)
		}
		if o, err := wire.ParseObject(body); method != http.MethodHead && (err != nil || o.Has("error") != (c.status != 200)) {
			t.Errorf("%s: %s: %v", c.request, body, err)
		}
	}
	if server.Close(); !strings.Contains(log.String(), "/secret") {
		t.Errorf("the cause of a failure is not in the log:\n%s", &log)
	}
}

func TestUint(t *testing.T) {
	for text, want := range map[string]uint64{"0": 0, "10": 10, "9007199254740991": wire.MaxInt} {
		if got, ok := Uint(text); !ok || got != want {
			t.Errorf("%q: %d, %v", text, got, ok)
		}
	}
	for _, text := range []string{"", "00", "01", "-0", "-1", "+1", " 1", "1\n", "1.0", "1e2", "0x1", "1_0", "١", "9007199254740992", "18446744073709551616"} {
		if _, ok := Uint(text); ok {
			t.Errorf("%q is taken as a number", text)
		}
	}
}
