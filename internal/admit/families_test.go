package admit

import (
	"fmt"
	"slices"
	"testing"
)

func TestAFloodOfNamesIsBoundedAndSparesOneThatIsAskedForAgain(t *testing.T) {
	var u unlisted
	for _, model := range []string{"a-1", "a-1", "say add", "a-2", "a-3", "a-4"} {
		u.note("wanted", model)
	}
	for i := range 10 * maxUnlisted {
		u.note(fmt.Sprint("junk", i), "")
	}
	if first := u.names[0]; len(u.names) != maxUnlisted || first.Name != "wanted" || first.Refusals != 6 || !slices.Equal(first.Models, []string{"a-1", "a-2", "a-3"}) {
		t.Errorf("%d names, from %+v", len(u.names), first)
	}
}
