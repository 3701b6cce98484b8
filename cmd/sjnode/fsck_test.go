//go:build unix

package main_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/testnet"
)

// A pair is two members, each a process.
type pair struct {
	*shell
	net     *testnet.Testnet
	dirs    [2]string
	running [2]*process
}

func newPair(t *testing.T, screens int) *pair {
	rules := federation.DefaultRules()
	rules.Screens, rules.CanaryOneIn = screens, 0
	rules.Qualification = federation.QualificationOff // or a verifier that asks while the host is down is given a test item
	p := &pair{shell: newShell(t)}
	p.net = must(testnet.Create(p.path("net"), testnet.CreateOptions{Nodes: 2, Rules: &rules}))
	p.dirs = [2]string{p.net.Nodes[0].Dir, p.net.Nodes[1].Dir}
	return p
}

func (p *pair) run(member int)  { p.running[member] = p.runNode(p.dirs[member]) }
func (p *pair) stop(member int) { p.running[member].signal(syscall.SIGTERM).exits(0) }

// call has no Status if the member does not answer in full.
func (p *pair) call(member int, path string, body wire.Object) (reply agenttest.Reply) {
	request := must(http.NewRequest(http.MethodGet, local.URL+path, nil))
	if body != nil {
		request = must(http.NewRequest(http.MethodPost, local.URL+path, bytes.NewReader(wire.Canonical(body))))
	}
	ctx, cancel := context.WithTimeout(p.Context(), patience)
	defer cancel()
	response, err := local.Client(p.dirs[member]).Do(request.WithContext(ctx))
	if err != nil {
		return agenttest.Reply{Body: []byte(err.Error())}
	}
	defer response.Body.Close()
	if reply.Body, err = io.ReadAll(response.Body); err == nil {
		reply.Status = response.StatusCode
		reply.Object, _ = wire.ParseObject(reply.Body)
	}
	return reply
}

func (p *pair) until(lacking func() string) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.Context(), patience)
	defer cancel()
	var reason string
	if wake.Poll(ctx, func() (bool, error) { reason = lacking(); return reason == "", nil }) != nil {
		p.Fatal(reason)
	}
}

func (p *pair) gets(member int, path string, body wire.Object) (reply agenttest.Reply) {
	p.Helper()
	p.until(func() string {
		if reply = p.call(member, path, body); !reply.OK() {
			return fmt.Sprint(path, ": ", reply)
		}
		return ""
	})
	return reply
}

func (p *pair) story() *agenttest.Story {
	a, b := p.net.Federation.Members[0], p.net.Federation.Members[1]
	return &agenttest.Story{Logs: [2]string{a.LogID(), b.LogID()}, Keys: [2]string{a.Key, b.Key}, Call: p.call, Until: p.until}
}

// published has both members hold a study of the first's, with a packed file and a large one.
func published(t *testing.T) (*pair, *agenttest.Study) {
	t.Parallel()
	p, author := newPair(t, 0), agenttest.New("author")
	p.run(0)
	p.run(1)
	p.gets(0, "/api/v1/entries", author.Registration(p.net.Nodes[0].Log))
	p.gets(0, "/admin/invitations", wire.Object{"operator": author.ID})
	study := author.Study("the packed file", "A claim").With("data/large.txt", strings.Repeat("a large file\n", 100_000)+"and its end")
	p.gets(0, "/api/v1/bundles", study.Body(""))
	p.until(func() string {
		if b := p.call(1, "/api/v1/bundles/"+study.Hash, nil); b.Str("files_state") != "complete" {
			return b.String()
		}
		return ""
	})
	return p, study
}

// flip changes a bit of some text, in place, wherever the files of a pattern have it.
func (p *pair) flip(pattern, text string) {
	p.Helper()
	flips := 0
	for _, path := range must(filepath.Glob(filepath.Join(p.dirs[0], pattern))) {
		data := must(os.ReadFile(path))
		for at := bytes.Index(data, []byte(text)); at >= 0; at = bytes.Index(data, []byte(text)) {
			at += len(text) - 1
			data[at] ^= 1
			flipAt(path, at, data[at])
			flips++
		}
	}
	if flips == 0 {
		p.Fatalf("%s does not have %q", pattern, text)
	}
}

func flipAt(path string, at int, value byte) {
	f := must(os.OpenFile(path, os.O_WRONLY, 0))
	must(f.WriteAt([]byte{value}, int64(at)))
	check(f.Close())
}

func (p *pair) fsck(code int, flags ...string) string {
	p.Helper()
	text := p.text(code, append([]string{"fsck", "--dir", p.dirs[0]}, flags...)...)
	p.Logf("fsck %s\n%s", flags, text)
	return text
}

// carriesOn checks that the first member serves its study, and that the second takes what it signs next.
func (p *pair) carriesOn(study *agenttest.Study) {
	p.Helper()
	for path, digest := range study.Files {
		if !bytes.Equal(p.gets(0, "/api/v1/files/"+digest, nil).Body, study.Content[path]) {
			p.Errorf("%s is served damaged", path)
		}
	}
	p.gets(0, "/api/v1/claims/"+study.Claims[0], nil)
	receipt := p.gets(0, "/api/v1/entries", agenttest.Entry(agenttest.New("next").KeyEntry()))
	p.gets(1, fmt.Sprintf("/logs/%s/api/v1/log/entries/%d", receipt.Str("log"), receipt.Uint("index")), nil)
	p.says(p.fsck(0), "Nothing is damaged")
}

func TestFlippedBitsInFilesAreNeverServedAndAreRepaired(t *testing.T) {
	p, study := published(t)
	small, large := study.Files["data/notes.txt"], study.Files["data/large.txt"]
	damage := func() {
		p.flip("files/public/_packs/*.pack", "the packed file")
		p.flip("files/public/files/*", "and its end")
	}
	if report := p.json(0, "fsck", "--dir", p.dirs[0]); report["ok"] != true || report["running"] != true {
		t.Errorf("got %v", report)
	}

	p.stop(1)
	damage()
	for _, digest := range []string{small, large} {
		if reply := p.call(0, "/api/v1/files/"+digest, nil); reply.OK() || bytes.Contains(reply.Body, []byte("its ene")) {
			t.Errorf("a damaged file is served: %v", reply)
		}
		p.running[0].await(`an alarm has begun" kind=damage subject="file `+digest, 1)
	}
	p.says(p.fsck(1), "DAMAGED   public files", small, large, "fsck --repair")
	p.says(p.fsck(1, "--repair"), "no peer in reach has it", "2 found, 0 repaired, 2 left")
	p.stop(0)
	p.run(1)
	p.says(p.fsck(0, "--repair"), "2 found, 2 repaired")

	p.run(0)
	p.carriesOn(study)
	damage()
	p.says(p.fsck(0, "--repair"), "2 found, 2 repaired")
	damage()
	p.carriesOn(study) // with nobody asking for a repair
	p.running[0].await(`an alarm has ended" kind=damage`, 2)
}

func TestFlippedBitsInTablesAreRepairedWithoutAFork(t *testing.T) {
	p, study := published(t)
	last := p.gets(0, "/api/v1/log", nil).Obj("tree_head")
	// An own head comes back only from a peer that has all of the log, and a cross-log may be on its way.
	p.until(func() string {
		p.stop(0)
		held := p.gets(1, "/logs/"+last.Str("log")+"/api/v1/log", nil).Obj("tree_head").Uint("size")
		if strings.Contains(p.text(0, "fsck", "--dir", p.dirs[0]), fmt.Sprintf("log a: %d entries", held)) {
			return ""
		}
		p.run(0)
		own := p.gets(0, "/api/v1/log", nil).Obj("tree_head").Uint("size")
		p.gets(1, fmt.Sprintf("/logs/%s/api/v1/log/entries/%d", last.Str("log"), own-1), nil)
		return "the peer lacks some of the log"
	})
	p.flip("state/*.sst", `"name":"Test agent`) // in leaves, and in entries as signed
	p.flip("state/*.sst", `"type":"tree_head`)  // in both logs' heads
	p.flip("record/*.sst", study.Claims[0])     // in what is derived
	p.flip("files/public/_packs/index/*.sst", wire.Scope(study.Hash)[8:])

	p.says(p.text(2, "run", "--dir", p.dirs[0]), "damaged", "sjnode fsck")
	p.says(p.fsck(1), "DAMAGED   state tables", "DAMAGED   record", "DAMAGED   public index", "its signed head is damaged", "the node cannot start")
	p.says(p.fsck(0, "--repair"), "the leaf of entry 0 is damaged (repaired)", "the database was written afresh", " 0 left")
	p.says(p.fsck(0), "Nothing is damaged")
	p.run(0)
	p.carriesOn(study)
	head := p.gets(0, "/api/v1/log", nil).Obj("tree_head")
	proof := p.gets(0, fmt.Sprintf("/api/v1/log/proofs/consistency?first=%d&second=%d", last.Uint("size"), head.Uint("size")), nil)
	if !wire.VerifyConsistency(last.Uint("size"), head.Uint("size"), last.Str("root"), head.Str("root"), proof.Strs("proof")) {
		t.Error("the log has forked")
	}
}

func TestFsckSaysWhatToDoWhenItCannotRepair(t *testing.T) {
	p, _ := published(t)
	p.stop(0)
	p.flip("state/*.sst", `"Fields":["testing"]`) // in the study's round
	p.says(p.fsck(1, "--repair"), `a row under "rounds/" fails its checksum`, "sjnode restore")

	table := must(filepath.Glob(filepath.Join(p.dirs[0], "state/*.sst")))[0]
	flipAt(table, int(must(os.Stat(table)).Size())-4, 0x10) // in its footer, where badger would panic
	before := must(os.ReadFile(table))
	p.says(p.text(2, "run", "--dir", p.dirs[0]), filepath.Base(table), "sjnode fsck")
	p.says(p.fsck(1, "--repair"), "a database that does not open cannot be repaired")
	if !bytes.Equal(must(os.ReadFile(table)), before) {
		t.Error("the damaged table was changed")
	}
	p.fails(2, "failed", "is not a node's directory", "fsck", "--dir", "nowhere")
}

func TestRebuildOfARunningAndAStoppedNode(t *testing.T) {
	p, study := published(t)
	p.stop(1)
	for _, running := range []bool{true, false} {
		if !running {
			p.stop(0)
			check(os.WriteFile(filepath.Join(p.dirs[0], "record/MANIFEST"), []byte("junk"), 0o600))
		}
		if r := p.json(0, "rebuild", "--dir", p.dirs[0]); r["running"] != running || r.Uint("entries") < 4 {
			t.Errorf("got %v", r)
		}
		if p.says(p.fsck(0), "1 held"); !running {
			p.run(0)
		}
		p.eventually("a search finds its claim", func() bool {
			return bytes.Contains(p.call(0, "/api/v1/claims?q=claim", nil).Body, []byte(study.Claims[0]))
		})
	}
}
