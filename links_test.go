package sjnode

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	link       = regexp.MustCompile(`\]\(([^):\s]+)\)`)
	code       = regexp.MustCompile("(?s)```.*?```")
	span       = regexp.MustCompile("`[^`\n]*\\]\\([^`\n]*`")
	heading    = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInASlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("docs/*.md")
	pages = append(pages, "README.md")
	texts, anchors := map[string]string{}, map[string]bool{}
	for _, page := range pages {
		data, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		texts[page] = span.ReplaceAllString(code.ReplaceAllString(string(data), ""), "")
		for _, m := range heading.FindAllStringSubmatch(texts[page], -1) {
			anchors[page+"#"+strings.ReplaceAll(notInASlug.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-")] = true
		}
	}
	for page, text := range texts {
		if page != "README.md" && !strings.Contains(texts["README.md"], "]("+filepath.ToSlash(page)+")") {
			t.Errorf("the README does not list %s", page)
		}
		for _, m := range link.FindAllStringSubmatch(text, -1) {
			file, anchor, _ := strings.Cut(m[1], "#")
			target := filepath.Join(filepath.Dir(page), file)
			if file == "" {
				target = page
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !anchors[target+"#"+anchor] {
				t.Errorf("%s links to %s", page, m[1])
			}
		}
	}
}
