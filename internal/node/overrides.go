package node

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/conf"
)

// Overrides are settings from outside node.toml. Set outranks Environ, which outranks
// the file. Both reach every key of the file, since they are found by its struct's tags.
type Overrides struct {
	// Environ is as [os.Environ] returns it. SJNODE_HTTP_LISTEN sets http.listen, and
	// an empty variable sets nothing.
	Environ []string
	// Set holds pairs such as "http.listen=127.0.0.1:80". The last for a key wins.
	Set []string
}

// A Setting is one key of node.toml, with the value in effect.
type Setting struct {
	Key   string `json:"key"`
	Value any    `json:"value"`
	// Source is "default", "node.toml", "--set", or "$" and the Variable.
	Source   string `json:"source"`
	Variable string `json:"variable"`
}

const (
	fromDefault = "default"
	fromFlag    = "--set"
)

// chosen is a config, with how it came about.
type chosen struct {
	*config
	overrides Overrides
	settings  []Setting
	// strays are variables that look like settings. They are no error, since a
	// container platform makes up such names for a service called sjnode.
	strays []string
}

// choose reads node.toml and applies the overrides. It lists everything that is wrong,
// each under where it came from.
func choose(dir string, o Overrides) (*chosen, error) {
	c, err := loadConfig(dir)
	if c == nil { // if there is one, an override may yet mend its values
		return nil, err
	}
	path, file := filepath.Join(dir, configFile), map[string]any{}
	if err := conf.Load(path, &file); err != nil {
		return nil, err
	}
	ch, fields := &chosen{config: c, overrides: o}, conf.Fields(c)
	var keys []string
	for _, f := range fields {
		s := Setting{Key: f.Key, Source: fromDefault, Variable: f.Variable()}
		if f.In(file) {
			s.Source = configFile
		}
		keys, ch.settings = append(keys, f.Key), append(ch.settings, s)
	}

	// A problem is blamed on the step after which it first held.
	var failures []error
	blame := map[string]string{}
	took := func(origin string) {
		before := blame
		blame = map[string]string{}
		for _, problem := range c.problems() {
			if blame[problem.Error()] = before[problem.Error()]; before[problem.Error()] == "" {
				blame[problem.Error()] = origin
			}
		}
	}
	set := func(i int, value, source, origin string) {
		if err := fields[i].Set(value); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", origin, err))
			return
		}
		ch.settings[i].Source = source
		took(origin)
	}
	took(path)
	for _, pair := range o.Environ {
		name, value, _ := strings.Cut(pair, "=")
		switch i := slices.IndexFunc(ch.settings, func(s Setting) bool { return s.Variable == name }); {
		case !conf.IsOverride(pair) || value == "":
		case i < 0:
			ch.strays = append(ch.strays, name)
		default:
			set(i, value, "$"+name, "$"+name)
		}
	}
	for _, pair := range o.Set {
		key, value, ok := strings.Cut(pair, "=")
		switch i := slices.Index(keys, key); {
		case !ok:
			failures = append(failures, fmt.Errorf("%s %q: write KEY=VALUE, such as log_level=debug", fromFlag, pair))
		case i < 0:
			failures = append(failures, fmt.Errorf("%s: unknown key %q; use one of: %s", fromFlag, key, strings.Join(keys, ", ")))
		default:
			set(i, value, fromFlag, fromFlag+" "+key)
		}
	}
	for _, problem := range c.problems() {
		failures = append(failures, fmt.Errorf("%s: %w", blame[problem.Error()], problem))
	}
	for i, f := range fields {
		ch.settings[i].Value = f.Value()
	}
	return ch, errors.Join(failures...)
}

func (c *chosen) warnings() (all []string) {
	for _, name := range c.strays {
		all = append(all, fmt.Sprintf(`$%s is no setting, and is ignored; "sjnode settings" lists the names`, name))
	}
	return all
}

func (c *chosen) warn(logger *slog.Logger) {
	for _, warning := range c.warnings() {
		logger.Warn(warning)
	}
}

// explain corrects an error that sends its reader to node.toml for a setting
// which is overridden.
func (c *chosen) explain(err error) error {
	text := err.Error()
	for _, s := range c.settings {
		table, _, _ := strings.Cut(s.Key, ".")
		named := strings.Contains(text, s.Key) || strings.Contains(text, "["+table+"]")
		if named && s.Source != fromDefault && s.Source != configFile {
			err = fmt.Errorf("%w\nnote: %s comes from %s, which outranks %s", err, s.Key, s.Source, configFile)
		}
	}
	return err
}
