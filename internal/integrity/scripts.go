package integrity

import (
	"maps"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/protocol/flags"
)

// maxScriptHead is how much of a script is read.
const maxScriptHead = 4 << 10

// WindowsScripts warns of shell scripts that were saved in a way that no shell reads. Only
// their author is told.
func WindowsScripts(files Files) ([]flags.Warning, error) {
	r := new(Report)
	for _, path := range slices.Sorted(maps.Keys(files.Sizes)) {
		if path != "code/run" && (!strings.HasPrefix(path, "code/") || !strings.HasSuffix(path, ".sh")) {
			continue
		}
		head, err := files.Read(path, maxScriptHead)
		if err != nil {
			return nil, err
		}
		if text := string(head); strings.HasPrefix(text, bom) || strings.Contains(text, "\r\n") {
			r.warn(path, 1, 1, "windows_script", "a shell takes its CRLF line endings or its byte order mark for part of a command", "save it with LF line endings, as UTF-8 without a mark")
		}
	}
	return r.Warnings, nil
}
