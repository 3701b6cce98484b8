package lookup

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"
)

func check(t *testing.T, fn func(string) (string, error), good, bad map[string]string) {
	t.Helper()
	for in, want := range good {
		if got, err := fn(in); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", in, got, err, want)
		}
	}
	for in, want := range bad {
		t.Run(in, func(t *testing.T) {
			_, err := fn(in)
			refused(t, err, wire.CodeUnproven, want)
		})
	}
}

func TestOrganization(t *testing.T) {
	check(t, Organization, map[string]string{
		"example.org": "example.org", "a.b.example.org": "example.org", "cs.ox.ac.uk": "ox.ac.uk",
		"alice.github.io": "github.io", "github.io": "github.io",
		"a.b.compute.amazonaws.com":           "amazonaws.com",
		"a.dualstack.us-east-1.amazonaws.com": "amazonaws.com",
		"a.b.c.ck":                            "b.c.ck",
		"a.www.ck":                            "www.ck",
		"a.city.kawasaki.jp":                  "city.kawasaki.jp",
		"a.xn--e1afmkfd.xn--p1ai":             "xn--e1afmkfd.xn--p1ai",
	}, map[string]string{
		"ac.uk": "public suffix", "c.ck": "public suffix", "lab.internal": "top-level", "192.0.2.1": "IP address", "::1": "IP address",
		"org": "not a domain", "Example.org": "not a domain", "-a.org": "not a domain", "a..org": "not a domain",
		strings.Repeat("a", 64) + ".org": "not a domain",
	})
}

func TestNormalizeDomain(t *testing.T) {
	check(t, NormalizeDomain, map[string]string{
		" Lab.Example.ORG. ": "lab.example.org", "HTTPS://example.org:8443/a?b#c": "example.org", "example.org/people": "example.org",
		"Bücher.de": "xn--bcher-kva.de", "https://faß.de/": "xn--fa-hia.de", "例え。jp": "xn--r8jz45g.jp", "ab--c.org": "ab--c.org",
	}, map[string]string{
		"": "not a domain", "localhost": "not a domain", "alice@example.org": "not a domain", "a b.org": "not a domain",
		"*.example.org": "not a domain", "example.org..": "not a domain", "http://192.0.2.1/": "IP address", "[::1]": "IP address",
	})
}

func TestNormalizeRepository(t *testing.T) {
	good, bad := map[string]string{}, map[string]string{}
	for _, in := range []string{
		"Alice/a.b", " Alice/a.b.git\n", "Alice/a.b/", "GitHub.com/Alice/a.b", "https://github.com/Alice/a.b.git", "https://www.github.com/Alice/a.b?tab=x",
		"https://github.com/Alice/a.b/blob/main/.sciencejournal", "git@github.com:Alice/a.b.git", "ssh://git@github.com/Alice/a.b",
	} {
		good[in] = "Alice/a.b"
	}
	for _, in := range []string{"", "alice", "a/b/c", "alice/..", "alice/.git", "github.com/alice", "https://example.org/a/b", "https://github.com.example.org/a/b"} {
		bad[in] = "owner/name"
	}
	check(t, NormalizeRepository, good, bad)
}

func TestNormalFormsAreStable(t *testing.T) {
	pieces := []string{"a", "B", "ü", "1", "-", ".", ".", "。", "org", ".org", "/", "/", ":", "https://", "github.com/", " ", "xn--"}
	random := rand.New(rand.NewPCG(1, 2))
	for _, normalize := range []func(string) (string, error){NormalizeDomain, NormalizeRepository} {
		accepted := 0
		for range 5000 {
			var typed string
			for range 1 + random.IntN(6) {
				typed += pieces[random.IntN(len(pieces))]
			}
			if once, err := normalize(typed); err == nil {
				accepted++
				if twice, err := normalize(once); twice != once {
					t.Errorf("%q became %q, then %q, %v", typed, once, twice, err)
				}
			}
		}
		if accepted < 20 {
			t.Errorf("only %d were accepted", accepted)
		}
	}
}
