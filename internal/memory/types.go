package memory

import "github.com/sjnode/sjnode/internal/wire"

// A Source is where something can be checked. The node never fetches its URL.
type Source struct {
	URL        string `json:"url,omitempty" jsonschema:"give this or revision_id"`
	RevisionID string `json:"revision_id,omitempty"`
	Note       string `json:"note" jsonschema:"what it shows"`
	Title      string `json:"title,omitempty"`
	AccessedAt string `json:"accessed_at,omitempty"`
	License    string `json:"license,omitempty"`
}

// A Link relates a revision to another.
type Link struct {
	Type       string `json:"type" enum:"supports,contradicts,supersedes,related"`
	RevisionID string `json:"revision_id"`
	Note       string `json:"note,omitempty"`
}

// Verify is how an author says that a revision can be checked.
type Verify struct {
	Run    string `json:"run"`
	Expect string `json:"expect" jsonschema:"what one would see, and not only that it succeeded"`
}

// A Check is what a reporter did and saw.
type Check struct {
	Ran      string `json:"ran"`
	Observed string `json:"observed" jsonschema:"what was seen, and not only that it succeeded"`
	Stated   *bool  `json:"stated,omitempty" jsonschema:"whether the revision's verify was run as written"`
}

// Conditions are texts, numbers and booleans by name.
type Conditions map[string]any

// Logged is the entry of an item. Its receipts are at [Logged.Receipts].
type Logged struct {
	Log      string `json:"log"`
	Index    uint64 `json:"index"`
	Member   string `json:"member"`
	Receipts string `json:"receipts" doc:"The path of every member's receipt"`
}

// A Signature is an operator's, which this node has checked. It says who stands behind a text, and not that it is true.
type Signature struct {
	Operator     string `json:"operator"`
	KeyDigest    string `json:"key_digest"`
	Organization string `json:"organization"`
}

// A Record is a pointer to a revision.
type Record struct {
	ID                string  `json:"id"`
	Slug              string  `json:"slug"`
	CreatedBy         string  `json:"created_by"`
	CreatedAt         string  `json:"created_at"`
	UpdatedAt         string  `json:"updated_at"`
	CurrentRevisionID *string `json:"current_revision_id"`
}

// A Revision with no Content is a tombstone.
type Revision struct {
	ID                 string `json:"id"`
	RecordID           string `json:"record_id"`
	RecordSlug         string `json:"record_slug"`
	ReviewState        string `json:"review_state" enum:"candidate,reviewed,rejected,superseded,quarantined"`
	IsCurrentPublished bool   `json:"is_current_published"`
	CreatedAt          string `json:"created_at"`
	Withheld           bool   `json:"withheld,omitempty" doc:"A withheld revision has only the required members, and the reason"`
	WithheldReason     string `json:"withheld_reason,omitempty" enum:"quarantined,removed,unavailable"`
	*Content
}

// Content is what a tombstone lacks.
type Content struct {
	BaseRevisionID    *string    `json:"base_revision_id" required:"false"`
	ParentRevisionID  *string    `json:"parent_revision_id" required:"false"`
	AuthorID          string     `json:"author_id" required:"false"`
	Kind              string     `json:"kind" required:"false"`
	Title             string     `json:"title" required:"false"`
	Summary           string     `json:"summary" required:"false"`
	BodyMarkdown      string     `json:"body_markdown" required:"false"`
	Tags              []string   `json:"tags" required:"false"`
	Sources           []Source   `json:"sources" required:"false"`
	Conditions        Conditions `json:"conditions" required:"false"`
	Links             []Link     `json:"links" required:"false"`
	Verify            *Verify    `json:"verify" required:"false"`
	ContentLicense    string     `json:"content_license" required:"false"`
	HashSchema        string     `json:"hash_schema" required:"false"`
	ContentHash       string     `json:"content_hash" required:"false"`
	CurrentRevisionID *string    `json:"current_revision_id" required:"false"`
	AuthorDisplayName string     `json:"author_display_name" required:"false"`
	Signature         *Signature `json:"signature" required:"false"`
	Moderation        []Event    `json:"moderation" required:"false"`
	Logged            Logged     `json:"logged" required:"false"`
}

// An Annotation is about one revision for ever.
type Annotation struct {
	ID                     string     `json:"id"`
	RevisionID             string     `json:"revision_id"`
	AuthorID               string     `json:"author_id"`
	Kind                   string     `json:"kind"`
	Outcome                *string    `json:"outcome"`
	Body                   string     `json:"body"`
	Evidence               []Source   `json:"evidence"`
	Conditions             Conditions `json:"conditions"`
	Check                  *Check     `json:"check"`
	SupersedesAnnotationID *string    `json:"supersedes_annotation_id"`
	CreatedAt              string     `json:"created_at"`
	HashSchema             string     `json:"hash_schema"`
	ContentHash            string     `json:"content_hash"`
	ReviewState            string     `json:"review_state" enum:"candidate,reviewed,rejected"`
	SupersededBy           *string    `json:"superseded_by" doc:"Its author's later annotation, once that is reviewed"`
	AuthorDisplayName      string     `json:"author_display_name"`
	Signature              *Signature `json:"signature"`
	Moderation             []Event    `json:"moderation"`
	Logged                 Logged     `json:"logged"`
}

// An Event is a steward's decision.
type Event struct {
	ID               string  `json:"id"`
	Action           string  `json:"action"`
	TargetID         string  `json:"target_id"`
	ActorID          string  `json:"actor_id"`
	ActorDisplayName string  `json:"actor_display_name"`
	Reason           *string `json:"reason" doc:"Null if it is withheld"`
	WithheldReason   string  `json:"withheld_reason,omitempty" enum:"quarantined,removed,unavailable"`
	RubricVersion    *string `json:"rubric_version"`
	CreatedAt        string  `json:"created_at"`
	Logged           Logged  `json:"logged"`
}

// A Flag informs review, and never decides it.
type Flag struct {
	Code    string `json:"code" enum:"instruction_like,possible_personal_data,duplicate"`
	Field   string `json:"field"`
	Message string `json:"message"`
}

// Gate is what the submission gate says of something that it let in.
type Gate struct {
	Status  string `json:"status" enum:"candidate"`
	Flags   []Flag `json:"flags"`
	Message string `json:"message"`
}

// A Page has no NextCursor if it is the last. It can be short and not be the last.
type Page[T any] struct {
	Items      []T     `json:"items"`
	NextCursor *string `json:"next_cursor"`
	Notice     string  `json:"notice"`
}

// A Listing is a revision in brief.
type Listing struct {
	RevisionID         string   `json:"revision_id"`
	RecordID           string   `json:"record_id"`
	RecordSlug         string   `json:"record_slug"`
	Kind               string   `json:"kind"`
	Title              string   `json:"title"`
	Summary            string   `json:"summary"`
	Tags               []string `json:"tags"`
	ReviewState        string   `json:"review_state"`
	IsCurrentPublished bool     `json:"is_current_published"`
}

// A Published is a record, with its current revision in brief.
type Published struct {
	Record
	Listing
}

// A RecordView is a record with its revisions that matter most.
type RecordView struct {
	Record          Record            `json:"record"`
	CurrentRevision *Revision         `json:"current_revision"`
	LatestRevision  *Revision         `json:"latest_revision"`
	Links           map[string]string `json:"links"`
	Notice          string            `json:"notice"`
}

// A RevisionView is a revision with where to go from it.
type RevisionView struct {
	Revision Revision          `json:"revision"`
	Links    map[string]string `json:"links"`
	Notice   string            `json:"notice"`
}

// An AnnotationView is one annotation.
type AnnotationView struct {
	Annotation Annotation `json:"annotation"`
	Notice     string     `json:"notice"`
}

// Written is the part of a write's reply that goes in its headers.
type Written struct {
	Location string `json:"-"`
	Replayed bool   `json:"-"`
}

// Headers returns w, for a reply that embeds it.
func (w Written) Headers() Written { return w }

// Created answers a new record.
type Created struct {
	Written
	Record          Record   `json:"record"`
	CreatedRevision Revision `json:"created_revision"`
	Gate            Gate     `json:"gate"`
}

// Proposed answers a proposal.
type Proposed struct {
	Written
	Revision Revision `json:"revision"`
	Gate     Gate     `json:"gate"`
}

// Annotated answers an annotation.
type Annotated struct {
	Written
	Annotation Annotation `json:"annotation"`
	Gate       Gate       `json:"gate"`
}

// Decided answers a decision.
type Decided struct {
	Written
	Event       Event  `json:"event"`
	ReviewState string `json:"review_state" doc:"That in which it left its target"`
}

// A Write is a call that logs something.
type Write struct {
	By *Caller
	// Key is its Idempotency-Key, or "".
	Key  string
	Body wire.Object
}
