package conf

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

type settings struct {
	Name  string   `toml:"name"`
	Every Duration `toml:"every"`
	Peers []struct {
		Port  int      `toml:"port"`
		Addrs []string `toml:"addrs"`
	} `toml:"peer"`
}

func load(t *testing.T, text string) (s settings, err error) {
	path := filepath.Join(t.TempDir(), "node.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return s, Load(path, &s)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	name := "a \"b\"\\\né"
	clean := "name = " + String(name) + "\nevery = \"2s\"\n[[peer]] # first\nport = 1\naddrs = " + Strings([]string{"x", "y"}) + "\n"
	want, err := load(t, clean)
	if err != nil || want.Name != name || want.Every.Duration != 2*time.Second || len(want.Peers[0].Addrs) != 2 {
		t.Fatalf("%+v, %v", want, err)
	}
	for _, text := range []string{"\xef\xbb\xbf" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean)} {
		if got, err := load(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, says := range map[string][]string{
		"title = 1\n[[peer]]\nprot = 2":      {`node.toml:1: unknown key "title"`, "name, every, peer", `node.toml:3: unknown key "peer.prot"`, "port, addrs"},
		"[[peer]]\nport = \"1\"":             {"node.toml:2:", "peer.port has the wrong type", "whole number"},
		"[[peer]]\naddrs = \"x\"":            {"peer.addrs has the wrong type", "a list"},
		"[[peer]]\n[[Peer]]":                 {`"peer" is also written "Peer"`},
		"[peer]\nport = 1\n[peer]\nport = 2": {"write each as [[peer]]"},
		"[[peer]]\nport = 1\nPORT = 2":       {`"port" is also written "PORT"`},
		"port = 1":                           {"name, every, peer; or move it under [[peer]]"},
		"[[peer]]\nname = \"a\"":             {"port, addrs; or move it above the first [table]"},
		"name = lazy":                        {"node.toml:1:8", "put text in double quotes"},
		"name = fast\r\n":                    {"put text in double quotes"},
		"every = 2s":                         {"put text in double quotes"},
		"[[peer]]\naddrs = [a, b]":           {"put text in double quotes"},
		"[[peer]]\nport = 50%":               {"0.5 for 50%"},
		"[[peer]]\nport = 0,5":               {"decimal point"},
		"[[peer]]\nport = .5":                {"a 0 before"},
		"name = True":                        {"lower case"},
		"name: \"a\"":                        {"write = between"},
		"[[peer]]\n[peer]":                   {"[[double brackets]]"},
		"name = \"a\"\nname = true":          {":2:1: name is set twice in this table"},
		"every = 2":                          {`"2s"`},
		"name = “a”":                         {"node.toml:1:8", "curly quote"},
		"\nname =\u00a0\"a\"":                {"node.toml:2:7", "U+00A0", "plain space"},
		"\xff\xfen\x00":                      {"save it as UTF-8"},
	} {
		_, err := load(t, text)
		for _, part := range says {
			if err == nil || !strings.Contains(err.Error(), part) {
				t.Errorf("%q: got %v, want %q", text, err, part)
			}
		}
	}
}
