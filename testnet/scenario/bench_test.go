package scenario

import "testing"

// BenchmarkMonth is 30 days of 5 nodes, 100 agents and 1,000 studies.
func BenchmarkMonth(b *testing.B) {
	for b.Loop() {
		s, err := Run(b.Context(), "testdata/month.toml", Options{Out: b.TempDir(), Seed: 1})
		if err != nil {
			b.Fatal(err)
		}
		for _, name := range []string{"studies", "opened_share", "jobs", "idle_share"} {
			b.ReportMetric(s.Variants[0].find(name, "").Mean, name)
		}
	}
}
