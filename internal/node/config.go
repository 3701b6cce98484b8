package node

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/bucket"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/local"
)

// What a data directory holds.
const (
	configFile     = local.Settings
	federationFile = "federation.toml"
	keyFile        = "log.key"
	lockFile       = "lock"
	lastHeadFile   = "last-head"
	stateDir       = "state"
	recordDir      = "record"
	snapshotDir    = "snapshots"
	publicDir      = "files/public"
	sealedDir      = "files/sealed"
)

const (
	defaultHTTP = "127.0.0.1:7447"
	defaultP2P  = "/ip4/127.0.0.1/tcp/7448"
)

// config is node.toml: what is one node's own business.
type config struct {
	Role       string `toml:"role"`
	ReplicaOf  string `toml:"replica_of"`
	Federation string `toml:"federation"`
	LogLevel   string `toml:"log_level"`
	HTTP       struct {
		Listen         string   `toml:"listen"`
		TLSCert        string   `toml:"tls_cert"`
		TLSKey         string   `toml:"tls_key"`
		TrustedProxies []string `toml:"trusted_proxies"`
	} `toml:"http"`
	P2P struct {
		Listen       []string      `toml:"listen"`
		Relay        bool          `toml:"relay"`
		Gossip       bool          `toml:"gossip"`
		PullInterval conf.Duration `toml:"pull_interval"`
	} `toml:"p2p"`
	Disk    diskConfig    `toml:"disk"`
	Limits  limits        `toml:"limits"`
	Quota   quota         `toml:"quota"`
	S3      bucket.Config `toml:"s3"`
	Metrics metricsConfig `toml:"metrics"`
	Alarms  alarmsConfig  `toml:"alarms"`
	Scrub   scrubConfig   `toml:"scrub"`
	Follow  struct {
		Interval conf.Duration `toml:"interval"`
	} `toml:"follow"`
	Identity struct {
		DNS             string `toml:"dns"`
		GitHubAPI       string `toml:"github_api"`
		GitHubTokenFile string `toml:"github_token_file"`
	} `toml:"identity"`
	People    peopleConfig `toml:"people"`
	Memory    memoryConfig `toml:"memory"`
	Mail      mailConfig   `toml:"mail"`
	Witnesses []struct {
		Key string `toml:"key"`
		URL string `toml:"url"`
	} `toml:"witness"`
	Witnessing struct {
		Name string   `toml:"name"`
		Logs []string `toml:"logs"`
	} `toml:"witnessing"`
}

func defaultConfig() *config {
	c := &config{Role: core.Member, Federation: federationFile, LogLevel: "info"}
	c.Follow.Interval.Duration = 30 * time.Second
	c.HTTP.Listen, c.Disk = defaultHTTP, defaultDisk
	c.Quota.Stay.Duration, c.S3 = 10*time.Minute, bucket.Defaults()
	c.Scrub, c.Memory = defaultScrub(), defaultMemory()
	c.Alarms.Lag.Duration = defaultLag
	c.P2P.Listen, c.P2P.Gossip, c.P2P.PullInterval.Duration = []string{defaultP2P}, true, 2*time.Second
	c.P2P.Relay, c.Limits = true, defaultLimits()
	return c
}

func loadConfig(dir string) (*config, error) {
	if err := errors.Join(checkFormat(dir), checkFinished(dir)); err != nil {
		return nil, err
	}
	c, path := defaultConfig(), filepath.Join(dir, configFile)
	if err := conf.Load(path, c); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf(`%s is not a node's directory: it has no %s; give the right --dir, create a node with "sjnode init", or bring a lost one back with "sjnode restore"`, dir, configFile)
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
	if !slices.Contains([]string{core.Member, core.Follower, core.SecondLog}, c.Role) {
		found = append(found, fmt.Errorf(`role is %q; write "member", "follower" or "second-log"`, c.Role))
	}
	if d := c.Follow.Interval.Duration; d < 10*time.Millisecond || d > 24*time.Hour {
		found = append(found, fmt.Errorf(`follow.interval is %v; write from "10ms" to "24h"`, d))
	}
	if c.ReplicaOf != "" && c.Role != core.Follower {
		found = append(found, errors.New(`replica_of is only for a follower; remove it, or set role = "follower"`))
	}
	if c.Role == core.Follower && len(c.Witnesses) > 0 {
		found = append(found, errors.New("a follower has no log for a witness to cosign; remove [[witness]]"))
	}
	if c.Witnessing.Name == "" && len(c.Witnessing.Logs) > 0 {
		found = append(found, errors.New(`witnessing.logs is set, but witnessing.name is not; write one such as "witness.example.org"`))
	}
	if _, err := c.level(); err != nil {
		found = append(found, fmt.Errorf(`log_level is %q; write "debug", "info", "warn" or "error"`, c.LogLevel))
	}
	found = slices.Concat(found, c.networkProblems(), c.Disk.problems(), c.watchingProblems(), c.storageProblems(), c.Scrub.problems(), c.peopleProblems(), c.Memory.problems())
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

# "member" writes a log and takes work. "follower" only copies, audits and serves.
# "second-log" logs again, in order, the one log that the federation file lists.
role = %s

# A follower that names a member here also erases whatever that member withdraws.
# replica_of = "north"

# The file that all members share, relative to this one.
federation = %s

# "debug", "info", "warn" or "error".
log_level = %s

[http]
# Where the API listens.
listen = %s

# With a certificate and its key, as PEM files, the API speaks HTTPS alone. SIGHUP
# reads both files again.
# tls_cert = "fullchain.pem"
# tls_key = "privkey.pem"

# Behind a proxy, list its address. X-Forwarded-For and X-Forwarded-Proto are
# believed from nobody else.
# trusted_proxies = ["127.0.0.1"]

[p2p]
# Where other nodes connect. "/ip4/0.0.0.0/tcp/7448" listens on every interface,
# and [] on none. Add "/ip4/0.0.0.0/udp/7448/quic-v1" for QUIC, and
# "/ip4/0.0.0.0/tcp/7449/ws" for WebSocket. The node dials only members.
listen = %s

# Whether this member carries traffic between members that cannot reach each other.
relay = %t

# Gossip brings new entries at once. Without it they arrive with the next pull.
gossip = %t

# How often each member is asked what it has.
pull_interval = %s

%s
[follow]
# How often a member with a url and no addresses is asked for new entries.
interval = %s

`+storageText+`
[identity]
# The DNS server for domain proofs, as host:port. By default, the system's.
# dns = "127.0.0.1:53"

# GitHub allows 60 requests an hour without a token. One with no scopes will do.
# github_token_file = "github.token"
# github_api = "https://api.github.com"

`+peopleText+`
%s
# Witnesses to ask for cosignatures: one table for each.
# [[witness]]
# key = "witness.example.org+1a2b3c4d+BA…"
# url = "https://witness.example.org"

# With a name, this node is itself a witness, under /witness: for every member's
# log, and for those whose verifier keys are listed.
# [witnessing]
# name = "node.example.org/witness"
# logs = []
`, conf.String(c.Role), conf.String(c.Federation), conf.String(c.LogLevel), conf.String(c.HTTP.Listen),
		conf.Strings(c.P2P.Listen), c.P2P.Relay, c.P2P.Gossip, conf.String(c.P2P.PullInterval.String()), c.Disk.text()+c.Limits.text()+"\n"+c.watchingText()+"\n"+c.Scrub.text(), conf.String(c.Follow.Interval.String()), c.Memory.text())
}
