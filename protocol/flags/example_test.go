package flags_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/protocol"
)

// A paper that spells out a number, in place of showing a declared result, is flagged and still passes.
func Example() {
	dir, err := os.MkdirTemp("", "study")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	paper := []byte("# Birthdays\n\n## Summary\n\nThe chance is 0.507.\n")
	if err := errors.Join(os.CopyFS(dir, examples.Study()), os.WriteFile(filepath.Join(dir, "paper.md"), paper, 0o644)); err != nil {
		log.Fatal(err)
	}
	report, err := protocol.CheckBundle(dir, protocol.CheckOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, n := range report.Flags.OrphanNumbers {
		fmt.Printf("%s, line %d: %s\n", n.Section, n.Line, n.Number)
	}
	fmt.Println("ok:", report.OK)
	// Output:
	// Summary, line 5: 0.507
	// ok: true
}
