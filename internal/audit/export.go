package audit

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

// Rows is a [State] in memory, which can be exported whole.
type Rows map[string][]byte

// Get implements [Reader].
func (r Rows) Get(key string) ([]byte, error) { return r[key], nil }

// Set implements [State].
func (r Rows) Set(key string, value []byte) {
	if value == nil {
		delete(r, key)
	} else {
		r[key] = value
	}
}

// A Snapshot is the state of rules 15 to 45, in the shape in which the
// protocol's monitors and mirrors save it.
type Snapshot struct {
	Operators   map[string][]SavedKey      `json:"operators"`
	Identities  map[string][]SavedIdentity `json:"identities"`
	Observers   map[string][]SavedPasskey  `json:"observers"`
	Commitments map[uint64]string          `json:"commitments"`
	Voids       map[uint64]SavedAct        `json:"voids"`
	Challenges  []uint64                   `json:"challenges"`
	Withdrawn   []string                   `json:"withdrawn"`
	Retracted   []string                   `json:"retracted"`
	RetractedBy map[string]SavedAct        `json:"retractedBy"`
	Pairings    []string                   `json:"pairings"`
	Invites     []string                   `json:"invites"`
	Authors     map[string]string          `json:"authors"`
	Corrections map[string]string          `json:"corrections"`
}

// SavedKey is a [KeyRecord] in a snapshot.
type SavedKey struct {
	Index uint64 `json:"index"`
	Key   string `json:"key"`
}

// SavedIdentity is an [Identity] in a snapshot.
type SavedIdentity struct {
	Index        uint64 `json:"index"`
	Kind         string `json:"kind"`
	Domain       string `json:"domain,omitempty"`
	Repository   string `json:"repository,omitempty"`
	Voucher      string `json:"voucher,omitempty"`
	Organization string `json:"organization,omitempty"`
}

// SavedPasskey is one of an observer's passkeys, and the index of its removal.
type SavedPasskey struct {
	Index   uint64 `json:"index"`
	Key     string `json:"key"`
	Removed uint64 `json:"removed,omitempty"`
}

// SavedAct is who logged a void or a retraction, and where.
type SavedAct struct {
	Operator string `json:"operator"`
	Index    uint64 `json:"index"`
}

// Export returns the state as a snapshot, with its lists in log order, and the
// rows of the extension entries, for which a snapshot has no place. The time of
// rule 13 is in neither: see [LastTime].
func (r Rows) Export() (Snapshot, Rows, error) {
	out := Snapshot{
		Operators: map[string][]SavedKey{}, Identities: map[string][]SavedIdentity{}, Observers: map[string][]SavedPasskey{},
		Commitments: map[uint64]string{}, Voids: map[uint64]SavedAct{}, Challenges: []uint64{},
		RetractedBy: map[string]SavedAct{}, Authors: map[string]string{}, Corrections: map[string]string{},
	}
	s, extensions := store{reader: r}, Rows{}
	marks := map[string]map[string]uint64{withdrawnRows: {}, retractionRows: {}, pairingRows: {}, inviteRows: {}}
	for key, value := range r {
		name := key[strings.Index(key, "/")+1:]
		switch prefix := strings.TrimSuffix(key, name); prefix {
		case operatorRows:
			out.addOperator(&s, s.loadOperator(name))
		case passkeyRows:
			p, _ := s.loadPasskey(name)
			out.Observers[p.observer] = append(out.Observers[p.observer], SavedPasskey{p.index, name, p.removed})
		case commitmentRows:
			index, _ := strconv.ParseUint(name, 16, 64)
			c, _ := s.loadCommitment(index)
			if out.Commitments[index] = c.digest; c.voidedBy != "" {
				out.Voids[index] = SavedAct{c.voidedBy, c.voidedAt}
			}
		case challengeRows:
			index, _ := s.marked(key)
			out.Challenges = append(out.Challenges, index)
		case withdrawnRows, pairingRows, inviteRows:
			marks[prefix][name], _ = s.marked(key)
		case retractionRows:
			// Dropping those that are cancelled is what makes the windows needless.
			if index, stands := s.retraction(name); stands {
				marks[prefix][name] = index
				var author string
				if s.get(key, func(f *fields) { author, _ = f.str(), f.uint() }); author != "" {
					out.RetractedBy[name] = SavedAct{author, index}
				}
			}
		case authorRows:
			out.Authors[name], _ = s.text(key)
		case correctionRows:
			out.Corrections[name], _ = s.text(key)
		default: // the protocol's other rows follow from those above
			if isExtensionRow(key) {
				extensions[key] = value
			}
		}
	}
	slices.Sort(out.Challenges)
	for _, passkeys := range out.Observers {
		slices.SortFunc(passkeys, func(a, b SavedPasskey) int { return cmp.Compare(a.Index, b.Index) })
	}
	out.Withdrawn, out.Retracted = inLogOrder(marks[withdrawnRows]), inLogOrder(marks[retractionRows])
	out.Pairings, out.Invites = inLogOrder(marks[pairingRows]), inLogOrder(marks[inviteRows])
	return out, extensions, s.err
}

func isExtensionRow(key string) bool { return strings.HasPrefix(key, "x") }

func (out *Snapshot) addOperator(s *store, o operator) {
	for n := range o.keys {
		out.Operators[o.id] = append(out.Operators[o.id], SavedKey(s.nthKey(o, n)))
	}
	for _, id := range o.identities {
		out.Identities[o.id] = append(out.Identities[o.id], SavedIdentity(id))
	}
}

func inLogOrder(indexes map[string]uint64) []string {
	names := slices.AppendSeq([]string{}, maps.Keys(indexes))
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(indexes[a], indexes[b]), cmp.Compare(a, b)) })
	return names
}

// Import undoes [Rows.Export]. last is the time of rule 13, or zero.
//
// A snapshot does not say where a withdrawal, a pairing, an invite or a log's
// retraction was logged. Their rows get their place in the list, which keeps the
// order, and only shows in the wording of a problem.
func Import(in Snapshot, extensions Rows, last time.Time) (Rows, error) {
	r := Rows{}
	s := store{reader: r, state: r}
	for key, value := range extensions {
		if isExtensionRow(key) {
			s.set(key, value)
		}
	}
	if !last.IsZero() {
		s.setLastTime(last)
	}
	if err := in.importOperators(&s); err != nil {
		return nil, err
	}
	for observer, passkeys := range in.Observers {
		var held uint64
		for _, p := range passkeys {
			if p.Removed == 0 {
				held++
			}
			s.savePasskey(p.Key, passkey{observer, p.Index, p.Removed}, held)
		}
	}
	for index, digest := range in.Commitments {
		s.saveCommitment(index, commitment{digest, in.Voids[index].Operator, in.Voids[index].Index})
	}
	for _, index := range in.Challenges {
		s.set(numbered(challengeRows, index), row{}.uint(index))
	}
	for prefix, names := range map[string][]string{withdrawnRows: in.Withdrawn, pairingRows: in.Pairings, inviteRows: in.Invites} {
		for n, name := range names {
			s.set(prefix+name, row{}.uint(uint64(n)))
		}
	}
	var next uint64
	for _, bundle := range in.Retracted {
		act, byAuthor := in.RetractedBy[bundle]
		if !byAuthor {
			act.Index = next
		}
		s.set(retractionRows+bundle, row{}.str(act.Operator).uint(act.Index))
		next = act.Index + 1
	}
	for prefix, texts := range map[string]map[string]string{authorRows: in.Authors, correctionRows: in.Corrections} {
		for bundle, text := range texts {
			s.set(prefix+bundle, row{}.str(text))
		}
	}
	return r, s.err
}

func (in Snapshot) importOperators(s *store) error {
	for id, keys := range in.Operators {
		for n, key := range keys {
			if !wire.IsKey(key.Key) || n > 0 && key.Index <= keys[n-1].Index {
				return fmt.Errorf("the keys of operator %s are malformed, or out of order", wire.Quote(id))
			}
			raw, _ := hex.DecodeString(wire.Hex(key.Key))
			s.set(ownerRows+wire.KeyDigest(key.Key), row{}.str(id).uint(key.Index))
			s.set(numbered(keyRows+id+"/", uint64(n)), row{}.uint(key.Index).str(string(raw)))
		}
		s.saveOperator(operator{id: id, keys: uint64(len(keys))})
	}
	for id, identities := range in.Identities {
		o := s.loadOperator(id)
		for _, identity := range identities {
			o.identities = append(o.identities, Identity(identity))
		}
		s.saveOperator(o)
	}
	return nil
}
