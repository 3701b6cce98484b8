package mcp

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/sjnode/sjnode/client"
)

type counting struct {
	Source
	calls atomic.Int32
}

func (c *counting) Federation(context.Context) (*client.Federation, error) {
	c.calls.Add(1)
	return new(client.Federation), nil
}

func post(ctx context.Context, source Source, body string, headers ...string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequestWithContext(ctx, http.MethodPost, "/mcp", strings.NewReader(body)), httptest.NewRecorder()
	headers = append(headers, "Content-Type", "application/json", "Accept", "application/json, text/event-stream")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	Handler(source, slog.New(slog.DiscardHandler)).ServeHTTP(reply, request)
	return reply
}

func TestOneRequestRunsOneTool(t *testing.T) {
	call := func(id string) string {
		return `{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":{"name":"get_federation"}}`
	}
	source := new(counting)
	if reply := post(t.Context(), source, "\n"+call("1")); reply.Code != http.StatusOK || source.calls.Swap(0) != 1 {
		t.Errorf("one call gave %d %s", reply.Code, reply.Body)
	}
	if reply := post(t.Context(), source, " \r\n\t["+call("1")+","+call("2")+"]"); reply.Code != http.StatusBadRequest || source.calls.Load() != 0 {
		t.Errorf("a batch ran %d tools, and gave %d %s", source.calls.Load(), reply.Code, reply.Body)
	}
	if reply := post(t.Context(), source, strings.Repeat(" ", maxRequestBytes)+"["+call("1")+"]"); reply.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("a large request gave %d %s", reply.Code, reply.Body)
	}
}

func TestNoCallerCanWaitForTheToolsToChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		replies := make(chan *httptest.ResponseRecorder, 1)
		go func() {
			replies <- post(ctx, nil, `{"jsonrpc":"2.0","id":1,"method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true},"_meta":{
				"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},
				"io.modelcontextprotocol/clientInfo":{"name":"test","version":"1"}}}}`, "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "subscriptions/listen")
		}()
		synctest.Wait()
		select {
		case reply := <-replies:
			if reply.Code != http.StatusOK {
				t.Errorf("got %d %s", reply.Code, reply.Body)
			}
		default:
			t.Error("the request is held open")
		}
	})
}

func TestAMalformedCallOfTheMemoryIsNotQuotedWithItsCredential(t *testing.T) {
	secret := "AKIA" + strings.Repeat("Q", 16)
	for _, params := range []string{`{"name":"create_record","_meta":5,"arguments":{"title":"` + secret + `"}}`, `{"name":"` + secret + `"}`} {
		body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + `}`
		request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/memory/mcp", strings.NewReader(body)), httptest.NewRecorder()
		request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		err := NewMemory(nil, slog.New(slog.DiscardHandler)).Serve(reply, request)
		if text := reply.Body.String(); err != nil || strings.Contains(text, secret) || !strings.Contains(text, "looks like a credential") {
			t.Errorf("got %v, and %d %s", err, reply.Code, text)
		}
	}
}
