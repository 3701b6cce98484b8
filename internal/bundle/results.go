package bundle

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

// Agrees reports whether a produced JSON value matches the declared one.
// Numbers are compared as the decimals that they are written as, so 0.4 is
// within 0.1 of 0.3. nil is JSON's null: a missing value agrees with nothing,
// and is the caller's to notice.
func Agrees(produced, declared any, tolerance float64) bool {
	p, producedNumber := produced.(float64)
	d, declaredNumber := declared.(float64)
	if !producedNumber || !declaredNumber {
		return string(wire.Canonical(produced)) == string(wire.Canonical(declared))
	}
	var exact [3]big.Rat
	for i, f := range []float64{p, d, tolerance} {
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return false
		}
		exact[i].SetString(string(wire.Canonical(f)))
	}
	gap := new(big.Rat).Sub(&exact[0], &exact[1])
	return gap.Abs(gap).Cmp(&exact[2]) <= 0
}

// ResultsFile returns the path of the file that holds a result.
func ResultsFile(name string) string {
	stem, _, _ := strings.Cut(name, ".")
	return "results/" + stem + ".json"
}

// Resolve follows a result's name down from the top of its file. If it leads
// nowhere, it says why.
func Resolve(document any, name string) (value any, why string) {
	value = document
	end := strings.IndexByte(name, '.')
	for step := range strings.SplitSeq(name[end+1:], ".") {
		reached := name[:end]
		end += 1 + len(step)
		switch v := value.(type) {
		case wire.Object:
			if !v.Has(step) {
				return nil, wire.Quote(reached) + " has no member " + wire.Quote(step)
			}
			value = v[step]
		case []any:
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(v) || strconv.Itoa(i) != step {
				return nil, fmt.Sprintf("%s is an array of %d items, numbered from 0, and has no item %s", wire.Quote(reached), len(v), wire.Quote(step))
			}
			value = v[i]
		default:
			return nil, wire.Quote(reached) + " is not an object or an array"
		}
	}
	return value, ""
}

// A use is an evidence item that names a result.
type use struct {
	claim *draft
	at    wire.Pointer
	name  string
}

// checkFiles refuses evidence that names a file which the bundle lacks.
func (s *claimSet) checkFiles(lacks func(path string) bool) {
	for _, c := range s.claims {
		for j, item := range each[wire.Object](c.Value.List("evidence")) {
			for _, kind := range evidenceKinds {
				if path := item.Str(kind.member); isUnder(kind.folder, path) && lacks(path) {
					s.refuse(c, c.at.Member("evidence").Index(j).Member(kind.member), "the bundle has no file "+wire.Quote(path),
						"add the file, or write its path exactly, in the same case")
				}
			}
		}
	}
}

// bindResults finds the declared value of every result that a claim names. It
// loads each results file once, and holds one at a time.
func (s *claimSet) bindResults(lacks func(path string) bool, load func(path string) (any, bool)) {
	uses := map[string][]use{}
	for _, c := range s.claims {
		for j, item := range each[wire.Object](c.Value.List("evidence")) {
			if name := item.Str("result"); isResultName(name) {
				path := ResultsFile(name)
				uses[path] = append(uses[path], use{c, c.at.Member("evidence").Index(j).Member("result"), name})
			}
		}
	}
	room := MaxDeclaredBytes
	for _, path := range slices.Sorted(maps.Keys(uses)) {
		document, loaded := load(path)
		for i, u := range uses[path] {
			switch {
			case loaded:
				s.bind(u, document, &room)
			case lacks(path):
				s.refuse(u.claim, u.at, "the result "+wire.Quote(u.name)+" is not declared: the bundle has no file "+wire.Quote(path),
					"run the code to write that file, or correct the name")
			case i == 0:
				s.refuse(u.claim, u.at, "the result "+wire.Quote(u.name)+" cannot be read from "+wire.Quote(path), "fix that file")
			default: // the file's own problem says it all, and repeats would bury it
				u.claim.broken = true
			}
		}
	}
}

// bind takes a declared value's size from room, and keeps no value after that
// has run out.
func (s *claimSet) bind(u use, document any, room *int) {
	value, why := Resolve(document, u.name)
	switch {
	case why != "":
		s.refuse(u.claim, u.at, "the result "+wire.Quote(u.name)+" is not declared: "+why,
			"correct the name, or add the value to "+wire.Quote(ResultsFile(u.name))+"; a member whose name has a dot cannot be reached")
	case u.claim.Results.Has(u.name):
	case *room < 0:
		u.claim.broken = true
	default:
		if *room -= len(wire.Canonical(value)); *room >= 0 {
			u.claim.Results[u.name] = value
			return
		}
		s.refuse(u.claim, u.at, fmt.Sprintf("with %s, the values that the claims name come to more than %d bytes", wire.Quote(u.name), MaxDeclaredBytes),
			"name the figures that each claim rests on, not whole tables")
	}
}
