// Package doctor checks a node's files and its links to the members, and says how to
// mend what is wrong. It needs no running node, and changes nothing.
//
// It contacts only the URLs and addresses in the federation file: it follows no
// redirect, and dials nothing that a peer names. Only a WebSocket dial uses a proxy,
// if the environment has one.
package doctor

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/roster"
	"github.com/sjnode/sjnode/internal/version"
)

// The outcomes of a check. Only Fail fails the report.
const (
	OK   = "ok"
	Warn = "warn"
	Fail = "fail"
	Skip = "skip" // it could not be made, for a reason that is no fault or is reported elsewhere
)

// A Finding is the outcome of one check.
type Finding struct {
	Check  string `json:"check"`
	Member string `json:"member,omitempty"`
	Status string `json:"status"`
	Detail string `json:"detail"`
	// Remedy is set for every Warn and Fail.
	Remedy string `json:"remedy,omitempty"`
}

// A Report is findings, in the order in which to read them.
type Report []Finding

// Count returns how many findings have a status.
func (r Report) Count(status string) (n int) {
	for _, f := range r {
		if f.Status == status {
			n++
		}
	}
	return n
}

// OK reports whether no check failed.
func (r Report) OK() bool { return r.Count(Fail) == 0 }

// A topic adds the findings of one check to a report.
type topic struct {
	report        *Report
	check, member string
}

func (r *Report) on(check, member string) topic { return topic{r, check, member} }

func (t topic) add(status, fix, format string, args ...any) {
	*t.report = append(*t.report, Finding{t.check, t.member, status, fmt.Sprintf(format, args...), fix})
}

func (t topic) ok(format string, args ...any)   { t.add(OK, "", format, args...) }
func (t topic) skip(format string, args ...any) { t.add(Skip, "", format, args...) }

// patience is how long one URL or address may take to answer.
const patience = 10 * time.Second

// An exam is one run. Its fields do not change once the members are being visited.
type exam struct {
	patience time.Duration
	roots    *x509.CertPool // nil means the system's

	setup *node.Setup               // nil when only entries are checked
	own   string                    // this node's public key, if it is known
	seen  map[string]*client.Member // by log, as the running node has them
}

// Examine checks the node in dir. An error means that there is none to check, or
// that ctx ended.
func Examine(ctx context.Context, dir string, overrides node.Overrides) (Report, error) {
	var r Report
	e := &exam{patience: patience}
	setup, err := node.Inspect(ctx, dir, overrides)
	if _, statErr := os.Stat(filepath.Join(dir, "node.toml")); err != nil && (errors.Is(statErr, fs.ErrNotExist) || local.Denied(dir)) {
		return nil, err
	} else if err != nil {
		r.on("settings", "").add(Fail, "correct that, and run this again: the members were not checked", "%v", err)
		checkFiles(&r, &node.Setup{Dir: dir})
		return r, ctx.Err()
	}
	e.setup = setup
	e.checkProcess(ctx, &r)
	checkAlarms(ctx, &r, setup)
	e.own = checkFiles(&r, setup)
	checkStorage(ctx, &r, setup, overrides)
	if file := e.checkFederation(&r); file != nil {
		visits := e.visitAll(ctx, file.Members)
		for _, v := range visits {
			r = append(r, v.report...)
			e.checkState(&r, v)
			e.checkAgreement(ctx, &r, file, v)
		}
		checkClock(&r, visits)
	}
	return r, ctx.Err()
}

// Reach checks that each entry's URL and addresses answer with its keys.
func Reach(ctx context.Context, members []federation.Member) Report {
	return (&exam{patience: patience}).reach(ctx, members)
}

func (e *exam) reach(ctx context.Context, members []federation.Member) Report {
	r := Report{}
	for _, v := range e.visitAll(ctx, members) {
		r = append(r, v.report...)
	}
	return r
}

func (e *exam) checkProcess(ctx context.Context, r *Report) {
	s, process, settings := e.setup, r.on("node", ""), r.on("settings", "")
	var err error
	switch e.seen, err = roster.Seen(ctx, s); {
	case err != nil:
		process.add(Fail, "see the node's log", "it is running, but cannot say how it sees the members: %v", err)
	case !s.Running:
		process.add(Warn, "start its service, or run: "+local.RunCommand(s.Dir), "it is not running")
		checkPorts(r, s)
	case s.Version != version.Current().String():
		process.add(Warn, "restart the node, if it has been upgraded", "it is running %s, and this command is %s", s.Version, version.Current())
	default:
		process.ok("running %s", s.Version)
	}
	for _, warning := range s.Warnings {
		settings.add(Warn, `compare "sjnode settings" with what was meant; correct it, and restart the node`, "%s", warning)
	}
	if err := s.Startable(); err != nil {
		settings.add(Fail, "correct that; the node cannot start with it", "%v", err)
	} else if len(s.Warnings) == 0 {
		settings.ok("valid")
	}
}

// checkAlarms leaves lag and the clock as warnings, since their own checks say how bad they are.
func checkAlarms(ctx context.Context, r *Report, s *node.Setup) {
	if !s.Running {
		return
	}
	t := r.on("alarm", "")
	alarms, err := node.Alarms(ctx, s.Dir)
	if err != nil {
		t.skip("%v", err)
	} else if len(alarms) == 0 {
		t.ok("none")
	}
	for _, a := range alarms {
		status := Fail
		if a.Kind == "lag" || a.Kind == "clock" {
			status = Warn
		}
		remedy := "see the manual, under Watching a node"
		if a.Kind == "stopped" && a.Subject == "restore" {
			remedy = `read "sjnode restore status", and then run "sjnode restore resume" or "sjnode restore retire"`
		}
		t.add(status, remedy, "%s (%s): %s", a.Kind, a.Subject, a.Message)
	}
}

// checkFederation returns the file, if it is fit to check the members by.
func (e *exam) checkFederation(r *Report) *federation.Config {
	t, path := r.on("federation", ""), e.setup.File("federation")
	file, err := federation.Load(path)
	if err != nil {
		t.add(Fail, `correct it, or copy another member's, and run "sjnode reload"; the node cannot start with it, and the members were not checked`, "%v", err)
		return nil
	}
	if err := e.setup.Accepts(*file); err != nil && e.own != "" { // a bad key is reported already
		t.add(Fail, `do as that says, and run "sjnode reload"`, "%v", err)
		return file
	}
	if e.setup.Stale {
		t.add(Warn, `if that is meant, run "sjnode reload"; otherwise copy the file from a member that has the current one`,
			"%s", strings.Join(append([]string{path + " has changed since the node read it"}, e.setup.Pending...), "\n"))
		return file
	}
	var names []string
	for _, m := range file.Members {
		names = append(names, m.Name)
	}
	t.ok("%s is valid, and lists [%s]", path, strings.Join(names, " "))
	return file
}
