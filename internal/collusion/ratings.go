package collusion

import "slices"

// Rating is the kind of a job that gives a Score, and no verdict.
const Rating = "importance_rating"

// sideRatings gives each rating a side. It leans by how far it is above the others of its bundle, and is
// for the work if it leans further than its checker's median does: some checkers rate everything high.
func sideRatings(jobs []Job) {
	ratings := slices.DeleteFunc(pointers(jobs), func(j *Job) bool { return j.Kind != Rating })
	leans := map[*Job]float64{}
	for _, panel := range grouped(ratings, func(j *Job) string { return j.Bundle }) {
		sum := 0.0
		for _, j := range panel {
			sum += j.Score
		}
		for _, j := range panel {
			leans[j] = j.Score - sum/float64(len(panel))
		}
	}
	for _, own := range grouped(ratings, func(j *Job) string { return j.Checker }) {
		var sorted []float64
		for _, j := range own {
			sorted = append(sorted, leans[j])
		}
		slices.Sort(sorted)
		for _, j := range own {
			if j.Side = None; leans[j] > sorted[len(sorted)/2] {
				j.Side = For
			} else if leans[j] < sorted[(len(sorted)-1)/2] {
				j.Side = Against
			}
		}
	}
}
