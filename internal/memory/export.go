package memory

import (
	"context"
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/quickjson"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/wire"
)

// unprintable are the characters that JSON leaves as they are, and that YAML refuses or ends a line at.
var unprintable = regexp.MustCompile(`[\x{7f}-\x{9f}\x{2028}\x{2029}\x{feff}]`)

// oneLine returns a value as JSON that is YAML too.
func oneLine(value any) []byte {
	return unprintable.ReplaceAllFunc(wire.Canonical(value), func(character []byte) []byte {
		r, _ := utf8.DecodeRune(character)
		return fmt.Appendf(nil, `\u%04x`, r)
	})
}

// Markdown returns a revision as front matter, and then its body. Each member is one line, with its
// value as JSON, so that no text can end the front matter or add to it.
func (d *Desk) Markdown(ctx context.Context, id string) ([]byte, error) {
	v, err := d.Revision(ctx, id)
	if err != nil {
		return nil, err
	}
	data, err := quickjson.Marshal(v.Revision)
	if err != nil {
		return nil, err
	}
	members, err := wire.ParseObject(data)
	front, out := members.Without("body_markdown").With("notice", v.Notice), []byte("---\n")
	for _, name := range front.Names() {
		out = fmt.Appendf(out, "%s: %s\n", name, oneLine(front[name]))
	}
	return append(out, "---\n\n"+members.Str("body_markdown")...), err
}

// One sitemap has so many records, and there are at most so many sitemaps.
const sitemapSize, maxSitemaps = 1000, 100

// Sitemap returns the published records that follow a cursor, which is "" for the newest.
func (d *Desk) Sitemap(ctx context.Context, cursor string) (records []Record, err error) {
	if cursor != "" && !wire.IsULID("rec", cursor) {
		return nil, notFound("sitemap")
	}
	leave, err := d.admit(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	ids, err := d.Record.MemoryIDs(record.MemoryPublished, nil, cursor, sitemapSize)
	for i := 0; i < min(len(ids), sitemapSize) && err == nil; i++ {
		var p *Published
		if p, err = d.reading().published(ids[i]); p != nil {
			records = append(records, p.Record)
		} else if wire.RefusedAs(err, wire.CodeNotFound) {
			err = nil
		}
	}
	return records, err
}

// Sitemaps returns the cursor of each.
func (d *Desk) Sitemaps(ctx context.Context) (cursors []string, err error) {
	leave, err := d.admit(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	for cursor := ""; ; {
		ids, err := d.Record.MemoryIDs(record.MemoryPublished, nil, cursor, sitemapSize+1)
		if cursors = append(cursors, cursor); len(ids) <= sitemapSize || len(cursors) == maxSitemaps || err != nil {
			return cursors, err
		}
		cursor = ids[sitemapSize-1]
	}
}
