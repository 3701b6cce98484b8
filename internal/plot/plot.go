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
)

// A Chart has numbers along its x axis, unless it has Categories, which X then counts from 0.
type Chart struct {
	Title, XLabel string
	Categories    []string
	// Apart leaves the points of a line unjoined.
	Apart bool
	Lines []Line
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
	if n := len(c.Categories); n > 0 {
		x, along = func(v float64) float64 { return left + (v+0.5)/float64(n)*(right-left) }, nil
		for i := 0; i < n; i += (n + maxLabels - 1) / maxLabels {
			xs = append(xs, label{place(x(float64(i))), shorten(c.Categories[i], 52/min(n, maxLabels))})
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
		strokes = append(strokes, c.stroke(i, x, y))
	}
	var out strings.Builder
	err := figure.Execute(&out, map[string]any{
		"Chart": c, "Xs": xs, "Ys": ys, "Zero": y(0), "Strokes": strokes, "Legend": len(strokes) > 1,
		"Width": width, "Height": height, "Left": left, "Right": right, "Bottom": bottom, "Middle": (left + right) / 2,
	})
	return template.HTML(out.String()), err //nolint:gosec // the template has escaped it
}

// stroke draws intervals as bars over categories, and as a band over numbers.
func (c Chart) stroke(i int, x func(float64) float64, y func(float64) string) stroke {
	l := c.Lines[i]
	s := stroke{Name: l.Name, Colour: colours[i%len(colours)], Dash: dashes[i/len(colours)%len(dashes)]}
	var path, upper, lower []string
	for _, p := range l.Points {
		at := place(x(p.X))
		if len(c.Categories) > 0 { // side by side, so that no bar hides another
			at = place(x(p.X + 0.3*(float64(i)+0.5)/float64(len(c.Lines)) - 0.15))
		}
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

func shorten(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}
