// Package plot draws estimates with their intervals as inline SVG, which needs no script and no font.
package plot

import (
	_ "embed"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sjnode/sjnode/internal/clip"
)

// A Chart has numbers along its x axis, unless it has Categories, which X then counts from 0.
type Chart struct {
	Title, XLabel string
	Categories    []string
	// Apart leaves the points of a line unjoined.
	Apart bool
	Lines []Line
	// Palette gives each name one colour in all the charts that share it. Without it, colours go by order.
	Palette []string
}

// A Line is some points, from left to right.
type Line struct {
	Name   string
	Points []Point
}

// A Point is an estimate and its interval. All must be finite.
type Point struct{ X, Y, Low, High float64 }

// Add puts a point on the line with a name.
func (c *Chart) Add(name string, p Point) {
	i := slices.IndexFunc(c.Lines, func(l Line) bool { return l.Name == name })
	if i < 0 {
		i, c.Lines = len(c.Lines), append(c.Lines, Line{Name: name})
	}
	c.Lines[i].Points = append(c.Lines[i].Points, p)
}

// Varies reports whether any two points differ in height, without which a chart shows nothing.
func (c Chart) Varies() bool {
	return slices.ContainsFunc(c.Lines, func(l Line) bool {
		return slices.ContainsFunc(l.Points, func(p Point) bool { return p.Y != c.Lines[0].Points[0].Y })
	})
}

// Brief writes a number with three significant digits, or all those before its point.
func Brief(v float64) string {
	if math.Abs(v) < 1000 {
		v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
		return strconv.FormatFloat(v+0, 'f', -1, 64)
	}
	return strconv.FormatFloat(v, 'f', 0, 64)
}

// ticks returns round numbers that cover a range, at least step apart.
func ticks(low, high, step float64) (all []float64) {
	if high == low {
		high++
	}
	unit := math.Pow10(int(math.Floor(math.Log10((high - low) / 5))))
	for _, factor := range []float64{1, 2, 5, 10} {
		if unit*factor*5 >= (high-low)*(1-1e-9) {
			step = max(step, unit*factor)
			break
		}
	}
	for i := math.Floor(low/step + 1e-9); i <= math.Ceil(high/step-1e-9); i++ {
		all = append(all, i*step)
	}
	return all
}

// The drawing's size, and the edges of its plotting area.
const (
	width, height            = 360, 220
	left, right, top, bottom = 48, 346, 10, 180

	maxLabels = 10
	// Numbers are drawn to scale if the nearest two are this share of their range apart, or as far as the rest.
	leastGap = 1.0 / 6
)

// colours are Okabe and Ito's, which people with any colour vision can tell apart. Dashes tell further lines apart.
var (
	colours = []string{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"}
	dashes  = []string{"none", "6 3", "2 2", "8 3 2 3", "1 4"}
)

type label struct{ At, Text string }

type mark struct{ X, Y, Low, High, Text string }

type stroke struct {
	Name, Colour, Dash, Path, Band string
	Marks                          []mark
}

//go:embed plot.html
var source string

var figure = template.Must(template.New("plot").Parse(source))

func place(v float64) string { return strconv.FormatFloat(v, 'f', 1, 64) }

// spread places the categories, from 0 to one less than their number, and returns the least gap. Those that are
// numbers go to scale, since a line's slope would mislead otherwise; if that would crowd them, distorted is true.
func (c Chart) spread() (places []float64, gap float64, distorted bool) {
	var even, numbers []float64
	for i, category := range c.Categories {
		even = append(even, float64(i))
		if v, err := strconv.ParseFloat(category, 64); err == nil {
			numbers = append(numbers, v)
		}
	}
	last := len(even) - 1
	if c.Apart || last < 2 || len(numbers) < len(even) {
		return even, 1, false
	}
	places, gap = []float64{0}, 1
	for i, v := range numbers[1:] {
		places = append(places, (v-numbers[0])/(numbers[last]-numbers[0])*float64(last))
		gap = min(gap, places[i+1]-places[i])
	}
	if gap+1e-9 >= min(1, leastGap*float64(last)) { // which NaN is not
		return places, gap, false
	}
	return even, 1, true
}

// HTML returns the chart as a figure. Its y axis always includes 0.
func (c Chart) HTML() (template.HTML, error) {
	var low, high, last float64
	for _, l := range c.Lines {
		for _, p := range l.Points {
			low, high, last = min(low, p.Low), max(high, p.High), max(last, p.X)
		}
	}
	up, along := ticks(low, high, 0), ticks(0, last, 1)
	y := func(v float64) string { return place(bottom - (v-up[0])/(up[len(up)-1]-up[0])*(bottom-top)) }
	x := func(v float64) float64 { return left + v/along[len(along)-1]*(right-left) }
	var xs, ys []label
	places, gap, distorted := c.spread()
	if distorted {
		c.XLabel += " (not to scale)"
	}
	var apart float64 // the room that the lines share at a category
	if n := len(c.Categories); n > 0 {
		x, along = func(v float64) float64 { return left + (places[int(v)]+0.5)/float64(n)*(right-left) }, nil
		apart = min(0.3, 0.6*gap) / float64(n) * (right - left)
		for i := 0; i < n; i += (n + maxLabels - 1) / maxLabels {
			xs = append(xs, label{place(x(float64(i))), clip.Runes(c.Categories[i], 52/min(n, maxLabels))})
		}
	}
	for _, v := range along {
		xs = append(xs, label{place(x(v)), Brief(v)})
	}
	for _, v := range up {
		ys = append(ys, label{y(v), Brief(v)})
	}
	var strokes []stroke
	for i := range c.Lines {
		strokes = append(strokes, c.stroke(i, apart, x, y))
	}
	var out strings.Builder
	err := figure.Execute(&out, map[string]any{
		"Chart": c, "Xs": xs, "Ys": ys, "Zero": y(0), "Strokes": strokes, "Legend": slices.ContainsFunc(c.Lines, func(l Line) bool { return l.Name != "" }),
		"Width": width, "Height": height, "Left": left, "Right": right, "Bottom": bottom, "Middle": (left + right) / 2,
	})
	return template.HTML(out.String()), err //nolint:gosec // the template has escaped it
}

// stroke draws intervals as bars over categories, and as a band over numbers.
func (c Chart) stroke(i int, apart float64, x func(float64) float64, y func(float64) string) stroke {
	l, look := c.Lines[i], i
	if !slices.ContainsFunc(c.Lines, func(l Line) bool { return !slices.Contains(c.Palette, l.Name) }) {
		look = slices.Index(c.Palette, l.Name)
	}
	s := stroke{Name: l.Name, Colour: colours[look%len(colours)], Dash: dashes[look/len(colours)%len(dashes)]}
	var path, upper, lower []string
	for _, p := range l.Points {
		at := place(x(p.X) + apart*((float64(i)+0.5)/float64(len(c.Lines))-0.5)) // side by side, so that no bar hides another
		path, upper, lower = append(path, at+","+y(p.Y)), append(upper, at+","+y(p.High)), append(lower, at+","+y(p.Low))
		if len(c.Categories) > 0 || len(l.Points) == 1 {
			text := strings.TrimSpace(l.Name + " " + Brief(p.Y))
			if p.Low != p.High {
				text += fmt.Sprintf(" (%s to %s)", Brief(p.Low), Brief(p.High))
			}
			s.Marks = append(s.Marks, mark{at, y(p.Y), y(p.Low), y(p.High), text})
		}
	}
	if !c.Apart {
		s.Path = strings.Join(path, " ")
	}
	if s.Marks == nil && !slices.Equal(upper, lower) {
		slices.Reverse(lower)
		s.Band = strings.Join(append(upper, lower...), " ")
	}
	return s
}
