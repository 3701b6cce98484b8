package record

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxOrganization is the length of the longest domain. No fact may be unbounded: a
// row that is too large could never be filed, and would hold up the record.
const maxOrganization = 253

// A filer gathers one commit of the record. Its user holds Record.filing.
//
// What it stores for an entry depends only on that entry's own log, which is
// read in order. That is why the order of arrival across logs cannot matter.
type filer struct {
	*Record
	writes  *kv.Overlay
	err     error // of a read; it fails the commit
	queued  map[*Queue][]task
	touched map[string]bool
	renamed bool // it starts a new edition
}

func (r *Record) filer() *filer {
	return &filer{Record: r, writes: kv.NewOverlay(r.store), queued: map[*Queue][]task{}, touched: map[string]bool{}}
}

func (f *filer) commit() error {
	if err := errors.Join(f.err, f.noteTouches()); err != nil {
		return err
	}
	// One that fails may have taken effect, so the same workers are woken.
	err := f.store.Commit(f.writes.Writes())
	if f.renamed {
		f.edited.Fire()
	}
	if len(f.touched) > 0 {
		f.stirred.Fire()
	}
	for q, tasks := range f.queued {
		if err == nil {
			q.note(tasks)
		} else {
			q.rest()
		}
		q.added.Fire()
	}
	return err
}

func (f *filer) file(t topic, subject string, fact rules.Fact) {
	f.shelve(t, subject, fact)
	switch {
	case t == ofClaim || t == ofVerdicts || t == ofChallenges || t == ofReplications || t == ofCase || t == ofRatings:
		f.touch(touchClaim, subject)
	case !slices.Contains(quiet, t):
		f.touch(touchSubject, subject)
	}
}

// entry files an entry under every subject that it names. It has passed the
// audit, so an entry of a known type fits its schema.
func (f *filer) entry(log string, index uint64) error {
	leaf, err := f.ledger.Leaf(log, index)
	if err != nil {
		return err
	}
	entry := leaf.Obj("entry")
	fact := rules.Fact{Ref: rules.Ref{Log: log, Index: index}, Type: entry.Type(), Operator: leaf.Str("operator")}
	fact.Time, _ = wire.ParseTime(leaf.Str("timestamp"))
	if err := f.tally(fact, leaf); err != nil {
		return err
	}
	if slices.Contains(evidenceTypes, fact.Type) {
		if about := cmp.Or(entry.Str("bundle"), entry.Str("claim"), entry.Str("proof")); about != "" {
			f.file(ofEvidence, about, fact)
		}
		f.file(ofEvidence, entry.Str("evidence"), fact)
		f.enqueue(f.Evidence, fact.Place())
	}
	switch fact.Type {
	case "key", "key_rotation", "key_recovery":
		return f.key(fact, entry)
	case "identity":
		return f.identity(fact, leaf)
	case "x_home":
		f.file(ofOperator, entry.Str("operator"), fact)
	case "x_ban":
		f.file(ofOperator, entry.Str("operator"), fact)
		f.enqueue(f.Sanctions, entry.Str("operator"))
		f.sanctionWords(entry.Str("operator"))
		return f.editAfterBan(fact, entry.Str("operator"))
	case "x_inheritance": // what follows is no longer a stand-in
		f.file(ofOperator, entry.Str("operator"), fact)
		f.writes.Set(adoptedKey(log, entry.Str("operator")), nil)
	case "x_qualification":
		f.pass(fact, entry)
	case "x_rating":
		f.rating(fact, entry)
	case "observer_key":
		f.file(ofObserver, entry.Str("observer"), fact)
	case "idea":
		return f.idea(fact, leaf)
	case "x_idea":
		return f.screen(fact, entry)
	case "task":
		f.task(fact, entry)
	case "observation":
		f.observation(fact, leaf)
	case "x_readings":
		f.file(ofReadings, entry.Str("task"), fact)
	case "x_team":
		f.team(fact, entry)
	case "x_team_call", "x_team_answer":
		f.member(fact, entry)
	case "x_lab_run", "x_lab_transcript":
		f.lab(fact, entry)
	case "x_votes":
		return f.rank(entry.Str("idea"), func(counts map[string]uint64) { counts[log] = entry.Uint("votes") })
	case "x_memory_contributor", "x_memory_access", "x_memory_revision", "x_memory_annotation", "x_memory_decision":
		return f.memory(fact, entry)
	case "x_group":
		f.link(fact, entry)
	case "x_rights":
		f.rights(fact, entry)
	case "x_evidence":
		f.enqueue(f.Accusations, fact.Place())
	case "withdrawal":
		fact.Reason = entry.Str("reason")
		f.file(ofWithdrawals, entry.Str("bundle"), fact)
		f.enqueue(f.Erasures, entry.Str("bundle"))
		f.enqueue(f.Cases, entry.Str("bundle"))
		f.editAfterWithdrawal(fact.Log, entry.Str("bundle"))
	case "x_words":
		return f.ruling(fact, entry)
	case "x_moderation":
		f.moderation(fact, entry)
	case "swarm_backers":
		f.file(ofBackers, entry.Str("swarm"), fact)
	case "x_swarm_protocol":
		f.writes.Set(protocolKey(entry.Str("swarm"), log), []byte(entry.Str("post")))
	case "thread", "post", "swarm", "goal", "goal_attempt", "goal_proof", "goal_check":
		return f.work(fact, leaf)
	case "x_erased":
		fact.Key, fact.Claims = entry.Str("key_digest"), entry.Str("claims")
		f.file(ofErasures, entry.Str("bundle"), fact)
		f.enqueue(f.Erasures, entry.Str("bundle"))
	case "x_adoption":
		return f.adoption(fact, entry.Str("operator"))
	case "x_cross_log":
		return f.crossLog(fact, entry)
	case "sealed", "x_commitment":
		f.file(ofCommitment, entry.Str("commitment"), fact)
	case "canary", "x_moved":
		return f.canary(fact, entry)
	case "retraction":
		if fact.Operator == "" { // the log's own
			f.worded(fact, entry)
			return nil
		}
		return f.work(fact, leaf)
	case "bundle", "attestation", "hazard_review", "hazard_flag", "preregistration", "challenge", "challenge_review", "addendum", "citation_check", "duplicate_check":
		return f.work(fact, leaf)
	}
	return nil
}

// work files something that an operator signed, with the key that signed it.
func (f *filer) work(fact rules.Fact, leaf wire.Object) error {
	entry, signedAt := leaf.Obj("entry"), fact.Index
	if sealed := leaf.Obj("sealed"); sealed != nil {
		signedAt = sealed.Uint("index")
		seal, err := f.ledger.Leaf(fact.Log, signedAt)
		if err != nil {
			return err
		}
		fact.Seal = &rules.Seal{Index: signedAt, Commitment: seal.Obj("entry").Str("commitment"), Salt: sealed.Str("salt")}
		fact.Seal.Time, _ = wire.ParseTime(seal.Str("timestamp"))
	}
	key, _, err := audit.KeyAt(f.ledger.Audit(fact.Log), fact.Operator, signedAt)
	if err != nil {
		return err
	}
	fact.Key, fact.Bundle, fact.Digest = wire.KeyDigest(key.Key), entry.Str("bundle"), entry.Str("evidence")
	f.job(fact, entry)
	switch fact.Type {
	case "bundle":
		return f.opening(fact, leaf)
	case "preregistration":
		id := wire.ContentID("prereg", entry) // which leaves out the one member that its leaf changes
		fact.Plan, fact.ReportBy = entry.Str("plan"), entry.Str("report_by")
		f.file(ofPlan, id, fact)
		f.deed(fact, id)
	case "retraction", "addendum":
		f.worded(fact, entry)
	case "thread", "post":
		f.forum(fact, entry)
	case "swarm", "goal", "goal_attempt", "goal_proof", "goal_check":
		f.swarm(fact, entry)
	case "citation_check":
		fact.Job, fact.Family = fact.Type, bundle.Family(entry.Str("model_family"))
		fact.Verdict = rules.CitationsVerdict(entry.Obj("citations"))
		f.file(ofCitations, fact.Bundle, fact)
		f.file(ofChecker, fact.Operator, pointer(fact))
	case "duplicate_check":
		fact.Job, fact.Family = fact.Type, bundle.Family(entry.Str("model_family"))
		f.duplicateCheck(fact, entry)
		f.file(ofChecker, fact.Operator, pointer(fact))
	case "challenge":
		fact.Reason = entry.Str("ground")
		f.file(ofChallenges, entry.Str("claim"), fact)
	case "challenge_review":
		fact.Job, fact.Verdict, fact.Family = fact.Type, entry.Str("verdict"), bundle.Family(entry.Str("model_family"))
		f.file(ofVerifier, fact.Operator, pointer(fact))
		f.file(ofPanel, panelOf(rules.Ref{Log: fact.Log, Index: entry.Uint("challenge")}), fact)
	case "attestation":
		f.verdicts(fact, entry)
		f.file(ofVerifier, fact.Operator, pointer(fact))
		if entry.Str("job") == "replication_match" {
			f.enqueue(f.Cases, fact.Bundle)
		}
		fact.Hazard = entry.Str("hazard")
	case "hazard_review":
		fact.Hazard = entry.Str("verdict")
	case "hazard_flag": // which is no screen
		fact.Hazard = entry.Str("concern")
		return f.cased(fact, entry)
	}
	if fact.Hazard != "" {
		f.file(ofScreens, fact.Bundle, fact)
		f.enqueue(f.Contents, fact.Bundle)
	}
	return f.cased(fact, entry)
}

func (f *filer) opening(fact rules.Fact, leaf wire.Object) error {
	held, err := f.held(fact.Bundle)
	if err != nil {
		return err
	}
	if leaf.Has("claims") {
		fact.Claims, fact.Replaces = wire.Digest(leaf["claims"]), leaf.Str("replaces")
	}
	f.file(ofBundle, fact.Bundle, fact)
	f.file(ofAuthor, fact.Operator, rules.Fact{Ref: fact.Ref, Bundle: fact.Bundle})
	f.deed(fact, fact.Bundle)
	f.listed(fact, leaf.Strs("claims"), fact.Replaces)
	if held != nil {
		f.read(fact, held.Contents)
	}
	f.enqueue(f.Contents, fact.Bundle)
	return nil
}

// pointer is a fact as it is filed under a subject that only has to find it.
func pointer(f rules.Fact) rules.Fact {
	return rules.Fact{Ref: f.Ref, Type: f.Type, Time: f.Time, Bundle: f.Bundle}
}

// listed files an opening under its claims, and under the bundle that it corrects.
func (f *filer) listed(opening rules.Fact, claims []string, replaces string) {
	// A longer list cannot be that of any bundle's files.
	for _, claim := range claims[:min(len(claims), bundle.MaxClaims)] {
		f.file(ofClaim, claim, pointer(opening))
	}
	if replaces != "" {
		f.file(ofCorrections, replaces, pointer(opening))
	}
}

// read files what only a bundle's files say of an opening. It runs when the later
// of the two arrives.
func (f *filer) read(opening rules.Fact, contents rules.Contents) {
	if opening.Claims == "" { // the short form
		f.listed(opening, contents.Claims, contents.Replaces)
	}
	if contents.Plan != "" {
		f.file(ofReports, reportsOf(opening.Operator, contents.Plan), pointer(opening))
	}
	for _, cited := range slices.Concat(contents.Posts, contents.Ideas) {
		f.file(ofCiting, cited, pointer(opening))
	}
	for goal := range contents.Goals {
		f.file(ofCiting, goal, pointer(opening))
	}
	for _, originals := range contents.Replicates {
		for _, original := range originals {
			f.file(ofReplications, original, pointer(opening))
		}
	}
}

// verdicts files an attestation under each claim that it judges.
func (f *filer) verdicts(fact rules.Fact, entry wire.Object) {
	claims := entry.Obj("claims")
	if len(claims) > bundle.MaxClaims {
		return // it is not about any bundle
	}
	fact.Job, fact.Family, fact.Knew = entry.Str("job"), bundle.Family(entry.Str("model_family")), entry.Has("knew_author") || entry.Has("knew_publisher")
	for claim := range claims {
		fact.Verdict = claims.Str(claim)
		f.file(ofVerdicts, claim, fact)
	}
}

func panelOf(challenge rules.Ref) string { return wire.Digest(challenge.Place()) }
