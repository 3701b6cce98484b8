package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write puts the files in a new folder with an awkward name.
func (c content) write(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "моя работа (1)")
	for path, text := range c {
		path = filepath.Join(dir, path)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return dir
}

func (c content) move(from, to string) content { return c.with(to, c[from]).without(from) }

func checkFolder(t *testing.T, dir string) (*Folder, *Bundle, wire.Issues) {
	t.Helper()
	f, own, err := LoadFolder(dir)
	must(t, err)
	b, issues, err := f.Check(Options{})
	must(t, err)
	for _, issue := range own {
		if !slices.Contains(issues, issue) {
			t.Errorf("Check lost the issue %v", issue)
		}
	}
	return f, b, issues
}

func TestClutterIsLeftOut(t *testing.T) {
	files := dice()
	clutter := []string{
		".git/HEAD", ".DS_Store", "._paper.md", "__MACOSX/._paper.md", "data/Thumbs.db", "data/Desktop.ini",
		"code/.git", "code/lib/__pycache__/a.pyc", "code/.ipynb_checkpoints/a.ipynb",
	}
	for _, path := range clutter {
		files[path] = "x"
	}
	f, b, issues := checkFolder(t, files.write(t)+string(filepath.Separator))
	wantIssues(t, issues)
	if b.Hash != diceHash || len(f.Notices) != len(clutter) || f.Sizes["data/rolls.csv"] != 13 {
		t.Errorf("hash %s, sizes %v, notices %q", b.Hash, f.Sizes, f.Notices)
	}
}

func TestWindowsTextIsHashedAsStored(t *testing.T) {
	files := dice()
	for _, path := range []string{manifestFile, paperFile, claimsFile, "results/R1.json"} {
		files[path] = "\ufeff" + strings.ReplaceAll(files[path], "\n", "\r\n")
	}
	_, b, issues := checkFolder(t, files.write(t))
	wantIssues(t, issues)
	if b.Hash != files.digests().Hash() || b.Claims[0].ID != diceC1 || b.Title != "Dice" {
		t.Errorf("got %+v", b)
	}
}

func TestFolderSlips(t *testing.T) {
	nested := content{"__MACOSX/x": ""}
	for path, text := range dice() {
		nested["study/"+path] = text
	}
	for name, c := range map[string]struct {
		files content
		want  []string
	}{
		"strays":         {dice().with("README.md", "").with(".gitignore", "").with("figures/a", "").with("figures/b", ""), []string{".gitignore# remove it", "README.md# remove it", "figures/# move it"}},
		"wrong case":     {dice().move(manifestFile, "Manifest.json"), []string{"Manifest.json# rename it to manifest.json"}},
		"hidden suffix":  {dice().move(paperFile, "paper.md.txt"), []string{"paper.md.txt# rename it to paper.md"}},
		"capital folder": {dice().move("code/run", "Code/run"), []string{"Code/# rename the folder to code"}},
		"withheld":       {dice().with("data/withheld/a", ""), []string{"data/withheld/# move the folder out"}},
		"decomposed":     {dice().move("code/run", "code/e\u0301").edit(claimsFile, "code/run", "code/\u00e9"), []string{"code/e\u0301# NFC"}},
		"one level down": {nested, []string{"study/# (1)" + string(filepath.Separator) + "study instead"}},
		"a slip and a bad claim": {
			dice().move(paperFile, "Paper.md").edit(claimsFile, "0.9", "90"), []string{"Paper.md# rename", "claims.json#/1/confidence 0 to 1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, b, issues := checkFolder(t, c.files.write(t))
			wantIssues(t, issues, c.want...)
			if b.Hash != "" {
				t.Errorf("a folder with refused paths has the hash %s", b.Hash)
			}
		})
	}
}

func TestUnusableFolders(t *testing.T) {
	dir := content{"study.ZIP": "PK", paperFile: ""}.write(t)
	for path, want := range map[string]string{
		"":                                  "no folder",
		filepath.Join(dir, "absent"):        "does not exist",
		filepath.Join(dir, "study.ZIP"):     "unpack it",
		filepath.Join(dir, paperFile):       "is a file",
		filepath.Join(dir, paperFile) + "/": "is a file",
	} {
		if _, _, err := LoadFolder(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", path, err, want)
		}
	}
}

func TestTooManyFiles(t *testing.T) {
	files := dice()
	for i := range MaxFiles + 1 - len(files) {
		files[fmt.Sprint("data/", i)] = ""
	}
	f, _, issues := checkFolder(t, files.write(t))
	wantIssues(t, issues, "# more than 5000 files")
	if len(f.Files) > 0 {
		t.Errorf("%d files were hashed in vain", len(f.Files))
	}
}

func TestTotalSizeLimit(t *testing.T) {
	f, _, _ := checkFolder(t, dice().write(t))
	f.Sizes = map[string]int64{}
	for i := range MaxUploadBytes / MaxFileBytes {
		f.Sizes[fmt.Sprint("data/", i)] = MaxFileBytes
	}
	_, issues, _ := f.Check(Options{})
	wantIssues(t, issues)
	f.Sizes["data/rest"]++
	_, issues, _ = f.Check(Options{})
	wantIssues(t, issues, "# 20000000001 bytes")
}

func TestRead(t *testing.T) {
	dir := dice().with(".git/config", "private").write(t)
	f, _, _ := checkFolder(t, dir)
	if data, err := f.Read(paperFile, 5); err != nil || string(data) != "# Dice" {
		t.Errorf("got %q, %v", data, err)
	}
	for _, path := range []string{".git/config", "../x", "code"} {
		if _, err := f.Open(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("opening %s gave %v", path, err)
		}
	}
	must(t, os.WriteFile(filepath.Join(dir, paperFile), []byte("# Coins"), 0o644))
	if _, _, err := f.Check(Options{}); err == nil || !strings.Contains(err.Error(), "changed") {
		t.Errorf("a changed file gave %v", err)
	}
}
