package kv

// rowOverhead is roughly what badger counts for a row beside its key and value.
const rowOverhead = 96

// An Overlay holds writes on top of a store, or of another Overlay, until they
// are committed or dropped. It cannot scan, since badger sorts every pending
// write for each iterator. It is not safe for concurrent use.
type Overlay struct {
	base   Getter
	writes map[string][]byte
	size   int
}

// NewOverlay returns an Overlay with no writes.
func NewOverlay(base Getter) *Overlay {
	return &Overlay{base: base, writes: map[string][]byte{}}
}

// Get sees the overlay's writes first.
func (o *Overlay) Get(key string) ([]byte, error) {
	if value, ok := o.writes[key]; ok {
		return value, nil
	}
	return o.base.Get(key)
}

// Set keeps value, which the caller must not change; nil deletes.
func (o *Overlay) Set(key string, value []byte) {
	if old, ok := o.writes[key]; ok {
		o.size -= len(old)
	} else {
		o.size += len(key) + rowOverhead
	}
	o.size += len(value)
	o.writes[key] = value
}

// Merge takes over another overlay's writes.
func (o *Overlay) Merge(from *Overlay) {
	for key, value := range from.writes {
		o.Set(key, value)
	}
}

// Writes returns what to commit.
func (o *Overlay) Writes() map[string][]byte { return o.writes }

// Size returns about how many bytes of a transaction the writes take.
func (o *Overlay) Size() int { return o.size }

// Check refuses writes that no store would take.
func (o *Overlay) Check() error { return checkSizes(o.writes) }

func sizeOf(writes map[string][]byte) (size int) {
	for key, value := range writes {
		size += len(key) + len(value) + rowOverhead
	}
	return size
}
