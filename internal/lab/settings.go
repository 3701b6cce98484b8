package lab

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/outside"
	"github.com/sjnode/sjnode/internal/sandbox"
)

// template is what a new project is given, and also the source of the defaults.
//
//go:embed lab.toml
var template []byte

// Settings are a project's lab.toml.
type Settings struct {
	Family       string            `toml:"family"`
	ProseLicense string            `toml:"prose_license"`
	CodeLicense  string            `toml:"code_license"`
	Withhold     []string          `toml:"withhold"`
	Catalogue    outside.Catalogue `toml:"openalex_url"`
	Author       llm.Model         `toml:"author"`
	Reviewer     llm.Model         `toml:"reviewer"`
	Budget       struct {
		Commands   int           `toml:"commands"`
		Time       conf.Duration `toml:"time"`
		RunUSD     float64       `toml:"run_usd"`
		ReviewTime conf.Duration `toml:"review_time"`
		ReviewUSD  float64       `toml:"review_usd"`
		MonthUSD   float64       `toml:"month_usd"`
	} `toml:"budget"`
	Sandbox struct {
		Engine       string        `toml:"engine"`
		Image        string        `toml:"image"`
		Network      bool          `toml:"network"`
		PackageIndex string        `toml:"package_index"`
		GPU          bool          `toml:"gpu"`
		Cores        int           `toml:"cpus"`
		Memory       conf.Size     `toml:"memory"`
		Disk         conf.Size     `toml:"disk"`
		CommandTime  conf.Duration `toml:"command_time"`
	} `toml:"sandbox"`
}

const (
	maxCommands = 1000
	maxTime     = 7 * 24 * time.Hour
	// minRoom is the least context, beside a reply, in which the instructions leave room for work.
	minRoom = 16_000
)

var spdx = regexp.MustCompile(`^[A-Za-z0-9.+-]{1,64}$`)

func loadSettings(path string) (*Settings, error) {
	s := new(Settings)
	if err := conf.Decode(settingsFile, template, s); err != nil {
		return nil, err
	}
	s.Author, s.Reviewer = llm.Model{}, llm.Model{}
	if err := conf.Load(path, s); err != nil {
		return nil, err
	}
	if err := s.check(); err != nil {
		return nil, fmt.Errorf("%s:\n  %s", path, strings.ReplaceAll(err.Error(), "\n", "\n  "))
	}
	return s, nil
}

func (s *Settings) check() error {
	problems := []error{s.Author.Check("author"), s.Reviewer.Check("reviewer")}
	need := func(ok bool, key, remedy string) {
		if !ok {
			problems = append(problems, errors.New(key+" "+remedy))
		}
	}
	const licence = `must be a licence's SPDX ID, such as "CC-BY-4.0"`
	need(spdx.MatchString(s.ProseLicense), "prose_license", licence)
	need(spdx.MatchString(s.CodeLicense), "code_license", licence)
	need(len(s.Withhold) <= 100 && !slices.ContainsFunc(s.Withhold, func(name string) bool { return len(strings.TrimSpace(name)) < 3 || len(name) > 200 }),
		"withhold", "must list up to 100 names, each of 3 to 200 characters")
	need(s.Catalogue.Check() == nil, "openalex_url", `must be a URL with http or https, or "off"`)
	b, box := s.Budget, s.Sandbox
	need(b.Commands >= 1 && b.Commands <= maxCommands, "budget.commands", fmt.Sprint("must be from 1 to ", maxCommands))
	span := func(d conf.Duration, key string) {
		need(d.Duration > 0 && d.Duration <= maxTime, key, `must be a time such as "30m", of 7 days at most`)
	}
	span(b.Time, "budget.time")
	span(b.ReviewTime, "budget.review_time")
	span(box.CommandTime, "sandbox.command_time")
	money := func(amount float64, key string) {
		need(llm.Caps{Run: amount}.Check("") == nil, key, "must be US dollars, from 0 to a million")
	}
	money(b.RunUSD, "budget.run_usd")
	money(b.ReviewUSD, "budget.review_usd")
	money(b.MonthUSD, "budget.month_usd")
	need(slices.Contains([]string{"", sandbox.Docker, sandbox.Podman, sandbox.Bubblewrap}, box.Engine), "sandbox.engine", `must be "docker", "podman", "bubblewrap" or ""`)
	need(box.Image != "", "sandbox.image", `must name one, such as "python:3.12-slim"`)
	index, err := url.Parse(cmp.Or(box.PackageIndex, "https://none"))
	need(err == nil && (index.Scheme == "https" || index.Scheme == "http") && index.Host != "" && index.User == nil && index.RawQuery == "",
		"sandbox.package_index", `must be "", or a URL with no password or query, such as "https://pypi.org/simple"`)
	need(box.Cores >= 0, "sandbox.cpus", "must be 0 or more")
	need(box.Memory.Bytes >= 64<<20, "sandbox.memory", `must be "64MiB" or more`)
	need(box.Disk.Bytes >= minDisk, "sandbox.disk", `must be "1MiB" or more`)
	return errors.Join(problems...)
}
