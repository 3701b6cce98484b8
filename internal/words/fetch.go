package words

import "context"

// Fetch gets some words from the other members now, if they are up and this node lacks them. It
// is for a writer that cannot wait for the queue, and that copes with finding them missing.
func (s *Store) Fetch(ctx context.Context, digest string) { _ = s.fetch(ctx, digest) }
