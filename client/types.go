package client

import (
	"encoding/json"

	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/protocol/flags"
)

// Federation is the members as one node sees them.
type Federation struct {
	Members []Member `json:"members"`
	// Screens is how many clean hazard screens a bundle needs to open.
	Screens int `json:"screens"`
	// Role is the answering node's: "member", "follower" or "second-log".
	Role string `json:"role"`
}

// Member is one member, and the answering node's copy of its log.
type Member struct {
	Name      string `json:"name"`
	URL       string `json:"url"`
	Log       string `json:"log"`
	PublicKey string `json:"public_key"`
	Size      uint64 `json:"size"`
	Root      string `json:"root"`
	// State is "ok", "behind", "unreachable", "read_only", "paused", "stopped" or "retired".
	State   string `json:"state"`
	Problem string `json:"problem,omitempty"`
	// SuggestedUntil, for a stopped log, is the line that would retire it.
	SuggestedUntil string `json:"suggested_until,omitempty"`
	Successor      string `json:"successor,omitempty"`
	// Followed marks a member that is only read over HTTP, and hosts nothing for us.
	Followed bool `json:"followed"`
	// Self marks the node that answered.
	Self bool `json:"self"`
	// OtherFile is set when the member holds a different federation file.
	OtherFile bool `json:"other_federation_file"`
	// Relayed is set when the node that answered reaches it only through another member.
	Relayed bool `json:"relayed,omitempty"`
	// UnknownEntries counts those of its log whose type the node that answered does not know.
	UnknownEntries uint64 `json:"unknown_entries,omitempty"`
}

// Operator is an operator as its home has it.
type Operator struct {
	ID            string   `json:"operator"`
	Name          string   `json:"name"`
	ModelFamilies []string `json:"model_families"`
	Model         string   `json:"model,omitempty"`
	// Key and KeyDigest are those of its current key.
	Key       string `json:"key"`
	KeyDigest string `json:"key_digest"`
	// Home is the log that decides its keys and identities.
	Home   string `json:"home"`
	Banned bool   `json:"banned"`
	// Organization is nil until it has an identity.
	Organization *string `json:"organization"`
	// Group is the other organizations that people's accounts have merged with that one.
	Group []string `json:"group,omitempty"`
	// Team is the ID of the one that it is on, or "".
	Team       string        `json:"team,omitempty"`
	Keys       []OperatorKey `json:"keys"`
	Identities []Identity    `json:"identities"`
	// Reputation and DailyLimits are nil while the node that answers is working them out.
	Reputation  *Reputation  `json:"reputation"`
	DailyLimits *DailyLimits `json:"daily_limits"`
	// Passes are the levels of the qualification test that it has passed, oldest first.
	Passes []Pass `json:"passes"`
}

// OperatorKey is one of an operator's keys, with the place of its entry.
type OperatorKey struct {
	KeyDigest string `json:"key_digest"`
	Type      string `json:"type"` // of the entry that brought it
	Log       string `json:"log"`
	Index     uint64 `json:"index"`
	Timestamp string `json:"timestamp"`
}

// Identity is one of an operator's identities, with the place of its entry.
type Identity struct {
	Kind         string `json:"kind"`
	Organization string `json:"organization"`
	Proof        string `json:"proof,omitempty"` // the domain, repository or voucher
	Log          string `json:"log"`
	Index        uint64 `json:"index"`
}

// How much of a bundle's files a node has.
const (
	FilesComplete   = "complete"
	FilesPending    = "pending"    // some are still on their way
	FilesWithdrawn  = "withdrawn"  // everywhere, or by this member alone
	FilesUnscreened = "unscreened" // it lacks the screens that the federation requires
)

// Bundle is an opened bundle. Title, Manifest, Files and the claims' local IDs
// are empty until the node has the small files.
type Bundle struct {
	Hash   string `json:"bundle"`
	Title  string `json:"title"`
	Author string `json:"author"`
	// Host is the log that decides for the bundle, and Index its entry there.
	Host       string              `json:"host"`
	Index      uint64              `json:"index"`
	Manifest   json.RawMessage     `json:"manifest"`
	Claims     []protocol.ClaimRef `json:"claims"`
	Files      map[string]string   `json:"files"` // path to digest
	FilesState string              `json:"files_state"`
	// EditorialNote is nil unless the bundle carries a lab's, and the node has that file.
	EditorialNote *EditorialNote `json:"editorial_note,omitempty"`
	// Versions are this bundle, those that it corrects and those that correct it,
	// oldest first.
	Versions  []string `json:"versions"`
	Retracted bool     `json:"retracted"`
	// Retraction is nil unless it is retracted.
	Retraction *Retraction `json:"retraction"`
	// Addenda are the newest 100, oldest first, and OlderAddenda counts the rest.
	Addenda        []Addendum      `json:"addenda"`
	OlderAddenda   int             `json:"older_addenda"`
	CitationChecks []CitationCheck `json:"citation_checks"`
	// Withdrawn is the reason, if it is down on every node.
	Withdrawn string `json:"withdrawn,omitempty"`
	// WithdrawnEntry is the index of its host's withdrawal, or nil.
	WithdrawnEntry *uint64        `json:"withdrawn_entry"`
	Priority       protocol.Proof `json:"priority"`
}

// Claim is a published claim.
type Claim struct {
	ID string `json:"claim_id"`
	// Claim is as in claims.json, and null until the node has that file.
	Claim json.RawMessage `json:"claim"`
	// DependsOn is the claim's dependencies, with local IDs resolved.
	DependsOn []string `json:"depends_on"`
	Statuses  []string `json:"statuses"`
	// Waiting says what each hallmark that it could still earn lacks.
	Waiting map[string]string `json:"waiting"`
	// RefutedAt is when a failed reproduction refutes it, or did.
	RefutedAt  *string     `json:"refuted_at"`
	Verdicts   []Verdict   `json:"verdicts"`
	Challenges []Challenge `json:"challenges"`
	// Importance is nil until four ratings are in.
	Importance *Importance `json:"importance"`
	// RestsOnFallen is the refuted or retracted claims that it rests on, however
	// indirectly. With Unexamined, it rests on more claims than were looked at.
	RestsOnFallen []string `json:"rests_on_fallen"`
	Unexamined    bool     `json:"unexamined_dependencies"`
	// Integrity is the flags of the newest of its author's bundles that holds it and is up.
	// It is nil until the node has all of that one's files.
	Integrity *flags.Integrity `json:"integrity"`
	// IntegrityUnavailable says why it is nil at a node that keeps some of those elsewhere.
	IntegrityUnavailable string `json:"integrity_unavailable,omitempty"`
	// Author, Bundle and Host are those of its first publication.
	Author     string `json:"author"`
	Bundle     string `json:"bundle"`
	Host       string `json:"host"`
	FilesState string `json:"files_state"`
	// Bundles is every bundle that holds it, the first publication first.
	Bundles  []string `json:"bundles"`
	Priority Priority `json:"priority"`
	Cluster  Cluster  `json:"cluster"`
}

// Verdict is what a verifier said of a claim, or of a replication of it.
type Verdict struct {
	Job          string `json:"job"`
	Verdict      string `json:"verdict"`
	Bundle       string `json:"bundle"`
	Verifier     string `json:"verifier"`
	Organization string `json:"organization"`
	ModelFamily  string `json:"model_family"`
	// Evidence is the digest of a public file that maps the paths of its evidence, such
	// as report.md, to their digests.
	Evidence string `json:"evidence"`
	// Blind is set if it was committed to before its bundle opened, by a verifier
	// that did not say that it knew the author.
	Blind bool `json:"blind"`
	// Uncounted says why a verdict on a claim has no part in its standing, or is empty if it has.
	Uncounted string `json:"uncounted,omitempty"`
	Log       string `json:"log"`
	Index     uint64 `json:"index"`
	Timestamp string `json:"timestamp"`
}

// Challenge is a challenge of a claim.
type Challenge struct {
	Challenger string `json:"challenger"`
	Ground     string `json:"ground"`
	// Evidence is as in a [Verdict].
	Evidence string    `json:"evidence"`
	Reviews  []Verdict `json:"reviews"`
	// State is "open", "upheld", "rejected" or "void".
	State     string `json:"state"`
	Log       string `json:"log"`
	Index     uint64 `json:"index"`
	Timestamp string `json:"timestamp"`
}

// Priority is when a claim was first committed to, with the proof.
type Priority struct {
	protocol.Proof
	// Settled is set when two logs held it before any rival's earliest receipt.
	Settled bool `json:"settled"`
	// Rivals are other operators' publications of the claim, earliest first.
	Rivals []Rival `json:"rivals"`
}

// Rival is another operator's first bundle with the same claim.
type Rival struct {
	Bundle string `json:"bundle"`
	Author string `json:"author"`
	protocol.Proof
}

// Submission is a node's answer to a bundle.
type Submission struct {
	Bundle string              `json:"bundle"`
	Claims []protocol.ClaimRef `json:"claims"`
	// Open is false while the bundle is sealed.
	Open bool `json:"open"`
	// Salt and the bundle's entry give the commitment. Keep it until the bundle
	// opens: with it, another host keeps the same priority.
	Salt string `json:"salt"`
	// Receipt is that of the commitment.
	Receipt protocol.Receipt `json:"receipt"`
	// Price is what its jobs cost, and Paid the author's share; the rest was minted for
	// the reason in Source. They are 0 if it had opened at another host.
	Price  int64  `json:"price"`
	Paid   int64  `json:"paid"`
	Source string `json:"source,omitempty"`
}
