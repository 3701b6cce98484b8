package web

import (
	"bytes"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/readapi"
	"github.com/sjnode/sjnode/internal/view"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxFigureBytes = 2 << 20
	// filePolicy holds even if a browser is made to show a file as a document.
	filePolicy = "default-src 'none'; sandbox"
)

func fileAddress(hash, kind, file string) string {
	return (&url.URL{Path: "/studies/" + hash + "/" + kind + "/" + file}).String()
}

func (s *site) download(w http.ResponseWriter, r *http.Request) error {
	digest, err := s.reader.Digest(r.PathValue("bundle"), r.PathValue("path"))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Security-Policy", filePolicy)
	if _, err = readapi.ServeFile(w, r, digest, "no-store", s.reader.Archive.Open); err != nil {
		w.Header().Set("Content-Security-Policy", policy)
	}
	return err
}

// figureType returns the media type of a file that may be shown as a figure, or "". Only
// pixels qualify: an SVG file is a document, which can hold scripts and links.
func figureType(file string, head []byte, size int64) string {
	kind := http.DetectContentType(head)
	if !strings.HasPrefix(file, "results/") || size > maxFigureBytes ||
		!slices.Contains([]string{".png", ".jpg", ".jpeg", ".webp"}, strings.ToLower(path.Ext(file))) ||
		!slices.Contains([]string{"image/png", "image/jpeg", "image/webp"}, kind) {
		return ""
	}
	return kind
}

// figureKind is figureType for a stored file. It reads none that is too large, since that
// might have it fetched.
func figureKind(reader *view.Reader, file, digest string) (string, error) {
	if _, size, err := reader.Head(digest, 0); err != nil || size > maxFigureBytes {
		return "", err
	}
	head, size, err := reader.Head(digest, 512)
	return figureType(file, head, size), err
}

func (s *site) figure(w http.ResponseWriter, r *http.Request) error {
	digest, err := s.reader.Digest(r.PathValue("bundle"), r.PathValue("path"))
	if err != nil {
		return err
	}
	kind, err := figureKind(s.reader, r.PathValue("path"), digest)
	if err != nil {
		return err
	} else if kind == "" {
		return errNoPage
	}
	f, err := s.reader.Archive.Open(digest)
	if err != nil {
		return err
	}
	defer f.Close()
	w.Header().Set("Content-Security-Policy", filePolicy)
	w.Header().Set("Content-Type", kind)
	http.ServeContent(w, r, "", time.Time{}, f)
	return nil
}

func asset(w http.ResponseWriter, r *http.Request) error {
	data, err := embedded.ReadFile("assets/" + r.PathValue("name"))
	if err != nil {
		return errNoPage
	}
	w.Header().Set("Content-Type", map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}[path.Ext(r.PathValue("name"))])
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", `"`+wire.Hash(data)[:16]+`"`)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	return nil
}
