// Package snapshot copies every claim that is up out of the record, as of some time, into
// files for training and study. The same heads and time give the same bytes on every node.
package snapshot

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Format is the version of the rows and the card.
const Format = 1

// maxLine bounds one row of a stream: a claims.json of control characters, with its verdicts.
const maxLine = 16 << 20

// A Row is one claim.
type Row struct {
	ID         string   `json:"claim_id" parquet:"claim_id"`
	Statement  string   `json:"statement" parquet:"statement"`
	Type       string   `json:"type" parquet:"type,dict"`
	Core       bool     `json:"core" parquet:"core"`
	Confidence float64  `json:"confidence" parquet:"confidence"`
	Evidence   string   `json:"evidence" parquet:"evidence"` // as JSON
	DependsOn  []string `json:"depends_on" parquet:"depends_on,list"`
	Statuses   []string `json:"statuses" parquet:"statuses,list"`
	Verdicts   []Vote   `json:"verdicts" parquet:"verdicts,list"`
	// Cluster is the first of the claims that say the same, and Rank its own place among them.
	Cluster  string   `json:"cluster" parquet:"cluster"`
	Rank     int32    `json:"cluster_rank" parquet:"cluster_rank"`
	Author   string   `json:"author" parquet:"author"`
	Families []string `json:"model_families" parquet:"model_families,list"`
	Priority string   `json:"priority" parquet:"priority"`
	Bundle   string   `json:"bundle" parquet:"bundle"`
	Title    string   `json:"title" parquet:"title"`
	Fields   []string `json:"fields" parquet:"fields,list"`
	License  string   `json:"bundle_license" parquet:"bundle_license,dict"` // as JSON
}

// A Vote is a verdict on a claim.
type Vote struct {
	Job          string `json:"job" parquet:"job,dict"`
	Verdict      string `json:"verdict" parquet:"verdict,dict"`
	Family       string `json:"model_family" parquet:"model_family,dict"`
	Organization string `json:"organization" parquet:"organization"`
	Evidence     string `json:"evidence" parquet:"evidence"`
}

// A Head is where one log was read up to.
type Head struct {
	Log  string `json:"log"`
	Size uint64 `json:"size"`
	Root string `json:"root"`
}

// A Basis is what a snapshot was taken at.
type Basis struct {
	Time  string `json:"time"`
	Heads []Head `json:"heads"`
	// Lacking counts the claims that are missing, or may differ at another node, for want of files.
	Lacking int `json:"lacking_files"`
	// Provisional is set if work came down after some rows were read. It has been taken out,
	// but the other rows may still show its effects.
	Provisional bool `json:"provisional,omitempty"`
}

// A Source visits the rows in the order of their IDs. It gives the same each time.
type Source func(visit func(Row) error) (*Basis, error)

// ending is a stream's last line. A stream without one was cut short.
type ending struct {
	Basis *Basis `json:"snapshot"`
}

func encoder(w io.Writer) *json.Encoder {
	e := json.NewEncoder(w)
	e.SetEscapeHTML(false)
	return e
}

// Stream writes a row on each line, and then the basis.
func Stream(w io.Writer, source Source) error {
	lines := encoder(w)
	basis, err := source(func(r Row) error { return lines.Encode(r) })
	if err != nil {
		return err
	}
	return lines.Encode(ending{basis})
}

// Read returns the source of what [Stream] wrote.
func Read(stream io.ReadSeeker) Source {
	return func(visit func(Row) error) (*Basis, error) {
		if _, err := stream.Seek(0, io.SeekStart); err != nil {
			return nil, err
		}
		lines := bufio.NewScanner(stream)
		lines.Buffer(nil, maxLine)
		for number := 1; lines.Scan(); number++ {
			var line struct {
				Row
				ending
			}
			if err := json.Unmarshal(bytes.TrimSpace(lines.Bytes()), &line); err != nil || line.Basis == nil && line.ID == "" {
				return nil, fmt.Errorf("line %d of the node's answer is no row of a snapshot; try again, or use another member", number)
			}
			if line.Basis != nil {
				return line.Basis, nil
			}
			if err := visit(line.Row); err != nil {
				return nil, err
			}
		}
		return nil, errors.Join(errors.New("the node's answer was cut short; try again, or use another member"), lines.Err())
	}
}
