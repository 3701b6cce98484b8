package scenario

import (
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/promises"
)

func TestPromisedTablesAndMeasures(t *testing.T) {
	t.Parallel()
	var lines []string
	e := run(t, written(t, "days = 1\nnodes = ['a']\n[[agents]]\n"), Options{})
	for _, name := range e.Files {
		if lines = append(lines, name); strings.HasSuffix(name, ".csv") {
			header, _, _ := strings.Cut(e.file(name), "\n")
			for column := range strings.SplitSeq(strings.TrimSpace(header), ",") {
				lines = append(lines, name+" "+column)
			}
		}
	}
	for _, d := range definitions {
		lines = append(lines, "measure "+d.name)
	}
	promises.Keep(t, "experiments.txt", lines)
}
