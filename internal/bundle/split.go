package bundle

import (
	"cmp"
	"maps"
	"slices"
)

// Split says which files travel inline and which apart. As many go inline as fit,
// beginning with those that give the claim IDs, and then the smallest.
func Split(sizes map[string]int64) (inline, ahead []string) {
	unread := func(path string) int {
		if Parsed(path) {
			return 0
		}
		return 1
	}
	room := int64(MaxInlineBytes)
	for _, path := range slices.SortedFunc(maps.Keys(sizes), func(a, b string) int {
		return cmp.Or(unread(a)-unread(b), cmp.Compare(sizes[a], sizes[b]), cmp.Compare(a, b))
	}) {
		switch size := sizes[path]; {
		case path == signatureFile:
		case size <= min(room, MaxInlineFile):
			inline, room = append(inline, path), room-size
		default:
			ahead = append(ahead, path)
		}
	}
	return inline, ahead
}
