//go:build unix

package main_test

import (
	"strings"
	"testing"
)

func TestAScenarioRunsFromItsFileToItsReport(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("s.toml", "days = 2\nnodes = [\"a\", \"b\"]\n[[agents]]\ncount = 8\nstudies_per_day = 0.3\n")
	summary := s.json(0, "testnet", "run", "s.toml", "--seed", "3", "--seeds", "2", "--sweep", "rules.canary_one_in=0,1", "--out", "one")
	if len(summary.List("variants")) != 2 || summary.Uint("seed") != 3 || summary.Str("report") != "one/report.html" {
		t.Fatalf("the summary is %v", summary)
	}
	text := s.text(0, "testnet", "run", "s.toml", "--seed", "3", "--seeds", "2", "--sweep", "rules.canary_one_in=0,1", "--out", "other", "--parallel", "1")
	if !strings.Contains(text, "With rules.canary_one_in=1") || !strings.Contains(text, "The report is other/report.html") || strings.Contains(text, "No study") {
		t.Errorf("it printed\n%s", text)
	}
	for _, name := range summary.Strs("files") {
		if s.read("one/"+name) != s.read("other/"+name) {
			t.Errorf("two processes wrote %s differently", name)
		}
	}
	if verdicts := s.read("one/verdicts.csv"); !strings.Contains(verdicts, ",reproduced,") {
		t.Errorf("the verdicts are\n%s", verdicts)
	}
	s.says(s.text(0, "testnet", "run", "s.toml", "--set", "agents.honest.studies_per_day=0", "--set", "days=1", "--out", "idle"), "No study was taken")
	s.says(s.text(2, "testnet", "run", "s.toml", "--seeds", "1,2", "--out", "one"), `"--seeds" flag: write one whole number`)
	s.write("bad.toml", "[[agents]]\n\nbehaviour = \"idle\"\n")
	s.fails(2, "failed", `bad.toml:3: behaviour cannot be "idle"; choose one of: colluding, fabricating, honest, lazy`, "testnet", "run", "bad.toml", "--out", "one")
}
