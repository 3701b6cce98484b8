package mcp

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sjnode/sjnode/internal/promises"
)

func TestPromisedTools(t *testing.T) {
	var lines []string
	logger := slog.New(slog.DiscardHandler)
	memory := NewMemory(nil, logger)
	for path, handler := range map[string]http.Handler{"/mcp": Handler(nil, logger), "/memory/mcp": memory.all, "/memory/mcp/read": memory.reading} {
		server := httptest.NewServer(handler)
		defer server.Close()
		session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.StreamableClientTransport{Endpoint: server.URL}, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer session.Close()
		for tool, err := range session.Tools(t.Context(), nil) {
			if err != nil {
				t.Fatal(err)
			}
			lines = append(lines, path+" "+tool.Name)
			arguments, _ := tool.InputSchema.(map[string]any)["properties"].(map[string]any)
			for name, schema := range arguments {
				lines = append(lines, fmt.Sprint(path, " ", tool.Name, " ", name, " ", schema.(map[string]any)["type"]))
			}
		}
	}
	promises.Keep(t, "tools.txt", lines)
}
