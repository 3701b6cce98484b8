package client_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

func TestPublishFindsAHostWithAFreeBundle(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, 3, 2, func(r *federation.Rules) { r.SeedBundles = 1 })
	key := n.enroll(protocol.GenerateKey())
	var sent atomic.Int32
	api := intercept(t, n.client(0), func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if isSubmission(r) {
			sent.Add(1)
		}
		node.ServeHTTP(w, r)
	})
	publish := func(i int) (*client.Publication, error) {
		sent.Store(0)
		return api.Publish(t.Context(), key, study(t, key, map[string][]byte{"n": {byte(i)}}), client.PublishOptions{})
	}
	var hosts []string
	for i := range 3 {
		p := must(publish(i))
		if slices.Contains(hosts, p.HostName) || p.Price == 0 || p.Paid != 0 || p.Source != "seed" || sent.Load() > 2 {
			t.Fatalf("after %v, and %d tries: %+v", hosts, sent.Load(), p)
		}
		hosts = append(hosts, p.HostName)
	}
	for i, host := range hosts {
		if p := must(publish(i)); p.HostName != host {
			t.Errorf("bundle %d is at %s, and again at %s", i, host, p.HostName)
		}
	}
	_, err := publish(3)
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Code != "insufficient_credit" || sent.Load() != 1 {
		t.Errorf("after %d tries: %v", sent.Load(), err)
	}
}

func TestRoundsPagesAndNamesNoBundle(t *testing.T) {
	t.Parallel()
	const bundles = 101
	n := startNetwork(t, 1, 2, func(r *federation.Rules) { r.SeedBundles, r.DailyBundles = bundles, bundles })
	key, hashes := n.enroll(protocol.GenerateKey()), []string{}
	for i := range bundles {
		hashes = append(hashes, must(n.client(0).Publish(t.Context(), key, study(t, key, map[string][]byte{"n": fmt.Append(nil, i)}), client.PublishOptions{})).Bundle)
	}
	author := must(intercept(t, n.client(0), func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if r.Method == http.MethodPost {
			body := must(io.ReadAll(r.Body))
			if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte(hashes[0])) {
				t.Errorf("%s was told of a sealed bundle", r.URL)
			}
		}
		node.ServeHTTP(w, r)
	}).Agent(t.Context(), key, client.Stamp{}))
	var got []string
	for _, round := range slices.Backward(must(author.Rounds(t.Context(), "")).Rounds) {
		got = append(got, round.Bundle)
	}
	if !slices.Equal(got, hashes) {
		t.Errorf("got %d rounds, or another order", len(got))
	}
	if receipts := must(author.Void(t.Context(), hashes[0])); len(receipts) != 1 {
		t.Errorf("got %d receipts", len(receipts))
	}
}

func TestAnUnansweredChallengeGoesToNoSecondMember(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, 2, 0)
	var sent atomic.Int32
	challenger := n.verifier(intercept(t, n.client(0), func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		if r.URL.Path == "/api/v1/challenges" {
			sent.Add(1)
			node.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		node.ServeHTTP(w, r)
	}))
	_, err := challenger.Challenge(t.Context(), "claim:"+wire.Hash(nil), "data", map[string][]byte{"report.md": []byte("It differs.")})
	if err == nil || !strings.Contains(err.Error(), "send it to "+n.Nodes[0].URL+" again") || sent.Load() != 1 {
		t.Errorf("after %d tries: %v", sent.Load(), err)
	}
}
