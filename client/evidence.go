package client

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wire"
)

const reportFile = "report.md"

// checkEvidence applies the path rules and the limits.
func checkEvidence(files map[string][]byte) (issues wire.Issues) {
	paths, total := slices.Sorted(maps.Keys(files)), 0
	for _, path := range paths {
		if total += len(files[path]); len(path) > bundle.MaxPathBytes {
			issues.Add("/evidence", "the path "+wire.Quote(path)+" is too long", fmt.Sprintf("shorten it to %d bytes", bundle.MaxPathBytes))
		}
	}
	if len(paths) > bundle.MaxEvidenceFiles || total > bundle.MaxEvidenceBytes {
		issues.Add("/evidence", fmt.Sprintf("the evidence is %d files of %d bytes in all", len(paths), total),
			fmt.Sprintf("send at most %d files and %d bytes", bundle.MaxEvidenceFiles, bundle.MaxEvidenceBytes))
	}
	if len(issues) > 0 {
		return issues
	}
	return bundle.CheckPortable(paths)
}

// packEvidence returns the digest that an entry signs, and what travels beside it.
func packEvidence(files map[string][]byte, needsReport bool, issues *wire.Issues) (digest string, packed wire.Object) {
	if needsReport && wire.Trim(string(files[reportFile])) == "" {
		issues.Add("/evidence/"+reportFile, "the report is missing or blank", "say what you found in a file named exactly "+reportFile)
	}
	if found := checkEvidence(files); len(found) > 0 {
		issues.Append(found...)
		return "", nil
	}
	digests, encoded := bundle.Files{}, wire.Object{}
	for path, data := range files {
		digests[path], encoded[path] = wire.DigestBytes(data), base64.StdEncoding.EncodeToString(data)
	}
	return digests.Evidence(), wire.Object{"files": encoded}
}

// checkText returns text trimmed, as the protocol has it signed.
func checkText(at wire.Pointer, text string, most int, issues *wire.Issues) string {
	text = wire.Trim(text)
	if !wire.IsClean(text) {
		issues.Add(at, "this is not Unicode text", "write it in UTF-8, with no noncharacters")
	} else if n := utf8.RuneCountInString(text); n == 0 || n > most {
		issues.Add(at, fmt.Sprintf("this has %d characters", n), fmt.Sprintf("write 1 to %d", most))
	}
	return text
}
