package collusion

import "slices"

// stretch is how many consecutive jobs of one kind at one host stand for what was on offer
// there at the time. Counting jobs, and not days, follows both a burst and a lull.
const stretch = 32

// testFrequency asks whether a checker had more of one organization's jobs than chance gives.
//
// It takes as given when, where and for what kind of job each checker came. Under the null,
// each of its jobs is then a random one of its stretch, among those that it could have had:
// not its own organization's, and not an author's that its model family never checks.
//
// One kind of job may be steered and the rest not, so each is tested as well as their sum,
// and the least tail is multiplied by the number of tests.
func testFrequency(jobs []Job, pairs map[pairKey]*Pair) {
	open := map[[2]string]bool{}
	for _, j := range jobs {
		open[[2]string{j.Author, j.Family}] = true
	}
	tails := map[*Pair][]float64{}
	for _, alike := range grouped(pointers(jobs), func(j *Job) string { return j.Kind }) {
		had, expected := map[*Pair]int{}, map[*Pair]float64{}
		for _, hosted := range grouped(alike, func(j *Job) string { return j.Host }) {
			for offered := range slices.Chunk(hosted, stretch) {
				expect(offered, open, pairs, expected)
			}
		}
		for _, j := range alike {
			had[pairs[pairKey{j.Checker, j.Checked}]]++
		}
		for p, mean := range expected {
			p.ExpectedJobs += mean
			tails[p] = append(tails[p], poissonTail(had[p], mean))
		}
	}
	for p, tails := range tails {
		if len(tails) > 1 {
			tails = append(tails, poissonTail(p.Jobs, p.ExpectedJobs))
		}
		p.TooOften = min(1, slices.Min(tails)*float64(len(tails)))
	}
}

// expect shares out each job of a stretch among the organizations whose work it could have been.
func expect(offered []*Job, open map[[2]string]bool, pairs map[pairKey]*Pair, expected map[*Pair]float64) {
	for _, family := range grouped(offered, func(j *Job) string { return j.Family }) {
		could := slices.DeleteFunc(slices.Clone(offered), func(j *Job) bool { return !open[[2]string{j.Author, family[0].Family}] })
		byChecked := grouped(could, func(j *Job) string { return j.Checked })
		for _, taken := range grouped(family, func(j *Job) string { return j.Checker }) {
			checker, others := taken[0].Checker, len(could)
			if own := slices.IndexFunc(byChecked, func(on []*Job) bool { return on[0].Checked == checker }); own >= 0 {
				others -= len(byChecked[own])
			}
			for _, on := range byChecked {
				if p := pairs[pairKey{checker, on[0].Checked}]; p != nil {
					expected[p] += float64(len(taken)*len(on)) / float64(others)
				}
			}
		}
	}
}
