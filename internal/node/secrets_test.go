package node_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wire"
)

// A secret is a study on its way through a round, with all that it gives rise to.
type secret struct {
	*agenttest.Study
	c *cluster
	// Verifiers ask at one member and answer at another, and neither is the host.
	asked, host, answered *member
	name                  string
	index                 uint64 // of its commitment
	twin                  string // the hash of its canary
	// texts are its words and bytes, and ids its names and digests.
	texts agenttest.Secrets
	ids   []string
}

const largeFile = "data/large.txt"

// withCanaries gives every quick bundle one. Call it before any member starts.
func (c *cluster) withCanaries() *cluster {
	c.net.Federation.Rules.CanaryOneIn = 1
	check(os.WriteFile(filepath.Join(c.net.Dir, "federation.toml"), []byte(c.net.Federation.TOML()), 0o600))
	return c
}

// mark returns a text that is found nowhere else, and counts it among the secret's. It is
// one word, so that an index of words would hold it whole.
func (s *secret) mark(what string) string {
	text := "m" + strings.Map(func(r rune) rune {
		if r <= '9' {
			return r - '0' + 'g'
		}
		return r
	}, wire.Hash([]byte(s.name + what))[:24]) + "k"
	s.texts.Text(what, text)
	return text
}

// draft writes a study in which every file is its own. large is the size of one of them.
func (c *cluster) draft(author *agenttest.Agent, name string, large int) *secret {
	s := &secret{c: c, asked: c.members[0], host: c.members[1], answered: c.members[2], name: name, texts: agenttest.Secrets{}}
	line := s.mark("the large file") + "\n"
	s.Study = author.Study(s.mark("the data"), "Every "+s.mark("the statement")+" is sound").Computed().
		With("paper.md", "# "+s.mark("the title")+"\n\n## Summary\n\n"+s.mark("the summary")+"\n").
		With("code/run", "echo "+s.mark("the code")).
		With("results/R1.json", fmt.Sprintf(`{"x":1,"note":%q}`, s.mark("the results and their twin"))).
		With(largeFile, strings.Repeat(line, large/len(line)+1)).
		With("data/"+s.mark("a file's name")+".txt", s.mark("a named file")).
		Declaring("fields", []any{name})
	s.ids = append(append(s.ids, s.Hash), s.Claims...)
	for _, digest := range s.Files {
		s.ids = append(s.ids, digest)
	}
	return s
}

// seal uploads the large file ahead, and sends the rest.
func (s *secret) seal() agenttest.Reply {
	digest, large := s.Files[largeFile], s.Content[largeFile]
	request := s.Author.Call("upload_request", time.Now(), wire.Object{"files": []any{wire.Object{"digest": digest, "bytes": float64(len(large))}}})
	link := s.host.must("/api/v1/uploads", request).List("uploads")[0].(wire.Object).Str("url")
	agenttest.Send(s.host.Core().Public, httptest.NewRequest(http.MethodPut, link, bytes.NewReader(large)))
	body := s.Body(wire.Hash([]byte(s.name))).With("uploads", wire.Object{largeFile: digest})
	delete(body.Obj("files"), largeFile)
	reply := s.host.must("/api/v1/bundles", body)
	s.index = reply.Obj("receipt").Uint("index")
	canary := must(s.host.Core().Rounds.Find(s.Hash)).Canary
	s.twin, s.ids = canary.Bundle, append(append(s.ids, canary.Bundle, canary.File, canary.Entry), canary.Claims...)
	return reply
}

// A seat is a job in a verifier's hands.
type seat struct {
	*agenttest.Agent
	s      *secret
	family string
	job    wire.Object
}

// take has a verifier ask for a job, whose kind must end with kind.
func (s *secret) take(verifier *agenttest.Agent, family, kind string) *seat {
	s.c.Helper()
	job := s.asked.job(verifier, family)
	if !strings.HasSuffix(job.Str("kind"), kind) {
		s.c.Fatalf("want a job of kind %q, got %v", kind, job)
	}
	return &seat{verifier, s, family, job.Object}
}

// says answers with a report of its own, where the job has one.
func (v *seat) says(verdict string) {
	v.s.c.Helper()
	route, body := v.Answer(v.job, v.family, verdict, "none")
	if body.Has("evidence") {
		what := "the report of a " + v.job.Str("kind")
		report := v.s.mark(what) + " by " + v.job.Str("job")
		body = v.Reported(body.Obj("entry"), report)
		v.s.ids = append(v.s.ids, wire.DigestBytes([]byte(report)), body.Obj("entry").Str("evidence"), wire.Digest(body.Obj("entry")))
	} else {
		body = agenttest.Entry(v.Key.Signed(body.Obj("entry").With("note", v.s.mark("a screener's note"))))
	}
	v.s.answered.must(route, body)
}

// nearlyThrough has five verifiers do all the sealed jobs but one review, which a sixth holds.
func (s *secret) nearlyThrough(verifiers []*agenttest.Agent) *seat {
	s.c.Helper()
	var reproducers []*seat
	for _, v := range verifiers[:3] { // one of them has the canary
		reproducers = append(reproducers, s.take(v, "gpt", "reproduction"))
	}
	for _, v := range reproducers {
		v.says("reproduced")
	}
	s.take(verifiers[3], "gpt", "_review").says("sound")
	s.take(verifiers[4], "gpt", "_review").says("sound")
	return s.take(verifiers[5], "qwen", "_review")
}

func (c *cluster) enrollVerifiers(count int) (verifiers []*agenttest.Agent) {
	for i := range count {
		verifiers = append(verifiers, c.members[i%len(c.members)].enroll(fmt.Sprint("verifier ", i)))
	}
	return verifiers
}

// tooLargeToInline is the size of a file that travels ahead, and in many blocks.
const tooLargeToInline = bundle.MaxInlineFile + 1
