package api

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/readapi"
	"github.com/sjnode/sjnode/internal/snapshot"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// Each snapshot on request reads the whole record.
	maxTaking = 2
	// A reader must take a stream as fast as a download, so that none can keep its turn for long.
	streamRate = 100_000
)

type (
	snapshots struct {
		Snapshots []dailySnapshot `json:"snapshots"`
	}
	dailySnapshot struct {
		Date string `json:"date"`
		// URL is the folder of its files.
		URL  string        `json:"url"`
		Card snapshot.Card `json:"card"`
	}
)

func (s *server) snapshotRoutes() []route {
	return []route{
		reads("GET /api/v1/snapshots", "listSnapshots", "The daily snapshot that this node keeps", s.listSnapshots),
		streams("GET /api/v1/snapshots/{date}/{file}", "getSnapshotFile", "claims.jsonl, claims.parquet, card.json or README.md", bytesMedia, s.snapshotFile),
		streams("GET /api/v1/snapshot", "takeSnapshot", `Every claim that is up, one on each line; the last line is {"snapshot": its heads}`, "application/x-ndjson", s.takeSnapshot).
			with(text("at", "A time; now by default"), text("head", "LOG/SIZE, to read each log up to there and not up to the time").repeated()),
	}
}

func (s *server) listSnapshots(http.ResponseWriter, *http.Request) (*snapshots, error) {
	list := &snapshots{[]dailySnapshot{}}
	card, err := s.Snapshots.Card()
	if card != nil {
		list.Snapshots = append(list.Snapshots, dailySnapshot{card.Date(), "/api/v1/snapshots/" + card.Date() + "/", *card})
	}
	return list, err
}

func (s *server) snapshotFile(w http.ResponseWriter, r *http.Request) (any, error) {
	f, err := s.Snapshots.Open(r.PathValue("date"), r.PathValue("file"))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	// A day's files can be taken again, and a resumed download must notice.
	readapi.Download(w, r, f, info.Size(), strconv.FormatInt(info.ModTime().UnixNano(), 36), "no-cache")
	return nil, nil
}

func (s *server) takeSnapshot(w http.ResponseWriter, r *http.Request) (any, error) {
	basis, err := s.basis(r)
	if err != nil {
		return nil, err
	}
	if !s.taking.TryAcquire(1) {
		return nil, wire.Refuse(wire.CodeUnavailable, "this node is taking %d snapshots already; try again shortly, or download the daily one from /api/v1/snapshots", maxTaking).After(30)
	}
	defer s.taking.Release(1)
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("Content-Disposition", "attachment")
	if r.Method == http.MethodHead {
		return nil, nil
	}
	paced := &pacedWriter{Writer: w, control: http.NewResponseController(w), credit: httpjson.Patience}
	err = snapshot.Stream(paced, s.Snapshots.Source(r.Context(), *basis))
	if err != nil && paced.started {
		panic(http.ErrAbortHandler) // a refusal would be read as a row
	}
	return nil, err
}

func (s *server) basis(r *http.Request) (*snapshot.Basis, error) {
	// Now is taken as just after, so that it has what was stamped in this millisecond.
	at, sizes, query := s.Ledger.Now().Add(time.Millisecond).Truncate(time.Millisecond), map[string]uint64{}, r.URL.Query()
	if query.Has("at") {
		var ok bool
		if at, ok = wire.ParseTime(query.Get("at")); !ok {
			return nil, wire.Refuse(wire.CodeBadRequest, "write the time like 2027-01-31T00:00:00Z")
		}
	}
	for _, head := range query["head"] {
		log, text, _ := strings.Cut(head, "/")
		size, ok := httpjson.Uint(text)
		if _, repeated := sizes[log]; !ok || repeated || !wire.IsID("log", log) {
			return nil, wire.Refuse(wire.CodeBadRequest, `write a head as a log's ID, "/" and its size, once for each log`)
		}
		sizes[log] = size
	}
	return s.Snapshots.Basis(at, sizes)
}

// A pacedWriter counts only the time that it waits for its reader against the reader.
type pacedWriter struct {
	io.Writer
	control *http.ResponseController
	credit  time.Duration
	started bool
}

func (p *pacedWriter) Write(data []byte) (int, error) {
	start := time.Now()
	p.started, p.credit = true, min(httpjson.Patience, p.credit+time.Duration(len(data))*time.Second/streamRate)
	_ = p.control.SetWriteDeadline(start.Add(p.credit))
	n, err := p.Writer.Write(data)
	p.credit -= time.Since(start)
	return n, err
}
