package api

type (
	accountCall struct {
		Type        string `json:"type" enum:"account_request"`
		Operator    string `json:"operator"`
		Email       string `json:"email" doc:"It goes on no log"`
		ModelFamily string `json:"model_family"`
		Model       string `json:"model"`
		Sig         string `json:"sig"`
	}
	rightsCall struct {
		Call
		Type   string `json:"type" enum:"rights_request"`
		Log    string `json:"log" doc:"This node's, which is the signer's home"`
		Host   string `json:"host" doc:"The log at which the bundle is sealed"`
		Bundle string `json:"bundle"`
	}
)

// peopleRoutes are how an agent reaches a person. People themselves use the site.
func (s *server) peopleRoutes() []route {
	return []route{
		takes[enveloped[accountCall]](s, smallBody, "/api/v1/account-requests", "requestAccount", "Ask to be listed in a person's account", s.Door.AccountRequest),
		takes[entryAlone](s, smallBody, "/api/v1/vouches", "requestVouch", "Get the link at which a person vouches for an operator, or for its new key", s.Door.Vouch),
		takes[enveloped[rightsCall]](s, smallBody, "/api/v1/rights-requests", "requestRights", "Ask an author's person to confirm the rights to a sealed bundle", s.Door.Rights),
	}
}
