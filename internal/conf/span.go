package conf

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var daysFirst = regexp.MustCompile(`^([+-]?)([0-9.]+)d([0-9].*)?$`)

// ErrLongSpan is that of a duration with too many days.
var ErrLongSpan = errors.New("over a hundred years")

// ParseSpan is time.ParseDuration with days, which come first: "30d", "1d12h".
func ParseSpan(text string) (time.Duration, error) {
	span, err := time.ParseDuration(text)
	if m := daysFirst.FindStringSubmatch(text); m != nil {
		const most = 36500
		days, daysErr := strconv.ParseFloat(m[2], 64)
		rest, restErr := time.ParseDuration("0s" + m[3])
		if days > most || rest > most*day {
			return 0, fmt.Errorf("%q is %w; write less", text, ErrLongSpan)
		} else if daysErr == nil && restErr == nil {
			if span, err = time.Duration(math.Round(days*float64(day/time.Millisecond)))*time.Millisecond+rest, nil; m[1] == "-" {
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
