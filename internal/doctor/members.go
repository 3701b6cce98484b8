package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
)

// maxVisits is how many members are checked at once.
const maxVisits = 8

// A visit is what one member showed.
type visit struct {
	federation.Member
	self   bool
	report Report

	served bool           // its URL answered with its key
	digest string         // of its federation file, if an address answered
	ahead  *time.Duration // our clock less its own
}

func (e *exam) visitAll(ctx context.Context, members []federation.Member) (visits []*visit) {
	members = slices.DeleteFunc(slices.Clone(members), func(m federation.Member) bool { return m.Until != nil })
	// A federation that is all on one machine may use loopback.
	spread := slices.ContainsFunc(members, func(m federation.Member) bool {
		return slices.ContainsFunc(append([]string{m.URL}, m.Addresses...), func(at string) bool { return hostOf(at) != "" && !isLoopback(at) })
	})
	var running errgroup.Group
	running.SetLimit(maxVisits)
	for _, m := range members {
		v := &visit{Member: m, self: m.Key == e.own}
		visits = append(visits, v)
		running.Go(func() error {
			e.checkURL(ctx, v, spread)
			e.checkAddresses(ctx, v, spread)
			return nil
		})
	}
	_ = running.Wait()
	return visits
}

// hostOf returns the host of a URL or a multiaddress, or "" if it has none.
func hostOf(at string) string {
	if parts := strings.Split(at, "/"); len(parts) > 3 && parts[0] == "" {
		return parts[2]
	}
	if u, err := url.Parse(at); err == nil {
		return u.Hostname()
	}
	return ""
}

func isLoopback(at string) bool {
	ip, _ := netip.ParseAddr(hostOf(at))
	return ip.IsLoopback() || strings.EqualFold(hostOf(at), "localhost")
}

// stopped reports whether a visit is to this node, and that is not running.
func (e *exam) stopped(v *visit) bool { return v.self && !e.setup.Running }

// mend words a fix that is the member's own to make.
func (v *visit) mend(format string, args ...any) string {
	if v.self {
		return fmt.Sprintf(format, args...)
	}
	return "ask the administrator of " + v.Name + " to " + fmt.Sprintf(format, args...)
}

const resend = `send the entry to every member, for "sjnode member add --replace"`

// checkState passes on how the running node sees a member, which covers those that only dial out.
func (e *exam) checkState(r *Report, v *visit) {
	seen, t := e.seen[v.LogID()], r.on("log", v.Name)
	if seen == nil {
		return
	}
	detail := strings.TrimSuffix(fmt.Sprintf("%s, at size %d: %s", seen.State, seen.Size, seen.Problem), ": ")
	switch seen.State {
	case federation.StateOK:
		t.ok("%s", detail)
	case federation.StateUnreachable:
		t.add(Fail, "mend what failed above, if anything did; otherwise see that its node is running, and that its federation file lists this one", "the node has no connection to it: %s", detail)
	case federation.StatePaused:
		t.add(Fail, "upgrade sjnode, and restart it", "%s", detail)
	case federation.StateStopped:
		t.add(Fail, fmt.Sprintf(`if the others have retired it, stop it; if a write failed, mend the disk and restart that node; if the log forked or broke a rule, agree on "sjnode member retire %s --dry-run"`, v.Name), "%s", detail)
	case federation.StateReadOnly:
		status := Warn
		if v.self {
			status = Fail
		}
		t.add(status, v.mend(`mend the cause that "sjnode status" there gives: a fast clock, a short disk, or a restore that awaits a choice`), "it signs nothing: %s", detail)
	default:
		t.add(Warn, "wait for it to catch up; if it does not, compare the clocks and see the node's log", "%s", detail)
	}
}

func (e *exam) checkAgreement(ctx context.Context, r *Report, file *federation.Config, v *visit) {
	if v.self || len(v.Addresses) == 0 || e.setup.Value("role") == "second-log" { // whose file lists one member, by design
		return
	}
	t, seen := r.on("agreement", v.Name), e.seen[v.LogID()]
	connected := seen != nil && seen.State != federation.StateUnreachable && !e.setup.Stale
	switch {
	case v.digest == "" && !connected:
		t.skip("it could not be asked which federation file it holds")
	case v.digest == file.Digest() || v.digest == "" && !seen.OtherFile:
		t.ok("it holds the same federation file")
	default:
		t.add(Fail, `whoever lacks an entry or a retirement runs "sjnode member add" or "sjnode member retire"; for the rules, edit the file, and run "sjnode reload". "sjnode member check" prints a digest to compare`,
			"it holds a different federation file: %s", cmp.Or(e.difference(ctx, file, v), "compare the rules, and each entry's peer ID, invitations, until and successor"))
	}
}

// difference returns what a member's API shows of how its file differs, or "".
func (e *exam) difference(ctx context.Context, file *federation.Config, v *visit) string {
	var theirs client.Federation
	if !v.served {
		return ""
	} else if _, err := e.get(ctx, v.URL, "/api/v1/federation", &theirs); err != nil {
		return ""
	}
	var found []string
	add := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	if theirs.Screens != file.Rules.Screens {
		add("screens is %d there and %d here", theirs.Screens, file.Rules.Screens)
	}
	for _, m := range file.Members {
		switch i := slices.IndexFunc(theirs.Members, func(their client.Member) bool { return their.PublicKey == m.Key }); {
		case i < 0:
			add("it lacks %s", m.Name)
		case theirs.Members[i].Name != m.Name:
			add("it calls %s %.64q", m.Name, theirs.Members[i].Name)
		case theirs.Members[i].State == federation.StateRetired && m.Until == nil:
			add("it has retired %s", m.Name)
		case m.Until != nil && (theirs.Members[i].State != federation.StateRetired || theirs.Members[i].Root != m.Until.Root):
			add("it has not retired %s at size %d", m.Name, m.Until.Size)
		}
	}
	keys := file.Keys()
	for _, their := range theirs.Members {
		if !slices.Contains(keys, their.PublicKey) {
			add("it also lists %.64q", their.Name)
		}
	}
	const most = 10
	if len(found) > most {
		found = append(found[:most], "and more")
	}
	return strings.Join(found, "; ")
}
