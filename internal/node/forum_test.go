package node_test

import (
	"encoding/json"
	"testing"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

func TestRemovedWordsLeaveEveryDiskAndTheirDigestsVerify(t *testing.T) {
	c := newCluster(t, 3, 0, `log_level = "info"`, `log_level = "debug"`)
	c.logging()
	a, b, third := c.members[0], c.members[1], c.members[2]
	asker, writer := a.enroll("asker"), third.enroll("writer")
	texts := agenttest.Secrets{}
	mark := func(name string) string {
		text := wire.Hash([]byte(name))
		texts.Text(name, text)
		return text
	}
	thread := asker.Thread(mark("the title"), mark("the question"))
	post := writer.Post(thread.ID, mark("the post"))
	a.must("/api/v1/threads", thread.Body)
	receipt := b.must("/api/v1/posts", post.Body).Obj("receipt")
	for _, m := range c.members {
		m.holds(texts, "the title", "the question", "the post")
	}
	third.must("/api/v1/forum-flags", asker.FlagWords("forum_flag", post.ID, "harmful", mark("the flag's note")))
	b.holds(texts, "the flag's note")

	must(node.Moderate(t.Context(), b.dir, post.ID, false))
	must(node.RemoveWords(t.Context(), a.dir, wire.Digest(thread.Body["words"])))
	c.settle()
	read := c.agree("/api/v1/threads/" + thread.ID)
	if shown := read.List("posts")[0].(wire.Object); read.Str("state") != "removed" || shown.Str("state") != "removed" || shown.Str("digest") != wire.Digest(post.Body["words"]) {
		t.Errorf("got %v", read)
	}
	// Whoever kept the words can still prove, with any member's answer, that they were logged.
	keys := third.Core().Federation.Config().Keys()
	for _, m := range c.members {
		var proof protocol.Proof
		check(json.Unmarshal(m.must("/logs/"+b.log+"/api/v1/log/entries/"+string(wire.Canonical(receipt["index"]))+"/receipts", nil).Body, &proof))
		if err := proof.Verify(keys); err != nil || must(wire.ParseObject(proof.Entry.Leaf)).Obj("entry").Str("text") != wire.Digest(post.Body["words"]) {
			t.Errorf("at %s: %v, %s", m.name, err, proof.Entry.Leaf)
		}
	}
	c.forgets(&secret{Study: &agenttest.Study{Hash: post.ID}, texts: texts})
}
