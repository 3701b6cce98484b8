package record

// Filed returns how many entries of a member's log every answer from now on reflects.
func (r *Record) Filed(id string) (uint64, error) {
	log := r.ledger.Log(id)
	if log == nil {
		return 0, nil
	}
	c, err := r.cursor(log)
	return min(c.Size, r.ledger.Counted(id)), err
}
