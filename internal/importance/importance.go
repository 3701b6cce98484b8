// Package importance turns four ratings of a claim into its score, corrected for each rater's
// habit. It is pure, and gives the same figures on every processor.
package importance

import (
	"cmp"
	"slices"
)

// Raters is how many organizations rate a claim.
const Raters = 4

// Points are hundredths of a point on the scale from 0 to 100.
type Points int64

// Top is the top of the scale.
const Top Points = 100_00

// Float returns them as points.
func (p Points) Float() float64 { return float64(p) / 100 }

// A Rater is a model. Habits are those of models, and not of operators.
type Rater struct {
	Family string `json:"f"`
	Model  string `json:"m"`
}

// Compare orders raters by family, and then by model.
func (r Rater) Compare(other Rater) int {
	return cmp.Or(cmp.Compare(r.Family, other.Family), cmp.Compare(r.Model, other.Model))
}

// A Rating is a whole score from 0 to 100.
type Rating struct {
	Rater
	Score int `json:"s"`
}

// A Panel is a claim's ratings under one edition of the rubric.
type Panel struct {
	Edition int            `json:"e"`
	Ratings [Raters]Rating `json:"r"`
}

// Corrected returns a rating less its rater's habit, within the scale.
func (h *Habits) Corrected(r Rating) Points {
	return min(max(Points(r.Score)*100-h.Of(r.Rater), 0), Top)
}

// Score returns the mean of the middle two corrected ratings, to a tenth.
func (h *Habits) Score(p Panel) Points {
	var corrected [Raters]Points
	for i, r := range p.Ratings {
		corrected[i] = h.Corrected(r)
	}
	slices.Sort(corrected[:])
	return (corrected[1] + corrected[2] + 10) / 20 * 10
}

// A Band is a part of the scale.
type Band struct {
	Min, Max       int
	Label, Meaning string
}

// Bands are the highest first.
var Bands = []Band{
	{90, 100, "changes civilization", "It would change how most people live, or how we understand the world at its root. A field sees one in a generation."},
	{80, 89, "exceptional", "It settles a question that a whole field has long been stuck on, or would spare many people grave harm."},
	{70, 79, "high", "People outside its own specialty would change what they do or believe."},
	{50, 69, "meaningful", "Those who work on the subject would change what they do or believe."},
	{25, 49, "limited", "It adds a case, a measurement or a small improvement that a few will use."},
	{0, 24, "trivial", "It was known, follows at once from what was, or would change nothing."},
}

// Band returns the highest band whose lower bound a score reaches.
func (p Points) Band() Band {
	return Bands[slices.IndexFunc(Bands, func(b Band) bool { return p >= Points(b.Min)*100 })]
}
