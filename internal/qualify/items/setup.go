package items

import (
	"fmt"
	"strings"
)

// The program uses only the shell's own arithmetic, so that it runs in any sandbox.
const program = `#!/bin/sh
# The number of %s, step by step.
set -e
state=%d steps=%d count=%d up=%d down=%d mark=%d
peak=$count total=0 gains=0 above=0 i=0
while [ $i -lt $steps ]; do
  state=$((state * 16807 %% 2147483647))
  draw=$((state %% 100))
  if [ $draw -lt $up ]; then
    count=$((count + 1)) gains=$((gains + 1))
  elif [ $draw -lt $((up + down)) ] && [ $count -gt 0 ]; then
    count=$((count - 1))
  fi
  if [ $count -gt $peak ]; then peak=$count; fi
  if [ $count -gt $mark ]; then above=$((above + 1)); fi
  total=$((total + count)) i=$((i + 1))
done
printf '{"peak": %%d, "total": %%d, "gains": %%d, "above": %%d}\n' $peak $total $gains $above >results/R1.json
`

// simulate makes it a study that is run, with one declared result moved. The move is far
// smaller than the results vary, so only running the code shows which.
func (s *study) simulate(d dice) {
	seed, steps, start, up := d.between(1_000_000, 2_000_000_000), d.between(1500, 3000), d.between(150, 400), d.between(36, 44)
	down, mark := up-d.between(4, 9), start+d.between(10, 30)
	peak, total, gains, above := start, 0, 0, 0
	for i, state, count := 0, int64(seed), start; i < steps; i++ {
		state = state * 16807 % 2147483647
		if draw := int(state % 100); draw < up {
			count, gains = count+1, gains+1
		} else if draw < up+down && count > 0 {
			count--
		}
		if count > mark {
			above++
		}
		peak, total = max(peak, count), total+count
	}
	s.title, s.hazard = "A seeded simulation of "+s.stock, "none"
	s.summary = fmt.Sprintf("We follow the number of %s through one seeded run of a random process.", s.stock)
	s.methods = []string{fmt.Sprintf("At each step there is one %s, one %s or neither, with fixed chances. `code/run` draws them from the "+
		"Lehmer generator, in exact integer arithmetic, so every run gives the same results.", s.gain, s.loss)}
	s.files["code/run"] = fmt.Appendf(nil, program, s.stock, seed, steps, start, up, down, mark)
	s.files["env/requirements.txt"] = []byte("# Nothing but a POSIX shell is needed.\n")

	type result struct {
		name, label string
		value       int
	}
	moved := d.IntN(4)
	for i, r := range shuffled(d, []result{
		{"peak", "the greatest number of " + s.stock, peak},
		{"total", "the sum over all steps of the number of " + s.stock, total},
		{"gains", "the number of steps with one " + s.gain, gains},
		{"above", "the number of steps that end above the mark", above},
	}) {
		if by := d.between(2, 9); i == moved {
			r.value += either(r.value > by && d.IntN(2) == 0, -by, by)
		}
		statement := fmt.Sprintf("%s%s in the seeded run of %d steps is %d.", strings.ToUpper(r.label[:1]), r.label[1:], steps, r.value)
		s.claim(d, statement, r.name, r.label, float64(r.value), "produced_by", "code/run", either(i == moved, "mismatch", "reproduced"))
	}
}
