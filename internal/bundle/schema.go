package bundle

import (
	"fmt"
	"iter"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

// list is a [wire.Array] that stops looking at items soon after its maximum,
// so that a million of them cost no more than the issues that can be shown.
func list(item wire.Schema, least, most int) wire.Schema {
	array := wire.Array(item, least, most)
	return func(v any, at wire.Pointer, issues *wire.Issues) {
		if items, _ := v.([]any); len(items)-wire.MaxIssues > most {
			issues.Add(at, fmt.Sprintf("the array has %d items", len(items)), fmt.Sprintf("write an array of %d to %d items", least, most))
			return
		}
		array(v, at, issues)
	}
}

// keyed is a list of objects that differ in one member. A repeat is reported
// whatever else is wrong with the items.
func keyed(member string, item wire.Schema, least, most int) wire.Schema {
	array, distinct := list(item, least, most), wire.Distinct(member)
	return func(v any, at wire.Pointer, issues *wire.Issues) {
		array(v, at, issues)
		distinct(examined(v, most), at, issues)
	}
}

// examined returns the items of an array that a list of at most most looks at.
func examined(v any, most int) []any {
	if items, _ := v.([]any); len(items)-wire.MaxIssues <= most {
		return items
	}
	return nil
}

// each yields the items that have type T, with their indexes. The rules that
// span files use it to judge what is well formed and pass over what is not.
func each[T any](items []any) iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		for i, item := range items {
			if typed, ok := item.(T); ok && !yield(i, typed) {
				return
			}
		}
	}
}

// positive is a number above 0 and at most most.
func positive(most float64) wire.Schema {
	return wire.Value(fmt.Sprintf("a number above 0 and at most %.0f", most), func(f float64) bool { return 0 < f && f <= most })
}

// under is a path inside a top-level folder.
func under(folder string) wire.Schema {
	return wire.Value("the path of a file under "+folder, func(s string) bool { return isUnder(folder, s) })
}

func isUnder(folder, path string) bool {
	return len(path) > len(folder) && strings.HasPrefix(path, folder)
}

const root wire.Pointer = ""
