package main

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
)

// What a job's folder holds, beside what [client.Client.DownloadJob] writes.
const (
	jobFile        = "job.json"
	briefFile      = "JOB.md"
	rubricFile     = "hazard-rubric.md"
	evidenceFolder = "evidence"
)

// savedJob is job.json.
type savedJob struct {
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

// claimFolder makes sure that dir is an empty folder. If it has to make one, only its
// owner can enter, since the work may be sealed, and undo removes it unless it was used.
func claimFolder(dir string) (undo func(), err error) {
	entries, err := os.ReadDir(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if err = os.MkdirAll(dir, 0o700); err == nil {
			return func() { _ = os.Remove(dir) }, nil
		}
	case len(entries) > 0:
		if _, err := os.Lstat(filepath.Join(dir, jobFile)); err == nil {
			return nil, fmt.Errorf(`%s already holds a job; answer it with "sjnode job answer", or name a new folder`, dir)
		}
		for _, entry := range entries {
			if entry.Name() != ".DS_Store" { // which the Finder leaves in a folder that it has only shown
				return nil, fmt.Errorf("%s is not empty; name a new folder", dir)
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w; name a new folder that you can write to", err)
	}
	return func() {}, nil
}

// write fills an empty folder, or leaves it empty. job.json comes last, so that a folder
// which has it is whole.
func (s *savedJob) write(ctx context.Context, api *client.Client, dir string) (err error) {
	if s.Form, err = s.Job.Form(); err != nil {
		return err
	}
	rubric := new(client.Rubric)
	if s.Job.Screen != nil {
		*rubric = s.Job.Screen.HazardRubric
	} else if len(s.Form.Hazards) > 0 {
		if rubric, err = api.HazardRubric(ctx); err != nil {
			return err
		}
	}
	if s.Files, err = api.DownloadJob(ctx, s.Job, dir); err != nil {
		return err
	}
	made := []string{"bundle", "challenge", "addendum"}
	defer func() {
		if err != nil {
			_ = removeFrom(dir, made...)
		}
	}()
	save := func(name string, data []byte, earlier error) error {
		if earlier != nil {
			return earlier
		}
		f, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return err
		}
		made = append(made, name)
		_, err = f.Write(data)
		return errors.Join(err, f.Close())
	}
	s.strip()
	brief, err := s.brief()
	if err = save(briefFile, brief, err); len(s.Form.Hazards) > 0 {
		err = save(rubricFile, []byte(printableLines(rubric.Text)), err)
	}
	if err == nil && s.Form.Evidence {
		if err = os.Mkdir(filepath.Join(dir, evidenceFolder), 0o755); err == nil {
			made = append(made, evidenceFolder)
		}
	}
	text, encodeErr := json.MarshalIndent(s, "", "  ")
	return save(jobFile, append(text, '\n'), errors.Join(err, encodeErr))
}

func (s *savedJob) strip() {
	if screen := s.Job.Screen; screen != nil {
		screen.Addendum.Text, screen.Study.Paper, screen.HazardRubric.Text = nil, nil, ""
		return
	}
	work := s.Job.Work
	if work.Files, work.Downloads = map[string][]byte{}, nil; work.Challenge != nil {
		work.Challenge.Evidence = map[string][]byte{}
	}
}

func readJob(dir string) (*savedJob, error) {
	path := filepath.Join(dir, jobFile)
	text, err := readProse(path)
	if err != nil {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf(`%w; give the folder that "sjnode job take" wrote`, failed)
		}
		return nil, err
	}
	s := new(savedJob)
	if err = json.Unmarshal([]byte(text), s); err == nil && s.Job == nil {
		err = errors.New("it has no job")
	}
	if err == nil {
		s.Form, err = s.Job.Form()
	}
	if err != nil {
		return nil, fmt.Errorf(`%s is damaged (%w); "sjnode job take" writes the job that you hold into a new folder`, path, err)
	}
	if work := s.Job.Work; work != nil { // a finding is checked against the paths
		work.Files = map[string][]byte{}
		for path := range s.Files {
			if inner, ok := strings.CutPrefix(path, "bundle/"); ok {
				work.Files[inner] = nil
			}
		}
	}
	return s, nil
}

// eraseJob deletes what others wrote, and nothing that the verifier did.
func (c *cli) eraseJob(dir string) {
	if err := removeFrom(dir, "bundle", "challenge", "addendum", jobFile, briefFile); err != nil {
		c.note("note: delete " + dir + " yourself, now: " + err.Error())
	} else {
		c.note("note: the job's files are deleted from " + dir + "; delete any copy that you made")
	}
}

func removeFrom(dir string, names ...string) (err error) {
	for _, name := range names {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
	}
	return err
}
