package record

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// MaxFacts is how many of one log's facts on one subject are read: its first
// ones. A member that floods a subject thus crowds out only its own entries.
const MaxFacts = 1024

// A topic is one kind of subject, and says which facts are filed under it.
type topic string

const (
	ofOperator     topic = "o" // keys, identities and homes
	ofKey          topic = "k" // the entries that brought a key digest
	ofOrganization topic = "g" // identities, under the digest of the name
	ofCommitment   topic = "m" // seals and lodgings
	ofBundle       topic = "b" // openings
	ofScreens      topic = "s" // hazard verdicts on a bundle
	ofClaim        topic = "c" // openings that list it
	ofAuthor       topic = "a" // an operator's openings
	ofWithdrawals  topic = "w" // of a bundle
	ofErasures     topic = "r" // what members say that a bundle's files said
	ofEvidence     topic = "e" // entries with evidence, under its digest and under its bundle or claim
	ofVerdicts     topic = "v" // on a claim
	ofChallenges   topic = "h" // of a claim
	ofPanel        topic = "j" // the reviews of a challenge, under the digest of its place
	ofRetractions  topic = "t" // of a bundle
	ofCorrections  topic = "n" // openings that replace a bundle
	ofReplications topic = "l" // openings with a replication of a claim
	ofPlan         topic = "p" // a pre-registration, under its ID
	ofVerifier     topic = "u" // an operator's attestations and challenge reviews
	ofCitations    topic = "i" // citation checks of a bundle
	ofAddenda      topic = "z" // to a bundle
	ofWords        topic = "d" // entries that name words, under their digest
	ofWorded       topic = "f" // the same, under their bundle and under their signer
	ofRulings      topic = "y" // "x_words", under the digest of the place that it is about
	ofDuplicates   topic = "q" // duplicate checks of a bundle
	ofRestated     topic = "x" // duplicate checks that find a claim restated
	ofReports      topic = "P" // openings that carry a plan, under a digest of it and their signer
)

func (t topic) prefix(subject string) string { return rowFact + string(t) + wire.Scope(subject) }

func factKey(t topic, subject string, ref rules.Ref) string {
	return t.prefix(subject) + wire.Scope(ref.Log) + kv.Uint(ref.Index)
}

// unscope returns the digits of the ID that has a scope.
func unscope(scope string) string { return hex.EncodeToString([]byte(scope)) }

// members maps the scopes of the current members' logs to their IDs. The facts
// of any other log stay stored, and are not read.
func (r *Record) members() map[string]string {
	ids := map[string]string{}
	for _, log := range r.ledger.Logs() {
		ids[wire.Scope(log.ID())] = log.ID()
	}
	return ids
}

// facts returns a subject's facts in record order.
func (r *Record) facts(t topic, subject string) ([]rules.Fact, error) {
	return r.firstFacts(t, subject, MaxFacts)
}

// firstFacts reads only the first most of each log.
func (r *Record) firstFacts(t topic, subject string, most int) ([]rules.Fact, error) {
	var facts []rules.Fact
	var damaged error
	members := r.members()
	for from, more := "", true; more && damaged == nil; {
		more = false
		scope, count := "", 0
		err := r.store.Scan(t.prefix(subject), from, func(rest string, value []byte) bool {
			if rest[:wire.ScopeSize] != scope {
				scope, count = rest[:wire.ScopeSize], 0
			}
			if count++; count > most || members[scope] == "" {
				from, more = scope+"\xff", true // on to the next log
				return false
			}
			fact := rules.Fact{Ref: rules.Ref{Log: members[scope], Index: kv.ParseUint(rest[wire.ScopeSize:])}}
			if r.has(fact.Ref) || t == ofWithdrawals || t == ofErasures {
				damaged = json.Unmarshal(value, &fact)
				facts = append(facts, fact)
			}
			return damaged == nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(facts, rules.Compare)
	return facts, errors.Join(damaged, r.trace.read(t, subject, facts))
}

// each visits every place at which a subject is filed, with no limit: it is for
// erasing, where none may be missed.
func (r *Record) each(t topic, subject string, visit func(rules.Fact) error) (err error) {
	members := r.members()
	scanErr := r.store.Scan(t.prefix(subject), "", func(rest string, value []byte) bool {
		fact := rules.Fact{Ref: rules.Ref{Log: members[rest[:wire.ScopeSize]], Index: kv.ParseUint(rest[wire.ScopeSize:])}}
		if err = json.Unmarshal(value, &fact); err == nil && fact.Log != "" {
			err = visit(fact)
		}
		return err == nil
	})
	return errors.Join(err, scanErr)
}

// firstOfEachLog keeps each log's first fact of each type.
func firstOfEachLog(facts []rules.Fact) []rules.Fact {
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(facts, func(f rules.Fact) bool {
		key := [2]string{f.Log, f.Type}
		repeat := seen[key]
		seen[key] = true
		return repeat
	})
}
