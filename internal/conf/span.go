package conf

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

const day = 24 * time.Hour

var daysFirst = regexp.MustCompile(`^([+-]?)([0-9.]+)d([0-9].*)?$`)

// ParseSpan is time.ParseDuration with days, which come first: "30d", "1d12h". They may add up to
// a hundred years.
func ParseSpan(text string) (time.Duration, error) {
	span, err := time.ParseDuration(text)
	if m := daysFirst.FindStringSubmatch(text); m != nil {
		const most = 36500 * day
		days, daysErr := time.ParseDuration(m[2] + "h")
		rest, restErr := time.ParseDuration("0s" + m[3])
		if daysErr == nil && restErr == nil && days <= most/24 && rest <= most {
			if span, err = 24*days+rest, nil; m[1] == "-" {
				span = -span
			}
		}
	}
	if err != nil {
		return 0, fmt.Errorf(`%q is not a duration such as "500ms", "2s", "90m" or "1d12h"`, text)
	}
	return span, nil
}

// FormatSpan writes a duration as briefly as [ParseSpan] reads it.
func FormatSpan(d time.Duration) (text string) {
	if d < 0 {
		text, d = "-", -d
	}
	if d >= day {
		if text, d = fmt.Sprint(text, int64(d/day), "d"), d%day; d == 0 {
			return text
		}
	}
	rest := d.String()
	for _, zero := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(rest, zero) {
			rest = rest[:len(rest)-2]
		}
	}
	return text + rest
}
