package node

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/conf"
)

func withConfig(t *testing.T, text string) string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, configFile), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestFlagOutranksEnvironmentOutranksFile(t *testing.T) {
	dir := withConfig(t, "log_level = 'loud'\nFederation = 'f'\n[http]\nlisten = 'file:1'\n[p2p]\ngossip = true\n")
	c, err := choose(dir, Overrides{
		Environ: []string{"PATH=/bin", "SJNODE_DIR=x", "SJNODE_LOG_LEVEL=warn", "SJNODE_HTTP_LISTEN=env:1", "SJNODE_P2P_GOSSIP=", "SJNODE_HTP=1"},
		Set:     []string{"http.listen=first:1", "http.listen=flag:1"},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []Setting{
		{"role", "member", "default", "SJNODE_ROLE"},
		{"federation", "f", "node.toml", "SJNODE_FEDERATION"},
		{"p2p.gossip", true, "node.toml", "SJNODE_P2P_GOSSIP"},
		{"log_level", "warn", "$SJNODE_LOG_LEVEL", "SJNODE_LOG_LEVEL"},
		{"http.listen", "flag:1", "--set", "SJNODE_HTTP_LISTEN"},
	} {
		if !slices.ContainsFunc(c.settings, func(s Setting) bool { return reflect.DeepEqual(s, want) }) {
			t.Errorf("want %v in %v", want, c.settings)
		}
	}
	if c.HTTP.Listen != "flag:1" || !slices.Equal(c.strays, []string{"SJNODE_HTP"}) {
		t.Errorf("it listens on %s, and ignores %v", c.HTTP.Listen, c.strays)
	}
}

func TestABadValueIsBlamedOnWhereItCameFrom(t *testing.T) {
	_, err := choose(withConfig(t, "role = 'boss'\n"), Overrides{
		Environ: []string{"SJNODE_LOG_LEVEL=loud", "SJNODE_P2P_GOSSIP=yes"},
		Set:     []string{"http.listen=7447", "follow.interval=5", "htp=1", "role"},
	})
	for _, want := range []string{
		`node.toml: role is "boss"`, `$SJNODE_LOG_LEVEL: log_level is "loud"`, `$SJNODE_P2P_GOSSIP: "yes" is not true or false`,
		`--set http.listen: http.listen is "7447"`, `--set follow.interval: "5" is not a duration`, `--set: unknown key "htp"`, "write KEY=VALUE",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in: %v", want, err)
		}
	}
}

// This holds whatever is added to the config to the same terms.
func TestEverySettingHasAVariableOfItsOwnAndTakesWhatIsPrinted(t *testing.T) {
	taken := map[string]bool{}
	for _, f := range conf.Fields(defaultConfig()) {
		if taken[f.Variable()] || !conf.IsOverride(f.Variable()+"=") {
			t.Errorf("%s cannot have %s", f.Key, f.Variable())
		}
		taken[f.Variable()] = true
		before := f.Value()
		text, ok := before.(string)
		if !ok {
			text = conf.Literal(before)
		}
		if err := f.Set(text); before != nil && (err != nil || !reflect.DeepEqual(f.Value(), before)) {
			t.Errorf("%s=%s gives %v: %v", f.Key, text, f.Value(), err)
		}
	}
}
