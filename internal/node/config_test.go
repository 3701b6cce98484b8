package node

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/federation"
)

func TestExampleFilesAreTheDefaults(t *testing.T) {
	text, err := os.ReadFile("../../configs/node.toml")
	if err != nil || strings.ReplaceAll(string(text), "\r", "") != defaultConfig().text() {
		t.Errorf("configs/node.toml is not what init writes: %v", err)
	}
	if c, err := loadConfig("../../configs"); err != nil || !reflect.DeepEqual(c, defaultConfig()) {
		t.Errorf("read %+v, %v", c, err)
	}
	if c, err := federation.Load("../../configs/federation.toml"); err != nil || !reflect.DeepEqual(c.Rules, federation.DefaultRules()) {
		t.Errorf("read %+v, %v", c, err)
	}
	if c := defaultConfig(); !strings.HasPrefix(c.HTTP.Listen, "127.0.0.1:") || len(c.P2P.Listen) != 1 || !strings.HasPrefix(c.P2P.Listen[0], "/ip4/127.0.0.1/") {
		t.Errorf("the defaults listen beyond loopback: %+v", c)
	}
}

func TestEveryBadSettingIsNamed(t *testing.T) {
	dir := t.TempDir()
	text := "role = 'boss'\nreplica_of = 'north'\nlog_level = 'loud'\n[http]\nlisten = '127.0.0.1:99999'\ntls_key = 'k'\ntrusted_proxies = ['::/0']\n[p2p]\nlisten = ['localhost:1']\npull_interval = '0s'\n" +
		"[follow]\ninterval = '1ns'\n[witnessing]\nlogs = ['x']\n[limits]\nexempt = ['campus']\nconnections = -1\n[memory]\ncontributor_writes_per_day = -1\n"
	if err := os.WriteFile(filepath.Join(dir, configFile), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := loadConfig(dir)
	for _, key := range []string{"role", "replica_of", "log_level", "http.listen", "p2p.listen", "p2p.pull_interval", "follow.interval", "witnessing.logs",
		"http.tls_cert", "http.trusted_proxies", "limits.exempt", "limits.connections", "memory.contributor_writes_per_day"} {
		if err == nil || !strings.Contains(err.Error(), "node.toml: "+key) {
			t.Errorf("%s is not named in %v", key, err)
		}
	}
}
