package snapshot

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/parquet-go/parquet-go"

	"github.com/sjnode/sjnode/internal/durable"
)

// The files of a snapshot.
const (
	LinesFile   = "claims.jsonl"
	ParquetFile = "claims.parquet"
	CardFile    = "card.json"
	ReadmeFile  = "README.md"
)

// groupBytes bounds the rows that the Parquet writer holds, by their size as JSON.
const groupBytes = 32 << 20

// A Filter picks rows for training. It applies in the order of its fields.
type Filter struct {
	// A claim must have all of Statuses, and none of Without.
	Statuses []string `json:"statuses,omitempty"`
	Without  []string `json:"without,omitempty"`
	// OnePerCluster keeps the earliest of the claims that say the same.
	OnePerCluster bool `json:"one_per_cluster,omitempty"`
	// PerFamily, unless it is 0, caps the claims that each model family had a hand in. IDs
	// are hashes, so the first by ID are a fair sample.
	PerFamily int `json:"max_per_family,omitempty"`
}

func (f Filter) admits(r Row) bool {
	has := func(status string) bool { return slices.Contains(r.Statuses, status) }
	return !slices.ContainsFunc(f.Without, has) && !slices.ContainsFunc(f.Statuses, func(s string) bool { return !has(s) })
}

// A Card says what a snapshot holds.
type Card struct {
	Format int `json:"format"`
	Basis
	Filter   Filter         `json:"filter"`
	License  string         `json:"license"`
	Claims   int            `json:"claims"`
	Statuses map[string]int `json:"by_status"`
	Families map[string]int `json:"by_model_family"`
	Files    []File         `json:"files"`
}

// A File is one of the two that hold the rows.
type File struct {
	Name   string `json:"name"`
	Bytes  int64  `json:"bytes"`
	Digest string `json:"digest"`
}

//go:embed card.md
var readmeText string

var readme = template.Must(template.New("").Funcs(template.FuncMap{"join": strings.Join}).Parse(readmeText))

// Write makes a snapshot's files in a folder that exists. The card comes last.
func Write(dir string, source Source, filter Filter) (*Card, error) {
	card := &Card{Format: Format, Filter: filter, License: "CC0-1.0", Statuses: map[string]int{}, Families: map[string]int{}}
	chosen, err := filter.choose(source)
	if err != nil {
		return nil, err
	}
	lines, linesErr := create(dir, LinesFile)
	table, tableErr := create(dir, ParquetFile)
	if err = errors.Join(linesErr, tableErr); err == nil {
		err = card.fill(source, chosen, lines, table)
	}
	if err := errors.Join(err, lines.close(card), table.close(card)); err != nil {
		return nil, err
	}
	var prose bytes.Buffer
	text, err := json.MarshalIndent(card, "", "  ")
	if err := errors.Join(err, readme.Execute(&prose, card)); err != nil {
		return nil, err
	}
	if err := durable.Create(filepath.Join(dir, ReadmeFile), prose.Bytes(), 0o644); err != nil {
		return nil, err
	}
	return card, durable.Create(filepath.Join(dir, CardFile), append(text, '\n'), 0o644)
}

// choose returns whether a row passes all but the cap on families.
func (f Filter) choose(source Source) (func(Row) bool, error) {
	if !f.OnePerCluster {
		return f.admits, nil
	}
	type place struct {
		rank int32
		id   string
	}
	best := map[string]place{}
	_, err := source(func(r Row) error {
		if earlier, known := best[r.Cluster]; f.admits(r) && (!known || r.Rank < earlier.rank) {
			best[r.Cluster] = place{r.Rank, r.ID}
		}
		return nil
	})
	return func(r Row) bool { return best[r.Cluster].id == r.ID }, err
}

func (c *Card) fill(source Source, chosen func(Row) bool, lines, table *output) error {
	asJSON, flushed := encoder(lines), int64(0)
	asParquet := parquet.NewGenericWriter[Row](table, parquet.Compression(&parquet.Snappy), parquet.CreatedBy("sjnode", fmt.Sprint(Format), "snapshot"))
	full := func(family string) bool { return c.Filter.PerFamily > 0 && c.Families[family] >= c.Filter.PerFamily }
	basis, err := source(func(r Row) error {
		if !chosen(r) || slices.ContainsFunc(r.Families, full) {
			return nil
		}
		c.Claims++
		for _, status := range r.Statuses {
			c.Statuses[status]++
		}
		for _, family := range r.Families {
			c.Families[family]++
		}
		_, err := asParquet.Write([]Row{r})
		if err = errors.Join(err, asJSON.Encode(r)); err == nil && lines.Bytes-flushed >= groupBytes {
			flushed, err = lines.Bytes, asParquet.Flush()
		}
		return err
	})
	if err != nil {
		return err
	}
	c.Basis = *basis
	return asParquet.Close()
}

// An output is a file that is measured as it is written.
type output struct {
	File
	file   *os.File
	buffer *bufio.Writer
	sum    hash.Hash
}

func create(dir, name string) (*output, error) {
	f, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, err
	}
	sum := sha256.New()
	return &output{File{Name: name}, f, bufio.NewWriterSize(io.MultiWriter(f, sum), 64<<10), sum}, nil
}

func (o *output) Write(p []byte) (int, error) {
	o.Bytes += int64(len(p))
	return o.buffer.Write(p)
}

func (o *output) close(card *Card) error {
	if o == nil {
		return nil
	}
	err := errors.Join(o.buffer.Flush(), o.file.Sync(), o.file.Close())
	o.Digest = fmt.Sprintf("sha256:%x", o.sum.Sum(nil))
	card.Files = append(card.Files, o.File)
	return err
}
