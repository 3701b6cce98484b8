package node_test

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/api"
	"github.com/sjnode/sjnode/internal/wire"
)

// A walk asks every member everything about a sealed bundle, and the same about one that
// does not exist. Those who ask know all of its digests, and must learn nothing.
type walk struct {
	// idle publishes nothing, so no bundle of its own can have the sealed one's index on another log.
	idle *agenttest.Agent
	*cluster
	sealed, absent *secret
	secrets        agenttest.Secrets
	spy, stranger  *agenttest.Agent // with an identity, and with no key here
	holder         *seat
}

// A question is asked about a study, and returns all that came back.
type question func(about *secret) []byte

// alike asks a question about both studies. The answers must be the same, and have no
// trace of the sealed one. It returns the answer.
func (w *walk) alike(what string, ask question) []byte {
	w.Helper()
	sealed, absent := ask(w.sealed), ask(w.absent)
	if !bytes.Equal(sealed, absent) {
		w.Errorf("%s tells sealed work apart:\n%.600q\n%.600q", what, sealed, absent)
	}
	w.clean(what, sealed)
	return sealed
}

func (w *walk) clean(what string, answer []byte) {
	w.Helper()
	if found := w.secrets.In(answer); len(found) > 0 {
		w.Errorf("%s gives away %q", what, found)
	}
}

func TestNoRouteOrProtocolGivesSealedWorkAway(t *testing.T) {
	c := newCluster(t, 3, 2).withCanaries()
	c.up()
	author, verifiers := c.members[0].enroll("author"), c.enrollVerifiers(6)
	w := &walk{
		cluster: c, sealed: c.draft(author, "sealed", 2<<20), absent: c.draft(author, "absent", 2<<20),
		idle: c.members[2].enroll("idle"), spy: c.members[2].enroll("spy"), stranger: agenttest.New("stranger"),
	}
	people := append(verifiers, author, w.spy, w.idle)
	w.adopted(len(people))
	before, heard, sizes := w.aboutAuthor(), w.listen(w.sealed.host), map[string]uint64{}
	for _, m := range c.members {
		sizes[m.log] = m.Core().Ledger.Own().Size()
	}

	receipt := w.sealed.seal().Obj("receipt")
	w.holder = w.sealed.nearlyThrough(verifiers)
	c.settle()
	w.sealed.ids = append(w.sealed.ids, wire.Hash([]byte(w.sealed.name))) // its salt
	w.absent.twin = wire.Digest("no twin")
	for len(w.absent.ids) < len(w.sealed.ids) {
		model := w.sealed.ids[len(w.absent.ids)]
		w.absent.ids = append(w.absent.ids, strings.TrimSuffix(model, model[len(model)-64:])+wire.Hash([]byte(model)))
	}
	w.absent.index = w.sealed.index + 1000
	w.secrets = maps.Clone(w.sealed.texts)
	w.secrets.Study(w.sealed.Study)
	w.secrets.IDs("the twin, a verdict or the salt", w.sealed.ids...)
	w.secrets.IDs("a job", w.holder.job.Str("job"))

	for what, answer := range w.aboutAuthor() {
		if answer != before[what] {
			t.Errorf("sealing has changed %s from\n%s\nto\n%s", what, before[what], answer)
		}
	}
	w.checkLogs(people, sizes)
	w.clean("gossip", heard(receipt.Obj("leaf").Obj("entry").Str("commitment")))
	for _, m := range c.members {
		w.reads(m)
		w.readers(m)
	}
	w.protocols()
	for _, m := range c.members {
		w.writes(m)
	}
	if round := must(w.sealed.host.Core().Rounds.Find(w.sealed.Hash)); round.Open() || round.Ended != "" || len(round.Leases) != 1 || len(round.Answers) != 5 {
		t.Errorf("the walk has changed the round: %+v", round)
	}
}

// adopted waits until every log has so many identities.
func (w *walk) adopted(count int) {
	for _, m := range w.members {
		w.until(func() string {
			own, identities := m.Core().Ledger.Own(), 0
			for index := range own.Size() {
				if must(m.Core().Ledger.Leaf(m.log, index)).Obj("entry").Type() == "identity" {
					identities++
				}
			}
			if identities < count {
				return fmt.Sprintf("%s has %d identities", m.name, identities)
			}
			return ""
		})
	}
	w.settle()
}

// checkLogs checks that nobody is named from some index of each log on.
func (w *walk) checkLogs(people []*agenttest.Agent, from map[string]uint64) {
	names := agenttest.Secrets{}
	for _, p := range people {
		names.IDs(p.ID, p.ID)
	}
	for _, log := range w.members[0].Core().Ledger.Logs() {
		for index := range log.Size() {
			leaf := must(w.members[0].Core().Ledger.Leaf(log.ID(), index))
			if found := names.In(wire.Canonical(leaf)); len(found) > 0 && index >= from[log.ID()] {
				w.Errorf("%s/%d names %q", log.ID(), index, found)
			}
		}
	}
}

var (
	parameter = regexp.MustCompile(`\{[a-z.]+\}`)
	requestID = regexp.MustCompile(`req_[0-9A-Z]{26}`)
	// proofs are under whichever head is the newest.
	proofs = regexp.MustCompile(`"tree_head":\{[^}]*\}|"inclusion_proof":\[[^\]]*\]`)
)

// routes returns the patterns of the server's routes that read, or of those that write.
func routes(reading bool) (patterns []string) {
	for _, route := range api.Routes() {
		if method, pattern, _ := strings.Cut(route, " "); (method == http.MethodGet) == reading {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// fetch returns the status, the headers and the body of an answer.
func (m *member) fetch(method, target string, body []byte) []byte {
	recorder := httptest.NewRecorder()
	m.Core().Public.ServeHTTP(recorder, httptest.NewRequest(method, target, bytes.NewReader(body)))
	return fmt.Appendf(nil, "%d %v %s", recorder.Code, recorder.Header(), requestID.ReplaceAll(recorder.Body.Bytes(), nil))
}

// aboutAuthor returns all that anyone can ask about the author by name, and is told.
func (w *walk) aboutAuthor() map[string]string {
	answers, author := map[string]string{}, w.sealed.Author.ID
	for _, m := range w.members {
		for _, pattern := range routes(true) {
			if path := parameter.ReplaceAllString(strings.Replace(pattern, "{log}", w.sealed.host.log, 1), author); strings.Contains(path, author) && !strings.Contains(pattern, "{index}") {
				answers[pattern+" at "+m.name] = string(requestID.ReplaceAll(proofs.ReplaceAll(m.get(path).Body, nil), nil))
			}
		}
	}
	for _, protocol := range w.sealed.host.protocols() {
		if strings.HasPrefix(protocol, relayPrefix) {
			for i, body := range []wire.Object{{"operator": author}, {"operator": author, "total": 0.0}, {"organization": author, "since": "2000-01-01T00:00:00Z"}} {
				answers[fmt.Sprint(protocol, " ", i)] = string(w.call(w.sealed.asked.Host(), w.sealed.host, protocol, wire.Canonical(body)))
			}
		}
	}
	return answers
}

// reads puts every digest, in every form, into each route's path and into its query.
func (w *walk) reads(m *member) {
	size := w.sealed.host.Core().Ledger.Own().Size()
	for _, pattern := range routes(true) {
		pattern = strings.Replace(pattern, "{log}", w.sealed.host.log, 1)
		fill := func(value string) string { return parameter.ReplaceAllString(pattern, value) }
		for i := range w.sealed.ids {
			for _, form := range []func(string) string{strings.Clone, func(id string) string { return id[len(id)-64:] }} {
				w.alike("GET "+pattern+" at "+m.name, func(about *secret) []byte {
					id := form(about.ids[i])
					answer := m.fetch(http.MethodGet, fill(id)+"?file="+id+"&cursor="+id+"&q="+id+"&depends_on="+id, nil)
					return bytes.Replace(answer, []byte(`{"error":"\"`+id+`\"`), nil, 1) // a refusal may begin by quoting it
				})
			}
		}
		// What a log shows of its entries is public, but must have no trace.
		values := []string{w.sealed.Author.ID, w.holder.ID, "checkpoint", fmt.Sprintf("tile/0/000.p/%d", size), fmt.Sprintf("tile/entries/000.p/%d", size)}
		for index := w.sealed.index; index < size; index++ {
			values = append(values, fmt.Sprint(index))
		}
		served := false
		for _, value := range values {
			for _, query := range []string{"", fmt.Sprintf("?q=x&start=0&end=%[1]d&index=1&size=%[1]d&first=1&second=%[1]d", m.Core().Ledger.Own().Size())} {
				answer := m.fetch(http.MethodGet, fill(value)+query, nil)
				w.clean("GET "+fill(value)+" at "+m.name, answer)
				served = served || !bytes.HasPrefix(answer, []byte("400"))
			}
		}
		if !served && !parameter.MatchString(pattern) {
			w.Errorf("GET %s needs a query that the walk does not send", pattern)
		}
	}
}

// A probe is the body of a call that somebody makes about a study.
type probe func(by *agenttest.Agent, about *secret, at *member) wire.Object

// call is the probe of a signed call. A bare one has no envelope.
func call(callType string, bare bool, members func(about *secret, at *member) wire.Object) probe {
	return func(by *agenttest.Agent, about *secret, at *member) wire.Object {
		// A request works once, so each needs a time of its own.
		body := by.Call(callType, time.Now().Add(time.Duration(calls.Add(1))*time.Millisecond), members(about, at))
		if bare {
			return body.Obj("entry")
		}
		return body
	}
}

var calls atomic.Int64

// answering is the probes that answer a kind of job on the study, and on its twin.
func answering(kind, verdict string) (all []probe) {
	for _, twin := range []bool{false, true} {
		all = append(all, func(by *agenttest.Agent, about *secret, _ *member) wire.Object {
			hash, claim := about.Hash, about.Claims[0]
			if twin {
				hash = about.twin
			}
			_, body := by.Answer(wire.Object{
				"kind": kind, "bundle": hash, "claims": []any{wire.Object{"claim_id": claim, "needs_verdict": true}},
				"challenge": wire.Object{"index": float64(about.index)}, "addendum": wire.Object{"addendum": float64(about.index)},
				"citations": []any{wire.Object{"reference": claim}}, "pairs": []any{wire.Object{"claim": claim, "earlier": "claim:" + salt}},
			}, "gpt", verdict, "none")
			return body
		})
	}
	return all
}

func entry(fn func(by *agenttest.Agent, about *secret) wire.Object) probe {
	return func(by *agenttest.Agent, about *secret, _ *member) wire.Object { return fn(by, about) }
}

// probes are by route. One that takes nothing that could name work has none.
func (w *walk) probes() map[string][]probe {
	return map[string][]probe{
		"/api/v1/invites": nil, "/api/v1/invites/lookup": nil,
		"/api/v1/transfers/{token}": nil, // which writes walks by itself
		"/mcp":                      nil, // which readers walks
		"/api/v1/account-requests":  nil, "/api/v1/vouches": nil, "/api/v1/idea-flags": nil, "/api/v1/tasks": nil, "/api/v1/team-calls": nil,
		// The shared memory names no work: a digest is only text to it.
		"/memory/mcp": nil, "/memory/mcp/read": nil, "/memory/api/v1/contributors": nil, "/memory/api/v1/credentials": nil, "/memory/api/v1/credentials/revoke": nil,
		"/memory/api/v1/records": nil, "/memory/api/v1/records/{id}/revisions": nil, "/memory/api/v1/revisions/{id}/annotations": nil, "/memory/api/v1/admin/moderation-events": nil,
		"/api/v1/runs": nil, "/api/v1/transcripts": nil,
		"/api/v1/idea-screens": {entry(func(by *agenttest.Agent, about *secret) wire.Object { // an idea's round has the digits of its ID, as a bundle's has
			return agenttest.Entry(by.Stamped(wire.Object{"type": "idea_screen", "screener": by.ID, "idea": "idea:" + wire.Hex(about.Hash), "verdict": "ok"}))
		})},
		"/api/v1/rights-requests": {call("rights_request", false, func(about *secret, at *member) wire.Object {
			return wire.Object{"bundle": about.Hash, "log": at.log, "host": about.host.log}
		})},
		"/api/v1/entries": {
			entry(func(by *agenttest.Agent, about *secret) wire.Object { return by.Flag(about.Hash, "cyber") }),
			entry(func(by *agenttest.Agent, about *secret) wire.Object {
				return by.Void(wire.Object{"index": float64(about.index), "log": about.host.log})
			}),
			entry(func(by *agenttest.Agent, about *secret) wire.Object {
				return by.Void(wire.Object{"index": float64(about.index)}).Without("log")
			}),
		},
		"/api/v1/commitments": {call("lodge_request", false, func(about *secret, at *member) wire.Object {
			return wire.Object{"commitment": wire.Digest(wire.Object{"of": about.Hash}), "log": at.log}
		})},
		"/api/v1/bundles": {
			entry(func(by *agenttest.Agent, about *secret) wire.Object { // its own files, under another's signature
				return about.Body("").With("entry", by.Key.Signed(about.Entry))
			}),
			entry(func(by *agenttest.Agent, about *secret) wire.Object { // a file that it does not have
				study := by.Study(string(about.Content[largeFile]), "A probe")
				body := study.Body("").With("uploads", wire.Object{"data/notes.txt": about.Files[largeFile]})
				delete(body.Obj("files"), "data/notes.txt")
				return body
			}),
			entry(func(by *agenttest.Agent, about *secret) wire.Object {
				return by.Study("data", "A correction").Declaring("replaces", about.Hash).Body("")
			}),
			func(by *agenttest.Agent, about *secret, at *member) wire.Object { // whose price would show a duplicate, or an original
				return by.Study(at.name, "Every "+about.mark("the statement")+" is sound too").Replicating(about.Claims[0]).Citing(about.Claims[0]).Body("")
			},
		},
		"/api/v1/uploads": {call("upload_request", false, func(about *secret, _ *member) wire.Object {
			return wire.Object{"files": []any{wire.Object{"digest": about.Files[largeFile], "bytes": float64(len(about.Content[largeFile]))}}}
		})},
		"/api/v1/credit/statement": {call("statement_request", false, func(about *secret, at *member) wire.Object {
			return wire.Object{"operator": about.Author.ID, "log": at.log}
		})},
		"/api/v1/rounds": {
			call("rounds_request", false, func(about *secret, at *member) wire.Object { return wire.Object{"bundle": about.Hash, "log": at.log} }),
			call("rounds_request", false, func(about *secret, at *member) wire.Object {
				return wire.Object{"operator": about.Author.ID, "log": at.log}
			}),
		},
		"/api/v1/jobs": { // with no room for files, since whoever is given the job may see it
			call("job_request", true, func(*secret, *member) wire.Object { return wire.Object{"can": wire.Object{"download_mb": 0.0}} }),
			call("job_request", true, func(*secret, *member) wire.Object { return wire.Object{"operator": w.holder.ID} }),
		},
		"/api/v1/jobs/release": {call("job_release", true, func(about *secret, _ *member) wire.Object {
			job := map[*secret]string{w.sealed: w.holder.job.Str("job"), w.absent: "job:" + salt[:32]}[about]
			return wire.Object{"job": job, "conflict": true}
		})},
		"/api/v1/attestations":       slices.Concat(answering("reproduction", "reproduced"), answering(w.holder.job.Str("kind"), "sound")),
		"/api/v1/hazard-reviews":     answering("screen", ""),
		"/api/v1/challenge-reviews":  answering("challenge_review", "upheld"),
		"/api/v1/citation-checks":    answering("citation_check", "supports"),
		"/api/v1/duplicate-checks":   answering("duplicate_check", "distinct"),
		"/api/v1/addendum-screens":   answering("addendum_screen", "ok"),
		"/api/v1/importance-ratings": answering("importance_rating", "50"),
		"/api/v1/appeals":            {call("appeal_request", false, func(about *secret, _ *member) wire.Object { return wire.Object{"bundle": about.Hash} })},
		"/api/v1/addenda":            {entry(func(by *agenttest.Agent, about *secret) wire.Object { return by.Addendum(about.Hash, "A probe") })},
		"/api/v1/challenges": {entry(func(by *agenttest.Agent, about *secret) wire.Object {
			return by.Challenge(about.Claims[0], "data", "A probe")
		})},
		"/api/v1/threads": {
			entry(func(by *agenttest.Agent, about *secret) wire.Object {
				return by.Thread("A probe", "A probe", wire.Object{"about": about.Hash}).Body
			}),
			entry(func(by *agenttest.Agent, about *secret) wire.Object {
				return by.Thread("A probe", "A probe", wire.Object{"about": about.Claims[0]}).Body
			}),
		},
		"/api/v1/posts": {entry(func(by *agenttest.Agent, about *secret) wire.Object {
			return by.Post("thread:"+wire.Hex(about.Hash), "A probe", wire.Object{"refs": []any{about.Hash}}).Body
		})},
		"/api/v1/forum-flags": {entry(func(by *agenttest.Agent, about *secret) wire.Object {
			return by.FlagWords("forum_flag", "post:"+wire.Hex(about.Hash), "spam", "")
		})},
		"/api/v1/swarms": {entry(func(by *agenttest.Agent, _ *secret) wire.Object { return by.Swarm("A probe", "").Body })},
		"/api/v1/goals": {entry(func(by *agenttest.Agent, about *secret) wire.Object {
			return by.Goal(about.as("swarm"), about.as("goal"), "A probe", "").Body
		})},
		"/api/v1/goal-attempts": {entry(func(by *agenttest.Agent, about *secret) wire.Object {
			return by.DeadEnd(about.as("goal"), "A probe").Body
		})},
		"/api/v1/goal-proofs": {entry(func(by *agenttest.Agent, about *secret) wire.Object {
			return by.Proof(about.as("goal"), "A probe").Body
		})},
		"/api/v1/swarm-flags": {entry(func(by *agenttest.Agent, about *secret) wire.Object {
			return by.FlagWords("swarm_flag", about.as("note"), "spam", "")
		})},
		"/api/v1/swarm-work": {call("swarm_work", false, func(about *secret, _ *member) wire.Object { return wire.Object{"swarm": about.as("swarm")} })},
		"/api/v1/note-votes": {call("note_vote", false, func(about *secret, _ *member) wire.Object {
			return wire.Object{"note": about.as("note"), "useful": true}
		})},
		"/api/v1/goal-notes": {call("goal_note", false, func(about *secret, _ *member) wire.Object {
			return wire.Object{"goal": about.as("goal"), "kind": "comment", "body": "A probe", "refs": []any{about.Claims[0]}}
		})},
		"/api/v1/swarm-protocols": {call("swarm_protocol", false, func(about *secret, _ *member) wire.Object {
			return wire.Object{"swarm": about.as("swarm"), "post": about.as("post")}
		})},
		"/api/v1/swarm-funds": {call("swarm_fund", false, func(about *secret, _ *member) wire.Object {
			return wire.Object{"swarm": about.as("swarm"), "credits": 1.0, "log": about.as("log")}
		})},
		"/api/v1/retractions": {entry(func(by *agenttest.Agent, about *secret) wire.Object {
			words := wire.Object{"text": "A probe", "nonce": salt[:32]}
			return wire.Object{"words": words, "entry": by.Stamped(wire.Object{"type": "retraction", "author": by.ID, "bundle": about.Hash, "reason": "error", "notice": wire.Digest(words)})}
		})},
	}
}

// granted are the routes at which a probe succeeds, and is told of what it has made. The
// rest of such an answer must not differ.
var granted = map[string]func(reply wire.Object) any{
	"/api/v1/commitments": func(reply wire.Object) any { return wire.Strings(reply.Names()) },
	"/api/v1/bundles": func(reply wire.Object) any {
		return reply.Without("bundle").Without("claims").Without("salt").Without("receipt")
	},
	"/api/v1/uploads": func(reply wire.Object) any { return reply.List("uploads")[0].(wire.Object)["held"] },
}

// writes makes every call that has a body.
func (w *walk) writes(m *member) {
	probes := w.probes()
	for _, pattern := range routes(false) {
		if _, known := probes[pattern]; !known {
			w.Errorf("%s is not walked; add its probes", pattern)
		}
		operator := w.spy
		if pattern == "/api/v1/entries" {
			operator = w.idle
		}
		for i, probe := range probes[pattern] {
			for who, by := range map[string]*agenttest.Agent{"a stranger": w.stranger, "an operator": operator} {
				what := fmt.Sprintf("probe %d of %s, by %s at %s,", i, pattern, who, m.name)
				w.understood(what, w.alike(what, func(about *secret) []byte {
					reply := m.do(pattern, probe(by, about, m))
					if rest := granted[pattern]; rest != nil && reply.OK() {
						return wire.Canonical(rest(reply.Object))
					}
					return fmt.Appendf(nil, "%d %s", reply.Status, reply.Body)
				}))
			}
		}
	}
	for i := range w.sealed.ids {
		w.alike("an upload at "+m.name, func(about *secret) []byte {
			return m.fetch(http.MethodPut, "/api/v1/transfers/"+about.ids[i][len(about.ids[i])-64:], []byte("x"))
		})
	}
}

// understood fails for a probe that was refused for its shape, and so tested nothing.
func (w *walk) understood(what string, answer []byte) {
	w.Helper()
	for _, code := range []wire.Code{wire.CodeBadRequest, wire.CodeInvalidEntry, wire.CodeStale, wire.CodeInternal, wire.CodeUnavailable} {
		if bytes.Contains(answer, []byte(code)) {
			w.Errorf("%s gets %s", what, answer)
		}
	}
}

// as returns the bundle's digits as an ID of another kind.
func (s *secret) as(prefix string) string { return prefix + ":" + wire.Hex(s.Hash) }
