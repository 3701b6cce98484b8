package audit_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/replay"
)

// An audit that passes through a snapshot after every entry must end where an
// unbroken one does, and find the same faults.
func TestSnapshotsLoseNothing(t *testing.T) {
	for _, name := range replay.Names(t) {
		rec := replay.Load(t, name)
		log := audit.Log{Key: rec.PublicKey, Trusted: rec.Monitor.Trusted}
		unbroken, resumed := audit.Rows{}, audit.Rows{}
		for _, e := range rec.Entries {
			entry := []audit.Entry{{Leaf: e.Leaf, Signed: e.Signed}}
			want, _ := log.Run(unbroken, e.Index, entry)
			got, err := log.Run(resumed, e.Index, entry)
			if err != nil || len(got.Problems) != len(want.Problems) {
				t.Fatalf("%s, entry %d: got %v, %v; want %v", name, e.Index, got.Problems, err, want.Problems)
			}
			wantSaved, _, _ := unbroken.Export()
			saved, extensions, err := resumed.Export()
			if err != nil || !reflect.DeepEqual(saved, wantSaved) {
				t.Fatalf("%s, entry %d: the snapshots differ: %v", name, e.Index, err)
			}
			var read audit.Snapshot
			text, _ := json.Marshal(saved)
			if err := json.Unmarshal(text, &read); err != nil {
				t.Fatal(err)
			}
			last, _ := audit.LastTime(resumed)
			if resumed, err = audit.Import(read, extensions, last); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestSnapshotKeepsVoidsAndRemovedPasskeys(t *testing.T) {
	want, _, _ := audit.Rows{}.Export()
	want.Commitments[3], want.Commitments[20] = "sha256:a", "sha256:b"
	want.Voids[20] = audit.SavedAct{Operator: "op:a", Index: 21}
	want.Observers["obs:a"] = []audit.SavedPasskey{{Index: 1, Key: "p256:b", Removed: 7}, {Index: 5, Key: "p256:a"}}
	last, _ := audit.LastTime(audit.Rows{})
	rows, err := audit.Import(want, audit.Rows{"xi/op:a": {4}}, last)
	if err != nil {
		t.Fatal(err)
	}
	got, extensions, err := rows.Export()
	if inherited, _ := audit.Inherited(extensions, "op:a"); err != nil || !inherited || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v, %v", got, extensions, err)
	}
	want.Operators["op:a"] = []audit.SavedKey{{Key: "no key"}}
	if _, err := audit.Import(want, nil, last); err == nil {
		t.Error("a malformed key was imported")
	}
}
