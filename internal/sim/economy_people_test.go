package sim

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/identity"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

var (
	families   = []string{"claude", "gpt", "qwen"}
	everything = wire.Object{"ideas": true, "minutes": 2000.0, "gpu": true, "software": []any{"lean4", "matlab"}, "unfiltered": []any{"cyber"}}
)

type person struct {
	*agenttest.Agent
	name, organization string
	home               *machine
	job                *job
	busy, banned       bool
	// disowned is set once a recovery may have taken back some of its work.
	disowned bool
	// next is a key that it may or may not have rotated to.
	next *wire.Key
}

// A paper is a study that was sent, with what an honest verifier finds in it.
type paper struct {
	*agenttest.Study
	name, family, salt, hazard string
	by                         *person
	flawed, slow               bool
	receipts                   []wire.Object
}

// A job is as its verifier saw it, with what came of it.
type job struct {
	wire.Object
	by            *person
	family        string
	asked         *machine
	manner, route string
	verdict       string
	answer        wire.Object // nil until one is sent
	taken         bool        // it was acknowledged
	refusals      int
}

func (e *economy) add(p *person) *person {
	e.people = append(e.people, p)
	e.note("%s is %s, of %s", p.name, p.ID, p.organization)
	return p
}

// hire adds a person who is an organization, while nothing is broken.
func (e *economy) hire() *person {
	name, home := e.name("person"), e.anywhere()
	return e.add(&person{Agent: e.enroll(home, name), name: name, organization: name, home: home})
}

// join adds a person to one of two organizations, which prove themselves by a domain.
func (e *economy) join() {
	name := e.name("person")
	p := &person{Agent: agenttest.New(name), name: name, organization: oneOf(e, "one-lab.org", "other-lab.org"), home: e.anywhere()}
	proof := p.Key.Signed(wire.Object{"type": "identity", "kind": "domain", "operator": p.ID, "domain": p.organization})
	if e.try(p.home, "key", name, "/api/v1/entries", p.Registration(p.home.log)) && e.try(p.home, "domain", name, "/api/v1/entries", agenttest.Entry(proof)) {
		e.add(p)
	}
}

// anyDomain finds every key published at every domain.
type anyDomain struct{ identity.Resolver }

func (anyDomain) Domain(_ context.Context, domain, _ string) (string, error) { return domain, nil }

// somebody picks a person who is not known to be banned, or now and then any.
func (e *economy) somebody() *person {
	if p := among(e, e.people, func(p *person) bool { return !p.banned }); p != nil && !e.oneIn(20) {
		return p
	}
	return oneOf(e, e.people...)
}

func (e *economy) grant() {
	p := e.somebody()
	e.try(e.anywhere(), "grant", p.name, "/admin/grants", wire.Object{"operator": p.ID, "amount": 50.0, "reference": e.name("grant")})
}

func (e *economy) rotate() {
	p := e.somebody()
	if p.next == nil {
		p.next = agenttest.Key(e.name("key"))
	}
	if next := p.next; e.try(e.anywhere(), "rotation", p.name, "/api/v1/entries", agenttest.Entry(p.Rotation(next))) {
		p.Key, p.next = next, nil
	}
}

// sanction bans an author, or recovers its key and disowns what it did lately.
func (e *economy) sanction() {
	p := e.somebody()
	if sealed := e.paper(isSealed); sealed != nil && e.oneIn(2) {
		p = sealed.by
	}
	if e.oneIn(3) {
		p.banned = e.try(p.home, "ban", p.name, "/admin/bans", wire.Object{"operator": p.ID}) || p.banned
		return
	}
	if p.home.Core == nil {
		return
	}
	p.disowned = true
	size := p.home.Ledger.Own().Size()
	next, since := agenttest.Key(e.name("key")), size-e.random.Uint64N(min(size, 60))
	if e.try(p.home, "recovery", p.name, "/admin/recoveries", wire.Object{"operator": p.ID, "key": next.Public(), "since": float64(since)}) {
		p.Key, p.next = next, nil
	}
}

func isSealed(r *hostedRound) bool { return !r.Open() && r.Ended == "" }
func isUp(r *hostedRound) bool     { return r.Open() && r.Ended == "" }

// paper picks one that has a round that fits, or returns nil.
func (e *economy) paper(fits func(*hostedRound) bool) *paper {
	return among(e, e.papers, func(p *paper) bool { return slices.ContainsFunc(e.accounts.of(p), fits) })
}

func (e *economy) draft(by *person) *paper {
	p := &paper{name: e.name("paper"), by: by, family: oneOf(e, families...), hazard: "none"}
	statements := []string{fmt.Sprintf("Unrelated%d finding%d holds%d", e.count, e.count, e.count)}
	if e.oneIn(3) {
		statements[0] = fmt.Sprint("Copper wires conduct better in cold rooms, says sample ", e.count)
	}
	if e.oneIn(3) {
		statements = append(statements, fmt.Sprintf("Second%d thought%d", e.count, e.count))
	}
	p.Study = by.Study("The data of "+p.name, statements...).Declaring("model_families", []any{p.family})
	return p
}

func (e *economy) submit() {
	p := e.draft(e.somebody())
	switch shape := e.random.IntN(10); {
	case shape < 5:
		p.Study, p.flawed, p.slow = p.Computed(), e.oneIn(3), e.oneIn(6)
		if e.oneIn(3) {
			p.Study = p.Declaring("compute", oneOf(e,
				wire.Object{"minutes": 50.0, "gpu": false}, wire.Object{"minutes": 90.0, "gpu": true, "software": []any{"matlab"}}, wire.Object{"minutes": 1441.0, "gpu": false}))
		}
	case shape < 7:
		p.Study = p.Measured(oneOf(e, 0.5, 3))
	case shape < 9:
		p.Study = p.Proved()
	}
	if earlier := e.paper(isUp); earlier != nil && e.oneIn(2) {
		if p.Study = p.Citing(earlier.Claims[0]); e.oneIn(2) {
			p.Study = p.Resting(earlier.Claims[0])
		}
	}
	if e.oneIn(7) {
		p.hazard = oneOf(e, "cyber", "csam", "private_data", "copyright")
	}
	e.send(p)
}

func (e *economy) replicate() {
	original := e.paper(func(r *hostedRound) bool { return isUp(r) && r.Left("replication") > 0 })
	if original == nil {
		p := e.draft(e.somebody())
		p.Study = p.Measured(2)
		e.send(p)
		return
	}
	p := e.draft(e.somebody())
	p.Study, p.flawed = p.Replicating(original.Claims[0]), e.oneIn(5)
	e.send(p)
}

// correct sends a new version, which keeps the claims or changes what they rest on.
func (e *economy) correct() {
	old := e.paper(func(r *hostedRound) bool { return isUp(r) && (failed(r) || e.oneIn(3)) })
	if old == nil {
		return
	}
	p := &paper{name: e.name("paper"), by: old.by, family: old.family, hazard: "none"}
	study := *old.Study
	study.Key = p.by.Key
	p.Study = study.Declaring("operator_key_digest", wire.KeyDigest(study.Key.Public())).Declaring("replaces", old.Hash).
		With("paper.md", "# "+p.name+"\n\n## Summary\n\nSaid better.\n")
	if e.oneIn(2) {
		p.flawed = old.flawed
	} else {
		p.Study = p.With("data/notes.txt", "The data of "+p.name)
	}
	if e.note("%s corrects %s", p.name, old.name); e.send(p) {
		e.happened["correction"] = true
	}
}

// resubmit sends a sealed bundle again, perhaps to a second host.
func (e *economy) resubmit() {
	if p := e.paper(isSealed); p != nil {
		e.send(p)
	}
}

func (e *economy) send(p *paper) bool {
	if p.salt == "" {
		p.salt, e.papers = wire.Hash([]byte(p.name)), append(e.papers, p)
		e.note("%s is %s, by %s with %s: flawed %v, slow %v, hazard %s", p.name, p.Hash, p.by.name, p.family, p.flawed, p.slow, p.hazard)
	}
	m, body := e.anywhere(), p.Body(p.salt)
	if e.oneIn(4) && e.upload(m, p, "data/notes.txt") {
		delete(body.Obj("files"), "data/notes.txt")
		body["uploads"] = wire.Object{"data/notes.txt": p.Files["data/notes.txt"]}
	}
	reply := e.call(m, "sending "+p.name, "/api/v1/bundles", body)
	if reply.OK() {
		p.receipts = append(p.receipts, reply.Obj("receipt"))
	}
	return reply.OK()
}

func (e *economy) upload(m *machine, p *paper, path string) bool {
	files := []any{wire.Object{"digest": p.Files[path], "bytes": float64(len(p.Content[path]))}}
	reply := e.call(m, "room for "+p.name, "/api/v1/uploads", p.by.Call("upload_request", time.Now(), wire.Object{"files": files}))
	if !reply.OK() {
		return false
	}
	reply = agenttest.Send(m.Public, httptest.NewRequest(http.MethodPut, reply.List("uploads")[0].(wire.Object).Str("url"), bytes.NewReader(p.Content[path])))
	if reply.OK() {
		e.happened["upload"] = true
	} else if !m.fuse.blown() {
		e.t.Errorf("uploading for %s: %v", p.name, reply)
	}
	return reply.OK()
}

func (e *economy) void() {
	if p := e.paper(isSealed); p != nil && len(p.receipts) > 0 {
		e.try(e.anywhere(), "void", p.name, "/api/v1/entries", p.by.Void(p.receipts[0]))
	}
}

func (e *economy) withdraw() {
	if p := e.paper(func(r *hostedRound) bool { return r.Ended == "" }); p != nil && e.oneIn(2) {
		e.try(e.accounts.of(p)[0].host, "withdrawal", p.name, "/admin/withdrawals", wire.Object{"bundle": p.Hash, "reason": "unlawful"})
	}
}

func (e *economy) retract() {
	p := e.paper(isUp)
	switch {
	case p == nil:
	case e.oneIn(3):
		e.try(e.accounts.of(p)[0].host, "retraction", p.name, "/admin/retractions", wire.Object{"bundle": p.Hash, "reason": "misconduct", "notice": "It was found out."})
	default:
		words := wire.Object{"text": "It was wrong.", "nonce": p.salt[:32]}
		entry := p.by.Stamped(wire.Object{"type": "retraction", "author": p.by.ID, "bundle": p.Hash, "reason": "error", "notice": wire.Digest(words)})
		e.try(e.anywhere(), "retraction", p.name, "/api/v1/retractions", wire.Object{"entry": entry, "words": words})
	}
}

func (e *economy) flag() {
	if p := e.paper(isUp); p != nil {
		concern := oneOf(e, "cyber", "csam", "private_data")
		if e.oneIn(3) { // the screens missed it
			p.hazard = concern
		}
		e.try(e.anywhere(), "flag", p.name, "/api/v1/entries", e.somebody().Flag(p.Hash, concern))
	}
}

func (e *economy) challenge() {
	if p := e.paper(isUp); p != nil {
		p.flawed = p.flawed || e.oneIn(3)
		ground := oneOf(e, "reproduction", "counterexample", "data", "integrity")
		e.try(e.anywhere(), "challenge", p.name, "/api/v1/challenges", e.somebody().Challenge(oneOf(e, p.Claims...), ground, e.name("objection")))
	}
}

func failed(r *hostedRound) bool {
	return len(slices.DeleteFunc(r.Done("reproduction"), func(a rules.Answer) bool { return a.Verdicts[r.Claims[0].ID] != "mismatch" })) >= rules.Quorum
}

// appeal has an author appeal, or else publish what will give it cause to.
func (e *economy) appeal() {
	p := e.paper(func(r *hostedRound) bool {
		return isUp(r) && (failed(r) && !r.Closed && r.Appeal == nil || e.oneIn(20))
	})
	if p == nil {
		p = e.draft(e.somebody())
		p.Study, p.flawed = p.Computed(), true
		e.send(p)
		return
	}
	p.flawed = p.flawed && e.oneIn(3) // or the first verifiers were wrong
	e.try(e.anywhere(), "appeal", p.name, "/api/v1/appeals", p.by.Call("appeal_request", time.Now(), wire.Object{"bundle": p.Hash}))
}

func (e *economy) addendum() {
	if p := e.paper(isUp); p != nil {
		e.try(e.anywhere(), "addendum", p.name, "/api/v1/addenda", p.by.Addendum(p.Hash, e.name("afterthought")))
	}
}

// work has somebody take a job, and most often finish it at once.
func (e *economy) work() {
	p := among(e, e.people, func(p *person) bool { return !p.busy && (!p.banned || e.oneIn(5)) })
	if p == nil {
		return
	}
	p.busy = true
	defer func() { p.busy = false }()
	if p.job == nil && (!e.ask(p, oneOf(e, families...), oneOf(e, everything, everything, wire.Object{})) || e.oneIn(5)) {
		return
	}
	switch luck := e.random.IntN(40); {
	case luck < 1:
		e.note("%s forgets its job", p.name)
		p.job = nil
	case luck < 3:
		reason := oneOf(e, wire.Object{"conflict": true}, wire.Object{"blocked": "cyber", "job": p.job.Str("job")})
		if e.call(e.anywhere(), p.name+" hands back", "/api/v1/jobs/release", p.Call("job_release", time.Now(), reason).Obj("entry")).OK() {
			e.happened["handed back"] = true
		}
		p.job = nil
	case luck < 5:
		e.answer(p, "unable")
	case luck < 8 || e.subject(p.job) == nil && luck < 20:
		e.answer(p, "mistaken")
	default:
		e.answer(p, "honest")
	}
}

// ask reports whether a person was given a job.
func (e *economy) ask(p *person, family string, can wire.Object) bool {
	e.mu.Unlock()
	<-time.After(time.Millisecond) // a request works once, so each needs a time of its own
	e.mu.Lock()
	m := e.anywhere()
	reply := e.call(m, p.name+" asks", "/api/v1/jobs", p.Call("job_request", time.Now(), wire.Object{"model_family": family, "can": can}).Obj("entry"))
	id := reply.Str("job")
	if id == "" {
		if reply.OK() { // which is most of them
			e.journal = e.journal[:len(e.journal)-1]
		}
		return false
	}
	if reply.Has("qualification") {
		return e.sit(p, family, reply) && e.ask(p, family, can)
	}
	if e.jobs[id] == nil {
		// If a reply was lost, the job is for the family that asked then.
		e.jobs[id] = &job{Object: reply.Without("files"), by: p, family: e.accounts.seat(id).Family, asked: m}
		if reply.Uint("served") == 1 && e.jobs[id].family != family {
			e.t.Errorf("%s was asked for as %s, and is held as %s", id, family, e.jobs[id].family)
		}
	}
	p.job = e.jobs[id]
	if p.job.by != p || p.job.taken || reply.Uint("credits") != p.job.Uint("credits") {
		e.t.Errorf("%s, which %s had for %d credits, is given to %s as %v", id, p.job.by.name, p.job.Uint("credits"), p.name, reply)
	}
	e.note("%s has %s, a %s of %.15s for %d", p.name, id, reply.Str("kind"), reply.Str("bundle"), reply.Uint("credits"))
	return true
}

// sit answers a test item, and reports whether to ask for more at once.
func (e *economy) sit(p *person, family string, item agenttest.Reply) bool {
	route, body := itemAnswer(e.t, p.Agent, item.Object, family, "test", !e.oneIn(6))
	if item.Uint("served") > 1 { // a reply was lost, so it may be another family's
		route, body = "/api/v1/jobs/release", p.Call("job_release", time.Now(), wire.Object{"conflict": true, "job": item.Str("job")}).Obj("entry")
	}
	return e.call(e.anywhere(), p.name+" sits an item", route, body).OK() && !e.oneIn(4)
}

// subject returns the paper that a job is on, or nil for a canary.
func (e *economy) subject(j *job) *paper {
	if j.Has("idea") {
		return e.ideas[wire.Hex(j.Obj("idea").Str("idea"))]
	}
	return e.paperOf(j.Str("bundle") + j.Obj("addendum").Str("bundle"))
}

func (e *economy) paperOf(hash string) *paper {
	if i := slices.IndexFunc(e.papers, func(p *paper) bool { return p.Hash == hash }); i >= 0 {
		return e.papers[i]
	}
	return nil
}

// verdicts are for sound work, for flawed work, and from a verifier that is unable.
var verdicts = map[string][3]string{
	"reproduction":      {"reproduced", "mismatch", "could_not_run"},
	"proof_check":       {"passed", "failed", "could_not_run"},
	"replication_match": {"matched", "mismatched", "could_not_judge"},
	"challenge_review":  {"rejected", "upheld", "could_not_judge"},
	"citation_check":    {"supports", "does_not_support", "could_not_access"},
	"duplicate_check":   {"distinct", "restates", "could_not_judge"},
	"addendum_screen":   {"ok", "block", "ok"},
	"idea_screen":       {"ok", "block", "ok"},
	"importance_rating": {"60", "15", "100"},
	"screen":            {},
	"hazard_review":     {},
}

// answer sends the answer to a person's job: the same one, if it has tried before.
func (e *economy) answer(p *person, manner string) {
	j := p.job
	if e.accounts.ambiguous(j.Str("job")) {
		p.job = nil
		return
	}
	if j.answer == nil {
		e.compose(j, manner)
	}
	m, body := e.anywhere(), j.answer
	if body.Has("entry") { // its key may have changed
		body = body.With("entry", p.Key.Signed(body.Obj("entry")))
	} else {
		body = p.Key.Signed(body)
	}
	reply := e.call(m, fmt.Sprintf("%s answers %s, %s: %s", p.name, j.Str("job"), j.manner, j.verdict), j.route, body)
	if reply.Status < http.StatusInternalServerError {
		p.job = nil
		if !reply.OK() {
			j.refusals++
		}
	}
	if reply.OK() {
		j.taken, e.happened["answer: "+j.manner] = true, true
		if host := e.accounts.seat(j.Str("job")).round.host; host != m && host != j.asked && m != j.asked {
			e.happened["answer: away from the host"] = true
		}
	}
}

func (e *economy) compose(j *job, manner string) {
	kind, p := j.Str("kind"), e.subject(j)
	if p == nil {
		p = &paper{flawed: true, hazard: "none"}
	}
	choices, known := verdicts[kind]
	if rules.IsReview(kind) {
		choices = [3]string{"sound", "major_issues", "could_not_judge"}
	} else if !known {
		e.t.Errorf("nobody knows how to answer a %s", kind)
	}
	if p.slow && kind == "reproduction" {
		manner = "over budget"
	}
	hazard := p.hazard
	switch j.manner, j.verdict = manner, choices[0]; {
	case manner == "unable" || manner == "over budget" && e.oneIn(2):
		j.verdict = choices[2]
	case p.flawed != (manner == "mistaken"):
		j.verdict = choices[1]
	}
	switch {
	case kind == "addendum_screen":
		hazard = map[string]string{"ok": "none", "block": "cyber"}[j.verdict]
	case manner == "mistaken" && (j.verdict == "" || e.oneIn(4)):
		if hazard = "none"; p.hazard == "none" {
			hazard = oneOf(e, "cyber", "cyber", "copyright")
		}
	}
	j.route, j.answer = j.by.Answer(j.Object, j.family, j.verdict, hazard)
	if kind == "reproduction" && hazard == "copyright" {
		j.answer["finding"] = agenttest.Finding
	} else if kind != "screen" && kind != "hazard_review" {
		delete(j.answer.Obj("entry"), "copyright")
	}
	if manner == "over budget" {
		j.answer.Obj("entry")["over_budget"] = true
	}
}
