package snapshot

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/sjnode/sjnode/internal/wire"
)

func row(id, cluster string, rank int32, statuses, families string) Row {
	return Row{
		ID: id, Statement: "<é>\n\"" + id, Confidence: 0.1, Cluster: cluster, Rank: rank, Statuses: strings.Fields(statuses), Families: strings.Fields(families),
		DependsOn: []string{}, Fields: []string{"maths"}, Verdicts: []Vote{{Job: "reproduction", Verdict: id}},
	}
}

var rows = []Row{
	row("a", "c", 2, "published reviewed", "gpt"),
	row("b", "c", 1, "published reviewed reproduced", "gpt qwen"),
	row("c", "c", 0, "published refuted", "claude"),
	row("d", "d", 0, "published reviewed", "qwen"),
	row("e", "e", 0, "published", "claude"),
}

func streamed(t *testing.T) []byte {
	var stream bytes.Buffer
	err := Stream(&stream, func(visit func(Row) error) (*Basis, error) {
		for _, r := range rows {
			_ = visit(r)
		}
		return &Basis{Time: "2027-01-31T00:00:00.000Z", Heads: []Head{{"log:1", 7, "root"}}}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return stream.Bytes()
}

func TestBothFilesHoldWhatTheFilterKeeps(t *testing.T) {
	for want, filter := range map[string]Filter{
		"abcde": {}, "b": {Statuses: []string{"reviewed", "reproduced"}}, "abde": {Without: []string{"refuted", "retracted"}},
		"cde": {OnePerCluster: true}, "bde": {OnePerCluster: true, Without: []string{"refuted"}},
		"acd": {PerFamily: 1}, "be": {PerFamily: 1, OnePerCluster: true, Without: []string{"refuted"}}, "": {Statuses: []string{"replicated"}},
	} {
		dir := t.TempDir()
		card, err := Write(dir, Read(bytes.NewReader(streamed(t))), filter)
		if err != nil {
			t.Fatal(err)
		}
		table, err := parquet.ReadFile[Row](filepath.Join(dir, ParquetFile))
		var got string
		var lines bytes.Buffer
		for _, r := range table {
			got += r.ID
			_ = encoder(&lines).Encode(r)
		}
		if text, _ := os.ReadFile(filepath.Join(dir, LinesFile)); err != nil || got != want || card.Claims != len(want) || lines.String() != string(text) {
			t.Errorf("%+v kept %q, want %q: %v\n%s\n%s", filter, got, want, err, text, &lines)
		}
		var saved Card
		text, _ := os.ReadFile(filepath.Join(dir, CardFile))
		prose, _ := os.ReadFile(filepath.Join(dir, ReadmeFile))
		if json.Unmarshal(text, &saved) != nil || len(saved.Files) != 2 || !bytes.Contains(prose, []byte("--head log:1/7")) {
			t.Errorf("the card is %s\n%s", text, prose)
		}
		for _, f := range saved.Files {
			if data, _ := os.ReadFile(filepath.Join(dir, f.Name)); wire.DigestBytes(data) != f.Digest || int64(len(data)) != f.Bytes {
				t.Errorf("%s is not as the card says", f.Name)
			}
		}
	}
}

func TestAStreamCutAnywhereIsRefused(t *testing.T) {
	whole := streamed(t)
	for size := range len(whole) - 1 {
		if _, err := Read(bytes.NewReader(whole[:size]))(func(Row) error { return nil }); err == nil {
			t.Fatalf("%d of %d bytes were taken for all", size, len(whole))
		}
	}
}
