package main

import (
	"bytes"
	_ "embed"
	"strconv"
	"strings"
	"text/template"

	"github.com/sjnode/sjnode/internal/wire"
)

// The brief is read as instructions, so it holds no prose of an author's or a
// challenger's, and its command holds nothing of theirs but local IDs, which have been checked.
//
//go:embed job_brief.md
var briefTemplate string

func (s *savedJob) brief() ([]byte, error) {
	t, err := template.New(briefFile).Funcs(template.FuncMap{
		"plain": wire.Printable, "quote": strconv.Quote,
		"number": func(i int) int { return i + 1 },
		"list":   func(values []string) string { return "`" + wire.Printable(strings.Join(values, "`, `")) + "`" },
	}).Parse(briefTemplate)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = t.Execute(&text, s)
	return text.Bytes(), err
}

// printableLines is [wire.Printable] for text that keeps its lines.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = wire.Printable(line)
	}
	return strings.Join(lines, "\n")
}
