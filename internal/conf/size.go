package conf

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Size is a number of bytes written as "500GB". It is a struct so that a bare number, which
// has no unit, is refused.
type Size struct{ Bytes int64 }

var (
	sizeForm  = regexp.MustCompile(`\A(\d{1,15}(?:\.\d{1,3})?) ?([A-Za-z]*)\z`)
	sizeUnits = []struct {
		name  string
		bytes int64
	}{{"TiB", 1 << 40}, {"TB", 1e12}, {"GiB", 1 << 30}, {"GB", 1e9}, {"MiB", 1 << 20}, {"MB", 1e6}, {"KiB", 1 << 10}, {"kB", 1e3}, {"B", 1}}
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	if parts := sizeForm.FindStringSubmatch(strings.TrimSpace(string(text))); parts != nil {
		number, _ := strconv.ParseFloat(parts[1], 64)
		for _, unit := range sizeUnits {
			if bytes := number * float64(unit.bytes); (strings.EqualFold(parts[2], unit.name) || parts[0] == "0") && bytes < 1<<62 {
				s.Bytes = int64(bytes)
				return nil
			}
		}
	}
	return fmt.Errorf(`%q is not a size such as "500GB" or "1.5TiB"`, text)
}

// String returns the size exactly, in the largest unit that can.
func (s Size) String() string {
	for _, unit := range sizeUnits {
		if s.Bytes != 0 && s.Bytes%unit.bytes == 0 {
			return fmt.Sprint(s.Bytes/unit.bytes, unit.name)
		}
	}
	return "0"
}
