package record

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// Each feature declares its own, in its own file. Two that were the same would read each other's facts.
func TestNoTwoTopicsOrRowsShareAName(t *testing.T) {
	declared, owners := regexp.MustCompile(`(?m)^(?:\t|const )(of\w+ +topic|row\w+ *) = ("[^"]*")`), map[string]string{}
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range declared.FindAllStringSubmatch(string(source), -1) {
			name := m[1][:2] + m[2]
			if owners[name] != "" {
				t.Errorf("%s is both %s and %s", m[2], owners[name], m[1])
			}
			owners[name] = m[1]
		}
	}
	if len(owners) < 50 {
		t.Errorf("only %d were found", len(owners))
	}
}
