//go:build unix

package main_test

import (
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"
)

func TestReceipts(t *testing.T) {
	s := soloNode(t)
	s.study("study")
	p := s.json(0, "publish", "study", "--set-author")
	claim := objects(p, "claims")[0].Str("claim_id")
	_, members := get(s.node + "/api/v1/federation")
	verify := []string{"receipt", "verify", "r.json", "--federation", "a/federation.toml"}

	for _, id := range []string{p.Obj("receipt").Str("log") + "/0", p.Str("bundle"), claim} {
		if saved := s.json(0, "receipt", "get", id, "--out", "r.json"); saved.Uint("receipts") != 1 || s.json(0, verify...)["ok"] != true {
			t.Errorf("%s: %v", id, saved)
		}
	}
	good := s.read("r.json")
	s.fails(1, "not_found", "no such entry", "receipt", "get", p.Obj("receipt").Str("log")+"/99")
	s.fails(2, "usage", "not a plain file", "receipt", "get", claim, "--out", "study")

	_, record := get(s.node + "/api/v1/claims/" + claim)
	_, lone := get(s.node + "/api/v1/log/entries/0")
	for text, says := range map[string]string{
		asOnWindows(good):                  claim,
		s.text(0, "receipt", "get", claim): claim,
		string(lone):                       "of type key",
		string(record):                     "not the file's author, bundles, challenges, claim,",
		string(wire.Canonical(p)):          "not the file's bundle, claims,",
	} {
		s.write("r.json", text)
		s.says(s.text(0, verify...), "Valid", says)
	}

	other := wire.Hex(wire.DigestBytes(nil))
	for _, c := range []struct{ old, new, says string }{
		{claim, "claim:" + other, "not for the claim"},
		{p.Str("bundle"), "sha256:" + other, "not for the bundle"},
		{`"claimed": "2`, `"claimed": "1`, "the claimed time"},
		{`"timestamp": "2`, `"timestamp": "1`, "does not hash"},
		{p.Str("salt"), other, "does not hash"},
		{`"corroborated": null`, `"corroborated": "2000-01-01T00:00:00.000Z"`, "the corroborated time"},
		{`"index": `, `"index": -`, "/priority/receipts/0/index"},
		{`"tree_head": {`, `"tree_head": {"note": 1,`, "/priority/receipts/0/tree_head"},
		{`"receipts":`, `"receipts": [], "receiptſ":`, "no receipts"}, // which folds to the same name
	} {
		s.write("r.json", strings.Replace(good, c.old, c.new, 1))
		s.fails(1, "failed_check", c.says, verify...)
	}

	s.write("r.json", good)
	s.write("stranger.toml", s.initNode("b").Str("entry"))
	s.write("empty.toml", "")
	s.fails(1, "failed_check", "not a member", "receipt", "verify", "r.json", "--federation", "stranger.toml")
	s.write("members.json", asOnWindows(string(members)))
	s.says(s.text(0, "receipt", "verify", "r.json", "--federation", "members.json"), "Valid")
	s.write("members.json", `{"members": [{"name": "a"}]}`)
	s.fails(2, "failed", "member 1 has no public_key", "receipt", "verify", "r.json", "--federation", "members.json")
	s.fails(2, "failed", "lists no members", "receipt", "verify", "r.json", "--federation", "empty.toml")
	s.write("empty.toml", "# Only the comment with which a copy began.\r\n\r\n")
	s.fails(2, "failed", "is empty", "receipt", "verify", "r.json", "--federation", "empty.toml")
	for text, says := range map[string]string{good[:len(good)/2]: "r.json: ", "{}": "holds no receipt"} {
		s.write("r.json", text)
		s.fails(2, "failed", says, verify...)
	}
}
