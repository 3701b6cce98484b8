package memory

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A slug is text, so it is stored nowhere. It is made again from the first published title, and goes
// with that. The first publication logs its digest, by which it is found and its rivals are known.

const (
	maxSlug = 80
	// No slug has two hyphens together, so no title can take the address of a record that collided.
	beforeSuffix = "--"
	suffixDigits = 8
)

var notSlug = regexp.MustCompile(`[^a-z0-9]+`)

// slugOf returns "" for a title with no Latin letter or digit.
func slugOf(title string) string {
	plain := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(title))
	slug := strings.Trim(notSlug.ReplaceAllString(plain, "-"), "-")
	return strings.TrimRight(slug[:min(len(slug), maxSlug)], "-")
}

func suffixOf(record string) string { return strings.ToLower(record[len(record)-suffixDigits:]) }

func (r *reading) slug(rec *rules.MemoryRecord) (string, error) {
	byID := strings.ToLower(rec.ID)
	if rec.Earliest == nil || rec.Earliest.Likeness == "" {
		return byID, nil
	}
	first, err := r.Record.MemoryItem(rec.Earliest.Target)
	if first == nil {
		return byID, err
	}
	content, _, err := r.text(first)
	slug := slugOf(content.Str("title"))
	if slug == "" || wire.Digest(slug) != rec.Earliest.Likeness {
		return byID, err
	}
	switch rivals, err := r.Record.MemorySlugged(rec.Earliest.Likeness); slices.Index(rivals, rec.ID) {
	case -1:
		return byID, err
	case 0:
		return slug, err
	default:
		return slug + beforeSuffix + suffixOf(rec.ID), err
	}
}

// Find returns the record that has a slug, or had it as its lowercased ID.
func (d *Desk) Find(slug string) (*Record, error) {
	r := d.reading()
	if digits, isID := strings.CutPrefix(slug, "rec_"); isID {
		found, err := r.record("rec_" + strings.ToUpper(digits))
		if err != nil {
			return nil, err
		}
		return &found.Record, nil
	}
	base, suffix, collided := strings.Cut(slug, beforeSuffix)
	rivals, err := d.Record.MemorySlugged(wire.Digest(strings.ToValidUTF8(base, "")))
	if err != nil {
		return nil, err
	}
	for i, id := range rivals { // a member can list any ID, so one that is not the record must not hide the rest
		if !collided && i > 0 || collided && suffixOf(id) != suffix {
			continue
		}
		if found, err := r.record(id); err != nil && !wire.RefusedAs(err, wire.CodeNotFound) {
			return nil, err
		} else if err == nil && (found.Slug == slug || found.Slug == base) {
			return &found.Record, nil
		}
	}
	return nil, notFound("record")
}
