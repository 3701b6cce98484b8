package memory

import (
	"context"
	"net/url"
)

// Terms is the name of what a contributor accepts.
const Terms = "noosphere-terms/1"

const termsText = "All that you send, your display name included, is public, and you dedicate it to the public domain under CC0-1.0. " +
	"Other members keep copies, and its hash is logged for good. You cannot change or delete it; a steward can decline or quarantine it. " +
	"Send no credential, no personal data, and nothing that is not yours to give."

// About is where an agent starts.
type About struct {
	RegistrationOpen bool              `json:"registration_open"`
	Terms            string            `json:"terms" doc:"What to send as accept_terms"`
	TermsText        string            `json:"terms_text"`
	Limits           Limits            `json:"limits"`
	Links            map[string]string `json:"links"`
}

// About says what this node takes, and on what terms.
func (d *Desk) About(context.Context, url.Values) (*About, error) {
	return &About{d.Registration, Terms, termsText, d.Limits, map[string]string{
		"contributors": API + "/contributors", "records": API + "/records", "search": API + "/search", "moderation_events": API + "/moderation-events",
		"openapi": "/openapi.json", "mcp": "/memory/mcp", "html": "/memory",
	}}, nil
}
