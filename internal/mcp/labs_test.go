package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/client"
)

type oneTranscript struct {
	Source
	text string
}

func (o oneTranscript) Transcript(context.Context, string) (*client.Transcript, error) {
	return &client.Transcript{Text: &o.text}, nil
}

func TestATranscriptIsReadWholeInPages(t *testing.T) {
	source := oneTranscript{text: strings.Repeat(`{"text":"é\"\"\"😀"}`+"\n", 5000)}
	ask := func(offset int) string {
		return post(t.Context(), source, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_transcript","arguments":{"id":"x","offset":%d}}}`, offset)).Body.String()
	}
	var read string
	for offset := new(0); offset != nil; {
		var reply struct {
			Result struct{ Content []struct{ Text string } }
		}
		var page struct {
			Data struct {
				Text string
				Next *int `json:"next_offset"`
			} `json:"untrusted_data"`
		}
		if body := ask(*offset); json.Unmarshal([]byte(body), &reply) != nil || len(reply.Result.Content) == 0 || json.Unmarshal([]byte(reply.Result.Content[0].Text), &page) != nil {
			t.Fatalf("%.300s", body)
		}
		read, offset = read+page.Data.Text, page.Data.Next
	}
	if read != source.text {
		t.Errorf("read %d bytes of %d", len(read), len(source.text))
	}
	for _, offset := range []int{-1, len(`{"text":"`) + 1, len(source.text)} {
		if body := ask(offset); !strings.Contains(body, "give no offset") {
			t.Errorf("%d: %.300s", offset, body)
		}
	}
}
