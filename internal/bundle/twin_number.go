package bundle

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// A number beyond these is never moved, since exact arithmetic on it has no bound.
	maxNumeralBytes = 400
	maxExponent     = 400

	draws = 64 // moves tried on one number, at each of two distances
)

// A fit says how well a move suits a canary. Greater is better.
type fit int

const (
	fitNone fit = iota
	// fitForeign is what the number's writer may never write: a trailing zero, or more
	// digits than a binary64 needs.
	fitForeign
	// fitOutside leaves the range that the number seems to belong to.
	fitOutside
	// fitNear is within two tolerances. An honest run may land one tolerance from the
	// declared value, and would then agree with the moved one too.
	fitNear
	// fitResized has another length.
	fitResized
	fitExact
)

type move struct {
	fit      fit
	text     string
	from, to float64
}

// moveNumber returns the best of some random moves of a JSON number.
func moveNumber(text string, tolerance float64, random *rand.Rand) (best move) {
	n := parseNumeral(text)
	if n == nil {
		return best
	}
	// A small move is the least likely to contradict the claim's own words, but it
	// must stand well clear of rounding noise.
	share := 1e-3
	if tolerance > 0 {
		share = 1e-9
	}
	grain, _ := pow10(n.exponent - n.decimals + n.zeros).Float64()
	least := max(2*tolerance, share*math.Abs(n.value), grain, math.SmallestNonzeroFloat64)
	for i := range 2 * draws {
		distance := least * math.Exp2(2*random.Float64())
		if i >= draws {
			distance = least * math.Exp2(-random.Float64())
		}
		if random.IntN(2) == 0 {
			distance = -distance
		}
		if m := n.judge(n.plus(distance), tolerance); m.fit > best.fit {
			if best = m; m.fit == fitExact {
				break
			}
		}
	}
	return best
}

// A numeral is a JSON number and the way it is written.
type numeral struct {
	text  string
	value float64
	exact *big.Rat

	decimals, zeros int // digits after the point, and trailing zeros to keep
	exponent        int
	suffix          string // the exponent as written, from its letter on
	scientific      bool   // one digit leads, so the exponent follows the value
	clipped         bool   // it has decimals, and the last is not 0
	shortest        bool   // it has no more digits than its binary64 needs
	binary          bool   // it is a binary64, rounded to its last place
}

var numeralParts = regexp.MustCompile(`\A-?([0-9]+)(?:\.([0-9]+))?([eE]([-+]?[0-9]+))?\z`)

// parseNumeral returns nil for what is not finite, or is past the limits.
func parseNumeral(text string) *numeral {
	parts := numeralParts.FindStringSubmatch(text)
	value, err := strconv.ParseFloat(text, 64)
	if parts == nil || err != nil || len(text) > maxNumeralBytes {
		return nil
	}
	whole, fraction := parts[1], parts[2]
	n := &numeral{text: text, value: value, decimals: len(fraction), suffix: parts[3]}
	if n.exponent, err = strconv.Atoi(cmp.Or(parts[4], "0")); err != nil || n.exponent < -maxExponent || n.exponent > maxExponent {
		return nil
	}
	n.exact, _ = new(big.Rat).SetString(text)
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if n.zeros = len(digits) - len(significant); significant == "1" && n.zeros > 0 {
		n.zeros-- // or 1.0 could only double or vanish
	}
	n.scientific = n.suffix != "" && len(whole) == 1 && (whole != "0" || digits == "")
	n.clipped = fraction != "" && !strings.HasSuffix(fraction, "0")
	shortest, _ := new(big.Rat).SetString(string(wire.Canonical(value)))
	n.shortest = shortest.Cmp(n.exact) == 0
	place := n.exponent - n.decimals
	n.binary = units(new(big.Rat).SetFloat64(value), place) == units(n.exact, place)
	if n.binary && len(significant) >= 15 {
		n.zeros = 0 // they are chance, not rounding
	}
	return n
}

func pow10(exponent int) *big.Rat {
	r, _ := new(big.Rat).SetString("1e" + strconv.Itoa(exponent))
	return r
}

// units returns the digits of |x| / 10^place, rounded half to even as printf does.
func units(x *big.Rat, place int) string {
	r := new(big.Rat).Quo(x, pow10(place))
	whole, rest := new(big.Int).QuoRem(r.Abs(r).Num(), r.Denom(), new(big.Int))
	if half := rest.Lsh(rest, 1).Cmp(r.Denom()); half > 0 || half == 0 && whole.Bit(0) == 1 {
		whole.Add(whole, big.NewInt(1))
	}
	return whole.String()
}

// plus writes n + distance in the manner of n, or returns "" if that overflows.
func (n *numeral) plus(distance float64) string {
	if math.IsInf(n.value+distance, 0) {
		return ""
	}
	x := new(big.Rat).SetFloat64(distance)
	if x.Add(x, n.exact); n.binary { // then its last digits must be a binary64's too
		x.SetFloat64(n.value + distance)
	}
	exponent, suffix := n.exponent, n.suffix
	if n.scientific {
		// Rounding comes first, since it may carry into the exponent.
		_, digits, _ := strings.Cut(strconv.FormatFloat(n.value+distance, 'e', n.decimals-n.zeros, 64), "e")
		exponent, _ = strconv.Atoi(digits)
		suffix = n.suffixFor(exponent)
	}
	digits := strings.TrimLeft(units(x, exponent-n.decimals+n.zeros)+strings.Repeat("0", n.zeros), "0")
	digits = strings.Repeat("0", max(0, n.decimals+1-len(digits))) + digits
	if point := len(digits) - n.decimals; n.decimals > 0 {
		digits = digits[:point] + "." + digits[point:]
	}
	if x.Sign() < 0 {
		digits = "-" + digits
	}
	return digits + suffix
}

// suffixFor writes another exponent with the letter, sign and padding of n's.
func (n *numeral) suffixFor(exponent int) string {
	if exponent == n.exponent {
		return n.suffix
	}
	digits := strings.TrimLeft(n.suffix[1:], "+-")
	sign, width := "", len(digits)
	if exponent < 0 {
		sign, exponent = "-", -exponent
	} else if digits != n.suffix[1:] {
		sign = "+"
	}
	if digits[0] != '0' {
		width = min(width, 2) // as C and Python pad
	}
	return fmt.Sprintf("%s%s%0*d", n.suffix[:1], sign, width, exponent)
}

// judge grades text as a replacement for n.
func (n *numeral) judge(text string, tolerance float64) move {
	m := parseNumeral(text)
	switch {
	case m == nil || Agrees(m.value, n.value, tolerance):
		return move{}
	case (n.value < 0) != (text[0] == '-') || m.value == 0 && (n.value < 0 || n.suffix != ""):
		return move{} // away from zero is always open, short of overflow
	}
	grade := fitExact
	switch {
	case n.clipped && !m.clipped, n.shortest && !m.shortest:
		grade = fitForeign
	case math.Abs(m.value) > ceiling(n.value):
		grade = fitOutside
	case Agrees(m.value, n.value, min(2*tolerance, math.MaxFloat64)):
		grade = fitNear
	case len(text) != len(n.text):
		grade = fitResized
	}
	return move{grade, text, n.value, m.value}
}

// ceiling returns the magnitude that a number may not pass if it is a probability, a
// correlation or a percentage.
func ceiling(value float64) float64 {
	switch {
	case math.Abs(value) <= 1:
		return 1
	case math.Abs(value) <= 100:
		return 100
	}
	return math.Inf(1)
}
