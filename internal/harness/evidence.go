package harness

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/wire"
)

// The harness leaves room in the evidence for its user's own files, and for its report.
const (
	maxOwnEvidence = 8 << 20
	maxOwnResults  = 900
	maxOmitted     = 200 // that the report lists
)

// checkReport refuses to go on if that would overwrite a report that the user wrote or edited.
func (b *bench) checkReport() error {
	path, before := filepath.Join(b.evidence, ReportFile), new(Verdicts)
	if _, err := os.Lstat(path); err != nil {
		return nil
	}
	_ = readJSON(filepath.Join(b.dir, verdictsFile), before)
	if text, _ := sandbox.ReadFile(b.evidence, ReportFile, bundle.MaxEvidenceBytes); wire.DigestBytes(text) != before.Report {
		return refuse("%s is not as the harness wrote it, and this would overwrite it; rename it first", path)
	}
	return nil
}

// clear removes all that the harness wrote for an earlier run.
func (b *bench) clear() (err error) {
	for _, name := range []string{ReportFile, "environment.json", "run.log", "build.log", "judge.log", "results", "originals"} {
		err = errors.Join(err, sandbox.Remove(filepath.Join(b.evidence, name)))
	}
	return errors.Join(err, sandbox.Remove(filepath.Join(b.dir, verdictsFile)), sandbox.Remove(filepath.Join(b.dir, runFile)))
}

// file writes the verdicts, the record if anything was run, and their evidence.
func (b *bench) file(v *Verdicts, r *Record) (err error) {
	for name, log := range b.logs {
		if text := log.Bytes(); len(text) > 0 {
			err = errors.Join(err, writeFile(filepath.Join(b.evidence, name), text))
		}
	}
	if r != nil {
		err = errors.Join(err, writeJSON(filepath.Join(b.dir, runFile), r), writeJSON(filepath.Join(b.evidence, "environment.json"), r))
	}
	if r != nil && r.Command != "" {
		err = errors.Join(err, b.keepResults(v))
	}
	v.Hidden = b.hidden
	text := report(v, r)
	v.Report = wire.DigestBytes(text)
	return errors.Join(err, writeFile(filepath.Join(b.evidence, ReportFile), text), writeJSON(filepath.Join(b.dir, verdictsFile), v))
}

// keepResults copies what a run produced into the evidence: the files that claims name,
// and then the smallest. It notes the rest.
func (b *bench) keepResults(v *Verdicts) error {
	if err := sandbox.Remove(filepath.Join(b.evidence, "results")); err != nil {
		return err
	}
	sizes, refused, err := sandbox.List(b.workspace(), "results")
	if err != nil {
		refused = append(refused, "results")
	}
	logs, _, _ := sandbox.List(b.evidence, ".")
	room, unnamed := int64(maxOwnEvidence), map[string]int{}
	for _, size := range logs {
		room -= size
	}
	for path := range sizes {
		unnamed[path] = 1
	}
	for _, claim := range b.claims {
		for name := range claim.Results {
			delete(unnamed, bundle.ResultsFile(name))
		}
	}
	var kept []string
	omit := func(path, note string) {
		if len(v.Omitted) < maxOmitted {
			v.Omitted = append(v.Omitted, wire.Quote(path)+" "+note)
		}
	}
	for _, path := range slices.SortedFunc(maps.Keys(sizes), func(x, y string) int {
		return cmp.Or(unnamed[x]-unnamed[y], cmp.Compare(sizes[x], sizes[y]), cmp.Compare(x, y))
	}) {
		fits := sizes[path] <= room && len(kept) < maxOwnResults && len(path) <= bundle.MaxPathBytes-len("rerun/") && !bundle.IsClutter(path) &&
			len(bundle.CheckPortable(append(kept, path))) == 0
		if !fits && len(v.Omitted) == maxOmitted {
			continue
		}
		switch data, err := sandbox.ReadFile(b.workspace(), path, maxResultsFile); {
		case err != nil:
			omit(path, fmt.Sprintf("of %d bytes, not read", sizes[path]))
		case !fits:
			omit(path, wire.DigestBytes(data))
		default:
			if err := writeFile(filepath.Join(b.evidence, filepath.FromSlash(path)), data); err != nil {
				return err
			}
			room, kept = room-int64(len(data)), append(kept, path)
		}
	}
	for _, path := range refused {
		omit(path, "is not a regular file, and was not read")
	}
	return nil
}
