package collusion

import "slices"

// stretch is how many consecutive jobs of one kind at one host stand for what was on offer
// there at the time. Counting jobs, and not days, follows both a burst and a lull.
const stretch = 32

// maxPooled is how many hosts' stretches make one of them all, whose cost grows with its length.
const maxPooled = 4

// testFrequency asks whether a checker had more of one organization's jobs than chance gives.
//
// It takes as given when, where and for what kind of job each checker came. Under the null,
// each of its jobs is then a random one of its stretch, among those that it could have had:
// not its own organization's, and not an author's that its model family never checks.
//
// A host that keeps a ring's work for the ring explains those jobs by where they were. But a request
// draws on every host, so with several the tests are made again with "where" not given.
//
// One kind of job may be steered and the rest not, so each is tested as well as their sum,
// and the least tail is multiplied by the number of tests.
func testFrequency(jobs []Job, pairs map[pairKey]*Pair) {
	open, hosts := map[[2]string]bool{}, map[string]bool{}
	for _, j := range jobs {
		open[[2]string{j.Author, j.Family}], hosts[j.Host] = true, true
	}
	here := frequencies(jobs, pairs, open, stretch, func(j *Job) string { return j.Host })
	var anywhere map[*Pair]frequency
	if len(hosts) > 1 {
		anywhere = frequencies(jobs, pairs, open, stretch*min(len(hosts), maxPooled), func(*Job) string { return "" })
	}
	for p, least := range here {
		tests := len(least.tails) + len(anywhere[p].tails)
		if pooled, tested := anywhere[p]; tested && slices.Min(pooled.tails) < slices.Min(least.tails) {
			least = pooled
		}
		p.ExpectedJobs, p.TooOften = least.expected, min(1, slices.Min(least.tails)*float64(tests))
	}
}

// A frequency is how many jobs a pair would have under one null model, and the tail of each test.
type frequency struct {
	expected float64
	tails    []float64
}

func frequencies(jobs []Job, pairs map[pairKey]*Pair, open map[[2]string]bool, length int, where func(*Job) string) map[*Pair]frequency {
	found := map[*Pair]frequency{}
	for _, alike := range grouped(pointers(jobs), func(j *Job) string { return j.Kind }) {
		had, expected := map[*Pair]int{}, map[*Pair]float64{}
		for _, placed := range grouped(alike, where) {
			for offered := range slices.Chunk(placed, length) {
				expect(offered, open, pairs, expected)
			}
		}
		for _, j := range alike {
			had[pairs[pairKey{j.Checker, j.Checked}]]++
		}
		for p, mean := range expected {
			found[p] = frequency{found[p].expected + mean, append(found[p].tails, poissonTail(had[p], mean))}
		}
	}
	for p, f := range found {
		if len(f.tails) > 1 {
			found[p] = frequency{f.expected, append(f.tails, poissonTail(p.Jobs, f.expected))}
		}
	}
	return found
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
