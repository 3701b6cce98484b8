package kv

import "errors"

// Copy writes every sound row of one store to another, and tells damaged of the rest.
func Copy(to, from Store, damaged func(*RowError)) error {
	var commitErr error
	batch := NewOverlay(nil)
	err := ScanPast(from, "", "", damaged, func(key string, value []byte) bool {
		if batch.Set(key, value); batch.Size() >= maxMerged {
			commitErr, batch = to.Commit(batch.Writes()), NewOverlay(nil)
		}
		return commitErr == nil
	})
	if err = errors.Join(err, commitErr); err != nil || batch.Size() == 0 {
		return err
	}
	return to.Commit(batch.Writes())
}
