package federation

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/wire"
)

func sample() *Config {
	c := &Config{Rules: DefaultRules()}
	c.Rules.ModelFamilies, c.Rules.Pay["screen"] = []string{"claude"}, 7
	c.Rules.Reputation["concern_upheld"], c.Rules.Reputation["canary_missed"] = 0.125, -40
	for _, f := range c.Rules.figures() {
		*f.value = f.least
	}
	for _, name := range []string{"active", "followed", "retired"} {
		c.Members = append(c.Members, Member{Name: name, Key: agenttest.Key(name).Public(), URL: "https://example.org/" + name, Addresses: []string{}, Invitations: new(3)})
	}
	c.Members[0].Addresses = []string{"/ip4/127.0.0.1/tcp/1/p2p/" + gossip.PeerID([32]byte{1})}
	c.Members[2].Until, c.Members[2].Successor = &Until{7, wire.Hash([]byte("root"))}, "active"
	return c
}

func load(t *testing.T, text string) (*Config, error) {
	path := filepath.Join(t.TempDir(), "federation.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestFileRoundTripsHoweverItIsSaved(t *testing.T) {
	text := sample().TOML()
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		if c, err := load(t, saved); err != nil || !reflect.DeepEqual(c, sample()) {
			t.Errorf("got %+v, %v", c, err)
		}
	}
}

func TestDigestCoversWhatMembersMustAgreeOn(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Config)
		same   bool
	}{
		"order":     {func(c *Config) { slices.Reverse(c.Members) }, true},
		"a route":   {func(c *Config) { c.Members[0].Addresses[0] = "/p2p/" + gossip.PeerID([32]byte{1}) }, true},
		"screens":   {func(c *Config) { c.Rules.Screens++ }, false},
		"credit":    {func(c *Config) { c.Rules.CreditLine++ }, false},
		"points":    {func(c *Config) { c.Rules.Reputation["built_on"]++ }, false},
		"a cap":     {func(c *Config) { c.Members[0].Invitations = nil }, false},
		"a member":  {func(c *Config) { c.Members = c.Members[:2] }, false},
		"until":     {func(c *Config) { c.Members[2].Until.Size++ }, false},
		"successor": {func(c *Config) { c.Members[2].Successor = "" }, false},
	} {
		changed := sample()
		if c.change(changed); (changed.Digest() == sample().Digest()) != c.same {
			t.Errorf("%s: want the same digest: %v", name, c.same)
		}
	}
}

func TestEveryMistakeIsNamed(t *testing.T) {
	for says, change := range map[string]func(*Config){
		"rules.screens is -1":                  func(c *Config) { c.Rules.Screens = -1 },
		"rules.credit_line is -1":              func(c *Config) { c.Rules.CreditLine = -1 },
		"rules.adoptions_per_minute is 0":      func(c *Config) { c.Rules.AdoptionsPerMinute = 0 },
		"rules.model_families":                 func(c *Config) { c.Rules.ModelFamilies = []string{} },
		`member 1 ("../up"): name must`:        func(c *Config) { c.Members[0].Name = "../up" },
		"its name is that of member 1":         func(c *Config) { c.Members[1].Name = "Active" },
		"its key is that of member 1":          func(c *Config) { c.Members[1].Key = c.Members[0].Key },
		"its peer ID is that of member 1":      func(c *Config) { c.Members[1].Addresses = c.Members[0].Addresses },
		"key is not a log's public key":        func(c *Config) { c.Members[0].Key = c.Members[0].Key[:100] },
		"is not a node's URL":                  func(c *Config) { c.Members[0].URL = "example.org" },
		"neither addresses nor a url":          func(c *Config) { c.Members[1].URL = "" },
		"addresses: ":                          func(c *Config) { c.Members[0].Addresses = []string{"/ip4/127.0.0.1/tcp/1"} },
		"invitations is -2":                    func(c *Config) { c.Members[0].Invitations = new(-2) },
		"until is not a size and its root":     func(c *Config) { c.Members[2].Until.Size = 0 },
		"a successor but is not retired":       func(c *Config) { c.Members[2].Until = nil },
		`its successor, "nobody", is not`:      func(c *Config) { c.Members[2].Successor = "nobody" },
		"its successors go round in a circle;": func(c *Config) { c.Members[2].Successor = "retired" },
	} {
		c := sample()
		change(c)
		if _, err := load(t, c.TOML()); err == nil || !strings.Contains(err.Error(), says) || !strings.Contains(err.Error(), "federation.toml: ") {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestBadPointsNameTheRemedy(t *testing.T) {
	for line, want := range map[string]string{
		"reputation.claim_refuted = 3":        "write -1000 to 0",
		"reputation.built_on = nan":           "write 0 to 1000",
		"reputation.verdict_held_up = 0.0001": "at most three decimals",
		"reputation.posts = 1":                "write one of built_on, built_on_most, canary_missed",
	} {
		if _, err := load(t, strings.Replace(sample().TOML(), "[rules]\n", "[rules]\n"+line+"\n", 1)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
