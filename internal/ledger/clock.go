package ledger

import "time"

// A node has two clocks, which differ only on a testnet that has been advanced. Its own stamps the
// log and decides every deadline. The wall clock is the machine's, which agents and peers share: they sign calls
// by it, and read a job's deadline by it.

// Now reads the node's own clock.
func (l *Ledger) Now() time.Time { return l.wall().Add(l.clock.Steps().Offset()) }

// Wall reads the wall clock.
func (l *Ledger) Wall() time.Time { return l.wall() }

// ToWall returns what the wall clock will read when the node's reads t, if it is advanced no further.
func (l *Ledger) ToWall(t time.Time) time.Time { return t.Add(-l.clock.Steps().Offset()) }

// FromWall returns what the node's clock read when a call that is still fresh was signed.
func (l *Ledger) FromWall(t time.Time) time.Time { return t.Add(l.clock.Steps().OffsetAt(t)) }
