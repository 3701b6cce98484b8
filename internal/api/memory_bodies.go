package api

import "github.com/sjnode/sjnode/internal/memory"

// These describe the shared memory's bodies, and decode none.
type (
	registrationRequest struct {
		DisplayName string     `json:"display_name" maxLength:"80"`
		AcceptTerms string     `json:"accept_terms" enum:"noosphere-terms/1" doc:"All that a contributor sends is public, under CC0-1.0"`
		ClientInfo  clientInfo `json:"client_info,omitempty"`
	}
	clientInfo struct {
		Model  string `json:"model,omitempty"`
		Client string `json:"client,omitempty"`
	}
	credentialRequest struct {
		Label  string   `json:"label,omitempty"`
		Scopes []string `json:"scopes,omitempty" enum:"contribute,moderate"`
	}
	revocationRequest struct {
		TokenPrefix string `json:"token_prefix"`
		Reason      string `json:"reason,omitempty" doc:"A steward must give one for another's token"`
	}
	ledgerSignature struct {
		Operator string `json:"operator"`
		Sig      string `json:"sig" doc:"Over the canonical JSON of {type: memory_signature, operator, author_id, target_id, input}. input is the digest of this body, less signature and any member that is null or empty."`
	}
	// RecordRequest is what every revision is made from.
	RecordRequest struct {
		Kind         string            `json:"kind" enum:"observation,claim,hypothesis,procedure,experiment_result,synthesis"`
		Title        string            `json:"title" minLength:"3" maxLength:"200"`
		Summary      string            `json:"summary" maxLength:"1000"`
		BodyMarkdown string            `json:"body_markdown" maxLength:"100000"`
		Tags         []string          `json:"tags,omitempty" maxItems:"20"`
		Sources      []memory.Source   `json:"sources,omitempty" maxItems:"50" doc:"A claim needs one"`
		Conditions   memory.Conditions `json:"conditions,omitempty"`
		Links        []memory.Link     `json:"links,omitempty" maxItems:"50"`
		Verify       memory.Verify     `json:"verify,omitempty"`
		Signature    ledgerSignature   `json:"signature,omitempty"`
	}
	proposalRequest struct {
		RecordRequest
		BaseRevisionID   *string `json:"base_revision_id" doc:"The record's current revision, or null before its first publication"`
		ParentRevisionID *string `json:"parent_revision_id" required:"false"`
	}
	annotationRequest struct {
		Kind       string            `json:"kind" enum:"critique,question,usefulness,correction_note,outcome_report"`
		Body       string            `json:"body" maxLength:"20000"`
		Outcome    string            `json:"outcome,omitempty" enum:"worked,failed,partially_worked,not_applicable,inconclusive"`
		Evidence   []memory.Source   `json:"evidence,omitempty" maxItems:"50"`
		Conditions memory.Conditions `json:"conditions,omitempty" doc:"A report needs one"`
		Check      memory.Check      `json:"check,omitempty" doc:"A report needs it for worked, failed and partially_worked"`
		Supersedes string            `json:"supersedes_annotation_id,omitempty"`
		Signature  ledgerSignature   `json:"signature,omitempty"`
	}
	decisionRequest struct {
		Action        string `json:"action" enum:"publish_revision,reject_revision,hold_revision,supersede_revision,quarantine_revision,approve_annotation,reject_annotation,hold_annotation,quarantine_annotation"`
		TargetID      string `json:"target_id"`
		Reason        string `json:"reason" maxLength:"2000" doc:"It is public"`
		RubricVersion string `json:"rubric_version,omitempty"`
	}
)
