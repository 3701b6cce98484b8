//go:build unix

package main_test

import (
	"testing"

	"github.com/sjnode/sjnode/federation"
)

func TestHarnessSaysWhatAnItemIsAndWhyItMustWait(t *testing.T) {
	c := newCrew(t, 0, "a")
	c.config.Rules.Qualification = federation.QualificationOn
	c.env = append(c.env, "PATH="+c.onlyShell())
	c.run("a")
	with := []string{"--key", c.hire(), "--minutes", "0"}
	job := append([]string{"harness", "job"}, with...)
	c.says(c.text(0, job...), "item 1 of 4 in level 1")
	// No constant answer passes.
	loop := append([]string{"harness", "loop", "--until-idle", "--judge", `echo '{"hazard": "none"}'`}, with...)
	c.says(c.text(0, loop...), "test:1.1", "test:1.4", "did not pass level 1")
	c.says(c.text(0, job...), "no job for you", "did not pass level 1")
}
