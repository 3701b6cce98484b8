package web

import (
	"errors"
	"html/template"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/view"
	"github.com/sjnode/sjnode/internal/web/markup"
)

const (
	// Where there are many, each report is cut and the page has a budget. An entry's own
	// page shows more.
	maxReportBytes  = 8 << 10
	maxReportsBytes = 128 << 10
)

// A report is what came with a verdict or a challenge.
type report struct {
	Entry *view.Entry
	Files map[string]string
	Text  template.HTML
	Cut   bool
}

type verdict struct {
	client.Verdict
	Report report
	// Significance is a reviewer's rating of the claim.
	Significance string
	// Weighed is set where it is known whether it counts, and Earlier is what a duplicate check compared.
	Weighed bool
	Earlier string
}

// reports reads those of one page, and keeps the errors.
type reports struct {
	reader *view.Reader
	spent  int64
	err    error
}

func (r *reports) read(log string, index uint64, limit int64) (out report) {
	var err error
	defer func() { r.err = errors.Join(r.err, err) }()
	if out.Entry, err = r.reader.Entry(log, index); err != nil {
		return report{Entry: new(view.Entry)}
	}
	if out.Files, err = r.reader.Evidence(out.Entry); err != nil {
		return out
	}
	data, size, err := r.reader.Head(out.Files["report.md"], min(limit, maxReportsBytes-r.spent))
	r.spent += int64(len(data))
	out.Text, out.Cut = markup.Report([]byte(strings.ToValidUTF8(string(data), "\uFFFD"))), size > int64(len(data))
	return out
}

func (r *reports) verdict(v client.Verdict, claim string) verdict {
	report := r.read(v.Log, v.Index, maxReportBytes)
	return verdict{Verdict: v, Report: report, Significance: report.Entry.Body.Obj("significance").Str(claim), Weighed: claim != ""}
}
