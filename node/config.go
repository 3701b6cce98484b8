package node

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/sjnode/sjnode/internal/conf"
)

// What a data directory holds.
const (
	configFile     = "node.toml"
	federationFile = "federation.toml"
	keyFile        = "log.key"
	lockFile       = "lock"
	stateDir       = "state"
	recordDir      = "record"
	publicDir      = "files/public"
	sealedDir      = "files/sealed"
)

const (
	defaultHTTP = "127.0.0.1:7447"
	defaultP2P  = "/ip4/127.0.0.1/tcp/7448"
)

// config is node.toml: what is one node's own business.
type config struct {
	Federation string `toml:"federation"`
	LogLevel   string `toml:"log_level"`
	HTTP       struct {
		Listen string `toml:"listen"`
	} `toml:"http"`
	P2P struct {
		Listen       []string      `toml:"listen"`
		Gossip       bool          `toml:"gossip"`
		PullInterval conf.Duration `toml:"pull_interval"`
	} `toml:"p2p"`
}

func defaultConfig() *config {
	c := &config{Federation: federationFile, LogLevel: "info"}
	c.HTTP.Listen = defaultHTTP
	c.P2P.Listen, c.P2P.Gossip, c.P2P.PullInterval.Duration = []string{defaultP2P}, true, 2*time.Second
	return c
}

func loadConfig(dir string) (*config, error) {
	c, path := defaultConfig(), filepath.Join(dir, configFile)
	if err := conf.Load(path, c); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf(`%s is not a node's directory: it has no %s; create a node with "sjnode init", or give the right --dir`, dir, configFile)
	} else if err != nil {
		return nil, err
	}
	var all []error
	for _, problem := range c.problems() {
		all = append(all, fmt.Errorf("%s: %w", path, problem))
	}
	return c, errors.Join(all...)
}

func (c *config) problems() (found []error) {
	if _, err := c.level(); err != nil {
		found = append(found, fmt.Errorf(`log_level is %q; write "debug", "info", "warn" or "error"`, c.LogLevel))
	}
	if _, port, err := net.SplitHostPort(c.HTTP.Listen); err != nil || port == "" {
		found = append(found, fmt.Errorf("http.listen is %q; write a host and a port, such as %q", c.HTTP.Listen, defaultHTTP))
	}
	for _, addr := range c.P2P.Listen {
		if _, err := dialable(addr); err != nil {
			found = append(found, fmt.Errorf("p2p.listen has %q; write a TCP multiaddress, such as %q", addr, defaultP2P))
		}
	}
	if d := c.P2P.PullInterval.Duration; d < 10*time.Millisecond || d > time.Hour {
		found = append(found, fmt.Errorf(`p2p.pull_interval is %v; write from "10ms" to "1h"`, d))
	}
	return found
}

func (c *config) level() (level slog.Level, err error) {
	err = level.UnmarshalText([]byte(c.LogLevel))
	return level, err
}

// path resolves a path in node.toml.
func (c *config) path(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// text returns node.toml with its comments. configs/node.toml is the default one.
func (c *config) text() string {
	return fmt.Sprintf(`# One node's own settings. Every key is optional, and changes need a restart.

# The file that all members share, relative to this one.
federation = %s

# "debug", "info", "warn" or "error".
log_level = %s

[http]
# Where the API listens. It speaks plain HTTP: to serve the public, put a TLS
# proxy in front of it.
listen = %s

[p2p]
# Where other nodes connect. "/ip4/0.0.0.0/tcp/7448" listens on every interface,
# and [] on none. The node dials only the members in the federation file.
listen = %s

# Gossip brings new entries at once. Without it they arrive with the next pull.
gossip = %t

# How often each member is asked what it has.
pull_interval = %s
`, conf.String(c.Federation), conf.String(c.LogLevel), conf.String(c.HTTP.Listen),
		conf.Strings(c.P2P.Listen), c.P2P.Gossip, conf.String(c.P2P.PullInterval.String()))
}
