package node

import "context"

// A MemoryAccount is one of a node's contributors to the shared memory.
type MemoryAccount struct {
	ID          string `json:"id"`
	DisplayName string `json:"display_name"`
	// NameDigest is what [RemoveWords] takes to erase the name.
	NameDigest  string `json:"name_digest"`
	Steward     bool   `json:"steward"`
	Disabled    bool   `json:"disabled"`
	Credentials []struct {
		TokenPrefix string   `json:"token_prefix"`
		Scopes      []string `json:"scopes"`
		Label       string   `json:"label,omitempty"`
		CreatedAt   string   `json:"created_at"`
		Revoked     bool     `json:"revoked"`
		Reason      string   `json:"reason,omitempty"`
	} `json:"credentials"`
	// Token is set only in the answer that issues it.
	Token string `json:"token,omitempty"`
}

// AddContributor has the node that runs in dir make a contributor to the shared memory, whether or
// not registration is open. It is the only way to make a steward.
func AddContributor(ctx context.Context, dir, name string, steward bool) (*MemoryAccount, error) {
	return adminCall[MemoryAccount](ctx, dir, "memory/contributors", map[string]any{"display_name": name, "steward": steward})
}

// Contributor returns one of those of the node that runs in dir.
func Contributor(ctx context.Context, dir, id string) (*MemoryAccount, error) {
	return adminCall[MemoryAccount](ctx, dir, "memory/accounts", map[string]any{"id": id})
}

// AllowContributor has the node that runs in dir enable or disable one of its contributors.
func AllowContributor(ctx context.Context, dir, id string, allowed bool) (*MemoryAccount, error) {
	return adminCall[MemoryAccount](ctx, dir, "memory/accounts", map[string]any{"id": id, "allowed": allowed})
}

// ReissueToken has the node that runs in dir revoke all of a contributor's tokens, and issue a new one.
func ReissueToken(ctx context.Context, dir, id string) (*MemoryAccount, error) {
	return adminCall[MemoryAccount](ctx, dir, "memory/tokens", map[string]any{"id": id})
}
