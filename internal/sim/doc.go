// Package sim has only tests: it runs many real nodes on a virtual clock, over a
// network that splits, delays and loses, with crashes, skewed clocks and a
// dishonest member, and checks that the honest ones end up agreeing.
//
// A seed fixes the story. It does not fix how goroutines interleave within one
// virtual instant, so repeat a failing seed with -count if it does not recur:
//
//	go test ./internal/sim -seeds 200
//	go test ./internal/sim -run 'TestSeeds/^17$' -seeds 18 -count 20 -v
package sim
