// Package wire owns the protocol's bytes: I-JSON, canonical JSON, digests,
// hybrid keys, times, tree heads and the schemas of entries and leaves.
//
// A JSON value is nil, a bool, a float64, a string, a []any or an [Object].
// The package does no I/O beyond the readers it is handed, and reads no clock.
package wire
