package record

import (
	"encoding/hex"
	"errors"
	"slices"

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
	ofChecker      topic = "J" // its citation and duplicate checks
	ofCitations    topic = "i" // citation checks of a bundle
	ofAddenda      topic = "z" // to a bundle
	ofWords        topic = "d" // entries that name words, under their digest
	ofWorded       topic = "f" // the same, under their bundle or their ID, and under their signer
	ofRulings      topic = "y" // "x_words", under the digest of the place that it is about
	ofDuplicates   topic = "q" // duplicate checks of a bundle
	ofRestated     topic = "x" // duplicate checks that find a claim restated
	ofPasses       topic = "Q" // an operator's passes of the qualification test
	ofReports      topic = "P" // openings that carry a plan, under a digest of it and their signer
)

// prefix is the key of a subject's shelf.
func (t topic) prefix(subject string) string { return rowFact + string(t) + wire.Scope(subject) }

// unscope returns the digits of the ID that has a scope.
func unscope(scope string) string { return hex.EncodeToString([]byte(scope)) }

// facts returns a subject's facts in record order.
func (r *Record) facts(t topic, subject string) ([]rules.Fact, error) {
	return r.firstFacts(t, subject, MaxFacts)
}

// firstFacts reads only the first most of each log.
func (r *Record) firstFacts(t topic, subject string, most int) ([]rules.Fact, error) {
	members := r.ledger.Scopes() // the facts of any other log stay stored, and are not read
	stored, err := r.unshelve(t, subject, most, members)
	if err != nil || len(stored) == 0 {
		return nil, errors.Join(err, r.trace.read(t, subject, nil))
	}
	facts := make([]rules.Fact, len(stored))
	for i, s := range stored {
		if err := s.decode(members, &facts[i]); err != nil {
			return nil, err
		}
	}
	if r.sizes != nil && t != ofWithdrawals && t != ofErasures {
		facts = slices.DeleteFunc(facts, func(f rules.Fact) bool { return !r.has(f.Ref) })
	}
	slices.SortFunc(facts, rules.Compare)
	return facts, r.trace.read(t, subject, facts)
}

// each visits every place at which a subject is filed, with no limit: it is for
// erasing, where none may be missed.
func (r *Record) each(t topic, subject string, visit func(rules.Fact) error) (err error) {
	members, key := r.ledger.Scopes(), t.prefix(subject)
	row, err := r.store.Get(key)
	stored, overflows, parseErr := parseShelf(row)
	one := func(s shelved) bool {
		var fact rules.Fact
		if err = s.decode(members, &fact); err == nil && fact.Log != "" {
			err = visit(fact)
		}
		return err == nil
	}
	if err != nil || slices.ContainsFunc(stored, func(s shelved) bool { return !one(s) }) || !overflows {
		return errors.Join(err, parseErr)
	}
	scanErr := r.store.Scan(key, "\x00", func(place string, value []byte) bool { return one(shelved{place, string(value)}) })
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
