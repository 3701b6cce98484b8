package main

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// mention finds a command in a code span, a shell block or a quotation in a message.
var mention = regexp.MustCompile("(?m)(?:`|\"|^ *|[|&] )(?:sjnode|sj) ([a-z][^`\"\n#|&;]*)")

// noCommand is how a sentence about sjnode starts, or a label that separates hashes.
var noCommand = regexp.MustCompile(`^(is |words $|salt $|hosts $|lab members)`)

// misquoted says what is wrong with the commands and flags in a mention, which may leave out arguments.
func misquoted(root *cobra.Command, text string) string {
	words := strings.Fields(text)
	cmd, rest, _ := root.Find(words)
	if cmd.HasSubCommands() && !strings.Contains(cmd.Use, " ") && len(rest) > 0 && regexp.MustCompile(`^[a-z][a-z-]+$`).MatchString(rest[0]) {
		return cmd.CommandPath() + " has no command " + rest[0]
	}
	for _, word := range rest {
		name := regexp.MustCompile(`^\[?--([a-z][a-z0-9-]*)`).FindStringSubmatch(word)
		if name != nil && name[1] != "help" && cmd.Flag(name[1]) == nil {
			return cmd.CommandPath() + " has no flag --" + name[1]
		}
	}
	return ""
}

func TestEveryCommandThatIsMentionedExists(t *testing.T) {
	t.Parallel()
	commands := (&cli{stdout: io.Discard, stderr: io.Discard}).root()
	for text, want := range map[string]string{"key nwe": "no command nwe", "key new [--keys K]": "no flag --keys", "key new --key K --json": ""} {
		if got := misquoted(commands, text); !strings.HasSuffix(got, want) || want == "" && got != "" {
			t.Errorf("%s: %q", text, got)
		}
	}
	found, root := 0, os.DirFS("../..")
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && slices.Contains([]string{"node_modules", ".git", "promises"}, entry.Name()) {
			return fs.SkipDir
		}
		if !slices.Contains([]string{".md", ".go", ".txt", ".html", ".toml", ".yml"}, filepath.Ext(path)) || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		text, err := fs.ReadFile(root, path)
		for _, m := range mention.FindAllSubmatch(text, -1) {
			found++
			if wrong := misquoted(commands, string(m[1])); wrong != "" && !noCommand.Match(m[1]) {
				t.Errorf("%s: %s: %s", path, m[0], wrong)
			}
		}
		return err
	})
	if err != nil || found < 200 {
		t.Errorf("found %d: %v", found, err)
	}
}
