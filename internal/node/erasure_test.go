package node_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dgraph-io/badger/v4"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

// found is the places where each secret is.
type found map[string][]string

func (f found) search(secrets agenttest.Secrets, place string, data []byte) {
	for _, name := range secrets.In(data) {
		f[name] = append(f[name], place)
	}
}

// onDisk searches the name and every byte of every file. While a node runs, its latest
// writes are there uncompressed, in badger's write-ahead log.
func (m *member) onDisk(secrets agenttest.Secrets) found {
	f := found{}
	check(filepath.WalkDir(m.dir, func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && entry.Type().IsRegular() {
			data, err = written(path)
		}
		if f.search(secrets, path, append(data, path...)); errors.Is(err, fs.ErrNotExist) { // it is being erased
			return nil
		}
		return err
	}))
	return f
}

// written reads a file, less its pages of zeros: badger sets hundreds of megabytes aside.
func written(path string) (data []byte, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for page, zeros := make([]byte, 1<<16), make([]byte, 1<<16); ; {
		n, err := file.Read(page)
		if !bytes.Equal(page[:n], zeros[:n]) {
			data = append(data, page[:n]...)
		}
		if errors.Is(err, io.EOF) {
			return data, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// inTables searches a stopped member's databases through badger, which compresses its
// tables. It reads every version of every row, deleted or not.
func (m *member) inTables(secrets agenttest.Secrets) found {
	f := found{}
	for _, name := range []string{"state", "record"} {
		db := must(badger.Open(badger.DefaultOptions(filepath.Join(m.dir, name)).WithReadOnly(true).WithLogger(nil)))
		check(db.View(func(txn *badger.Txn) error {
			rows := txn.NewIterator(badger.IteratorOptions{AllVersions: true})
			defer rows.Close()
			for rows.Rewind(); rows.Valid(); rows.Next() {
				row := rows.Item()
				f.search(secrets, fmt.Sprintf("the %s of %s, at %q", name, m.name, row.Key()), append(must(row.ValueCopy(nil)), row.Key()...))
			}
			return nil
		}))
		check(db.Close())
	}
	return f
}

// holds waits until the search finds some secrets at a member, which shows that it can.
func (m *member) holds(secrets agenttest.Secrets, names ...string) {
	m.c.Helper()
	m.c.until(func() string {
		f := m.onDisk(secrets)
		if i := slices.IndexFunc(names, func(name string) bool { return f[name] == nil }); i >= 0 {
			return fmt.Sprintf("%s lacks %s", m.name, names[i])
		}
		return ""
	})
}

// forgets waits until no member has any of a secret's texts, and then stops them all and
// searches again.
func (c *cluster) forgets(s *secret) {
	c.Helper()
	c.settle()
	for _, m := range c.members {
		c.until(func() string {
			if f := m.onDisk(s.texts); len(f) > 0 {
				return fmt.Sprintf("%s is running, and holds %v", m.name, f)
			}
			return ""
		})
	}
	logged := agenttest.Secrets{}
	logged.IDs("the hash", s.Hash)
	for _, m := range c.members {
		m.stop()
		if files, rows := m.onDisk(s.texts), m.inTables(s.texts); len(files)+len(rows) > 0 {
			c.Errorf("%s has stopped, and holds %v and %v", m.name, files, rows)
		}
		if len(m.inTables(logged)) == 0 {
			c.Errorf("the search cannot read the tables of %s, which have the withdrawal", m.name)
		}
	}
}

// logging starts the members with their most detailed logs, in their directories.
func (c *cluster) logging() {
	for _, m := range c.members {
		file := must(os.Create(filepath.Join(m.dir, "node.log")))
		c.Cleanup(func() { m.stop(); file.Close() })
		m.Node = must(node.Start(m.dir, node.Options{Log: file}))
	}
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	check(c.net.WaitConnected(ctx))
}

func TestWithdrawalLeavesNoByteOfTheWork(t *testing.T) {
	c := newCluster(t, 3, 2, `log_level = "info"`, `log_level = "debug"`).withCanaries()
	c.logging()
	verifiers := c.enrollVerifiers(11)
	s := c.draft(c.members[0].enroll("author"), "withdrawn", tooLargeToInline)
	s.seal()
	s.nearlyThrough(verifiers).says("sound")
	for _, m := range c.members {
		m.serves(s.Study, 3)
	}

	s.host.fund(s.Author)
	s.answered.must("/api/v1/addenda", s.Author.Addendum(s.Hash, s.mark("an addendum that is up")))
	s.take(verifiers[6], "gpt", "addendum_screen").says("ok")
	s.take(verifiers[7], "gpt", "addendum_screen").says("ok")
	s.answered.must("/api/v1/addenda", s.Author.Addendum(s.Hash, s.mark("an addendum that waits")))

	// Another member hosts the challenge. One panelist has voted, and another has not.
	challenger := verifiers[8]
	s.asked.fund(challenger)
	s.asked.must("/api/v1/challenges", challenger.Challenge(s.Claims[0], "data", s.mark("the challenge's evidence")))
	s.take(verifiers[9], "gpt", "challenge_review").says("upheld")
	s.take(verifiers[10], "gpt", "challenge_review")

	words := wire.Object{"text": s.mark("the retraction's notice"), "nonce": salt[:32]}
	retraction := s.Author.Stamped(wire.Object{"type": "retraction", "author": s.Author.ID, "bundle": s.Hash, "reason": "error", "notice": wire.Digest(words)})
	s.answered.must("/api/v1/retractions", wire.Object{"entry": retraction, "words": words})

	for _, m := range c.members {
		m.holds(s.texts, "the large file", "the data", "the statement", "the title", "a file's name", "the report of a reproduction", "the report of a domain_review",
			"an addendum that is up", "the challenge's evidence", "the retraction's notice")
		for _, route := range []string{"claims/" + s.Claims[0], "bundles/" + s.Hash, "operators/" + s.Author.ID + "/record"} {
			m.must("/api/v1/"+route, nil) // in case reading leaves something behind
		}
	}
	s.host.holds(s.texts, "an addendum that waits")
	s.asked.holds(s.texts, "the report of a challenge_review")

	s.host.admin("withdrawals", wire.Object{"bundle": s.Hash, "reason": "private_data"})
	c.forgets(s)
}

func TestVoidLeavesNoByteOfTheWork(t *testing.T) {
	c := newCluster(t, 3, 2, `log_level = "info"`, `log_level = "debug"`).withCanaries()
	c.logging()
	s := c.draft(c.members[0].enroll("author"), "voided", tooLargeToInline)
	receipt := s.seal().Obj("receipt")
	s.nearlyThrough(c.enrollVerifiers(6))
	s.host.holds(s.texts, slices.Collect(maps.Keys(s.texts))...)
	for _, relay := range []*member{s.asked, s.answered} {
		if f := relay.onDisk(s.texts); len(f) > 0 {
			t.Errorf("a relay has stored %v", f)
		}
	}
	s.answered.must("/api/v1/entries", s.Author.Void(receipt))
	c.forgets(s)
}

func (m *member) admin(route string, body wire.Object) {
	m.c.Helper()
	if reply := agenttest.Do(m.Core().Local, "/admin/"+route, body); !reply.OK() {
		m.c.Fatalf("%s at %s: %v", route, m.name, reply)
	}
}

// fund grants an operator credit that it can spend.
func (m *member) fund(a *agenttest.Agent) {
	m.admin("grants", wire.Object{"operator": a.ID, "amount": 100.0, "reference": "test"})
	check(m.Core().Ledger.Do(m.c.Context(), func(tx *ledger.Tx) error { return m.Core().Credit.In(tx).Release(a.ID) }))
}
