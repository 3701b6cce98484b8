// Package harness does a verifier's mechanical work: it lays a job out in a folder, re-runs
// computations and checks proofs in a sandbox, compares results, and proposes verdicts.
// It makes no judgment: the hazard screen, and every other, is its user's.
package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/integrity"
	"github.com/sjnode/sjnode/internal/outside"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/wire"
)

// Name is what attestations and evidence call this program.
const Name = "sjnode harness"

// What a job's folder holds, beside what [client.Client.DownloadJob] writes.
const (
	BriefFile      = "JOB.md"
	EvidenceFolder = "evidence"
	ReportFile     = "report.md"

	jobFile      = "job.json"
	rubricFile   = "hazard-rubric.md"
	scanFile     = "scan.json"
	lookupsFile  = "lookups.json"
	runFile      = "run.json"
	verdictsFile = "verdicts.json"
	receiptFile  = "receipt.json"

	// maxOwnFile bounds what is read back of the harness's own files.
	maxOwnFile = 256 << 20
)

// A Folder is a job on disk, as its job.json has it.
type Folder struct {
	Dir      string       `json:"-"`
	Operator string       `json:"operator"`
	Family   string       `json:"model_family"`
	Model    string       `json:"model"`
	Nodes    []string     `json:"nodes"`
	Form     *client.Form `json:"form"`
	// Job is without what is in the folder's other files, and without its links, which
	// are secrets. Files has their digests, by path from the folder.
	Job   *client.Job       `json:"job"`
	Files map[string]string `json:"files"`
}

// Catalogues are where materials and cited works are looked up.
type Catalogues struct{ Materials, Works outside.Catalogue }

// A Verifier takes and answers jobs as one agent.
type Verifier struct {
	API   *client.Client
	Agent *client.Agent
	// Nodes are noted in each folder, for the commands that follow.
	Nodes []string
	Catalogues
}

// Take asks for a job, and lays it out in a folder of parent that is named after it. If
// there is none, the folder is nil and the offer says why. A job that is already laid out
// is left as it is.
func (v *Verifier) Take(ctx context.Context, can client.Capacity, parent string) (*Folder, *client.Offer, error) {
	// Before asking, since a job that is let lapse counts against its verifier.
	err := os.MkdirAll(parent, 0o755)
	var staging string
	if err == nil {
		staging, err = os.MkdirTemp(parent, ".job") // which only its owner can enter: the work may be sealed
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w; name a folder that you can write to", err)
	}
	defer os.RemoveAll(staging)
	offer, err := v.Agent.TakeJob(ctx, can)
	if err != nil || offer.Job == nil {
		return nil, offer, err
	}
	digits, _ := strings.CutPrefix(offer.Job.ID, "job:")
	if !wire.IsHex(digits, 32) {
		return nil, nil, errors.New("the job's ID is malformed; ask another member")
	}
	dir := filepath.Join(parent, "job-"+digits)
	if _, err := os.Lstat(dir); err == nil {
		f, err := Open(dir)
		if _, timed := wire.ParseTime(offer.Job.Deadline); timed && err == nil { // a restart of its host extends it
			f.Job.Deadline = offer.Job.Deadline
		}
		return f, offer, err
	}
	f := &Folder{Dir: staging, Operator: v.Agent.OperatorID(), Family: v.Agent.Stamp().ModelFamily, Model: v.Agent.Stamp().Model, Nodes: v.Nodes, Job: offer.Job}
	if err = v.write(ctx, f); err == nil {
		err = os.Rename(staging, dir)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w\nyou hold the job until %s: ask again to get it with fresh links, or hand it back with \"sjnode harness release\"", err, wire.Printable(offer.Job.Deadline))
	}
	f, err = Open(dir)
	return f, offer, err
}

func (v *Verifier) write(ctx context.Context, f *Folder) (err error) {
	if f.Form, err = f.Job.Form(); err != nil {
		return err
	}
	rubric := new(client.HazardRubric)
	if f.Job.Screen != nil {
		*rubric = f.Job.Screen.HazardRubric
	} else if len(f.Form.Hazards) > 0 {
		if rubric, err = v.API.HazardRubric(ctx); err != nil {
			return err
		}
	}
	if f.Files, err = v.API.DownloadJob(ctx, f.Job, f.Dir); err != nil {
		return err
	}
	f.strip()
	b := &briefing{Folder: f}
	if b.Scan, err = f.scan(); err != nil {
		return err
	}
	if b.Lookups, err = v.lookUp(ctx, f); err != nil {
		return err
	}
	brief, err := b.text()
	err = errors.Join(err, writeFile(f.path(BriefFile), brief), writeJSON(f.path(jobFile), f), writeJSON(f.path(scanFile), struct {
		Harness string `json:"harness"`
		*integrity.Scan
	}{Name, b.Scan}))
	if len(b.Lookups) > 0 {
		err = errors.Join(err, writeJSON(f.path(lookupsFile), b.Lookups))
	}
	if len(f.Form.Hazards) > 0 {
		err = errors.Join(err, writeFile(f.path(rubricFile), []byte(printableLines(rubric.Text))))
	}
	if f.Form.Evidence {
		err = errors.Join(err, os.Mkdir(f.path(EvidenceFolder), 0o755))
	}
	return err
}

func (f *Folder) path(names ...string) string {
	return filepath.Join(append([]string{f.Dir}, names...)...)
}

// strip takes out of the job what has been written to files.
func (f *Folder) strip() {
	switch job := f.Job; {
	case job.Screen != nil:
		job.Screen.Addendum.Text, job.Screen.Study.Paper, job.Screen.HazardRubric.Text = nil, nil, ""
	case job.Goal != nil:
		job.Goal.File = nil
	case job.Rating != nil:
		job.Rating.Paper = nil
		for i := range job.Rating.Reviews {
			job.Rating.Reviews[i].Report = nil
		}
	case job.Idea != nil:
		job.Idea.Subject.Title, job.Idea.Subject.Details = "", ""
	default:
		if job.Work.Files, job.Work.Downloads = map[string][]byte{}, nil; job.Work.Challenge != nil {
			job.Work.Challenge.Evidence = map[string][]byte{}
		}
	}
}

// scan looks for hidden content in all that others wrote, before any model reads it.
func (f *Folder) scan() (*integrity.Scan, error) {
	sizes := map[string]int64{}
	for path := range f.Files {
		info, err := os.Lstat(f.path(filepath.FromSlash(path)))
		if err != nil {
			return nil, err
		}
		sizes[path] = info.Size()
	}
	return integrity.ScanFiles(integrity.Sorted(sizes, func(path string, limit int64) ([]byte, error) { return sandbox.ReadFile(f.Dir, path, limit) }))
}

func (v *Verifier) lookUp(ctx context.Context, f *Folder) ([]outside.Record, error) {
	if len(f.Form.Significance) > 0 {
		s, err := f.study()
		if err != nil {
			return nil, err
		}
		return v.Materials.Materials(ctx, s.rrids()), nil
	}
	var works []outside.Work
	if f.Job.Kind == "citation_check" {
		for _, c := range f.Job.Work.Citations {
			if kind, _, _ := strings.Cut(c.Reference, ":"); kind == "doi" || kind == "arxiv" || kind == "pmid" {
				works = append(works, outside.Work{ID: c.Reference, Title: c.Title, Year: c.Year})
			}
		}
	}
	return v.Works.Works(ctx, works), nil
}

// Open reads a job's folder.
func Open(dir string) (*Folder, error) {
	f := &Folder{Dir: dir}
	err := readJSON(f.path(jobFile), f)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf(`%w; give a folder that "sjnode harness job" wrote`, failed)
	}
	if err == nil && f.Job == nil {
		err = errors.New("it has no job")
	}
	if err == nil {
		f.Form, err = f.Job.Form()
	}
	if err != nil {
		return nil, fmt.Errorf(`%s is damaged (%w); delete the folder, and "sjnode harness job" writes it again`, f.path(jobFile), err)
	}
	if work := f.Job.Work; work != nil { // a finding is checked against the paths
		work.Files = map[string][]byte{}
		for path := range f.Files {
			if inner, ok := strings.CutPrefix(path, "bundle/"); ok {
				work.Files[inner] = nil
			}
		}
	}
	return f, nil
}

// Erase deletes all of a folder but its receipt.
func (f *Folder) Erase() error {
	entries, err := os.ReadDir(f.Dir)
	for _, entry := range entries {
		if entry.Name() != receiptFile {
			err = errors.Join(err, sandbox.Remove(f.path(entry.Name())))
		}
	}
	return err
}

func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

func encode(v any) []byte {
	text, _ := json.MarshalIndent(v, "", "  ") // our own plain structs, and values that were parsed from JSON
	return append(text, '\n')
}

func writeJSON(path string, v any) error { return writeFile(path, encode(v)) }

// readJSON reads one of the harness's own files, which an editor may have saved since.
func readJSON(path string, v any) error {
	if info, err := os.Stat(path); err != nil {
		return err
	} else if !info.Mode().IsRegular() || info.Size() > maxOwnFile {
		return fmt.Errorf("%s is not a plain file of at most %d bytes", path, maxOwnFile)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(strings.TrimPrefix(string(text), "\ufeff")), v)
}

// refuse is the harness's own refusal, as opposed to a failure to finish.
func refuse(format string, args ...any) error {
	return &client.Error{Code: "failed_check", Message: fmt.Sprintf(format, args...)}
}
