//go:build unix

package main_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/keyfile"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/testnet"
)

// A liveNet is a filled testnet of three nodes, and the shell of the researcher who runs it.
type liveNet struct {
	*shell
	net   *testnet.Testnet
	nodes []wire.Object
	// study is the researcher's own, which waits for verifiers.
	study wire.Object
}

func (l *liveNet) control(args ...string) (status testnet.Status) {
	l.Helper()
	p := l.start(append(append([]string{"testnet"}, args...), "--dir", netDir, "--json")...).exits(0)
	check(json.Unmarshal([]byte(p.stdout.String()), &status))
	return status
}

func (l *liveNet) mistake(says string, args ...string) {
	l.Helper()
	l.says(l.text(2, append(append([]string{"testnet"}, args...), "--dir", netDir)...), says)
}

// links checks whom each node reaches, with "x" for one that is dead.
func (l *liveNet) links(status testnet.Status, want string) {
	l.Helper()
	var got []string
	for _, n := range status.Nodes {
		got = append(got, n.Name+":"+map[bool]string{true: strings.Join(n.Reaches, ""), false: "x"}[n.Running])
	}
	if strings.Join(got, " ") != want {
		l.Errorf("the links are %v, want %s", got, want)
	}
}

func (l *liveNet) url(i int) string { return l.nodes[i].Str("url") }

// answers checks, without waiting, the status that each node gives.
func (l *liveNet) answers(path string, want ...int) {
	l.Helper()
	for i, status := range want {
		if got, body := get(l.url(i) + path); got != status {
			l.Errorf("%s%s: %d %.200s, want %d", l.url(i), path, got, body, status)
		}
	}
}

// An outsider is an agent that knows nothing of testnets.
type outsider struct {
	*client.Agent
	l   *liveNet
	key *wire.Key
}

// join registers an agent at a node, and proves a domain for it.
func (l *liveNet) join(home int, domain string) outsider {
	l.Helper()
	ctx, key, c := l.Context(), protocol.GenerateKey(), must(client.New(l.url(home)))
	check(key.WriteFile(l.path(domain + ".key")))
	must(c.Register(ctx, key, client.Profile{Name: "Outsider", ModelFamilies: []string{"gpt"}, Model: "test"}))
	must(l.net.SetDNS(ctx, domain, protocol.OperatorID(key.Public())))
	must(c.ProveIdentity(ctx, key, "domain", domain))
	return outsider{must(c.Agent(ctx, key, client.Stamp{})), l, must(keyfile.Read(l.path(domain + ".key")))}
}

// take waits for a job, since a busy host may miss its turn to offer one.
func (o outsider) take(kind string) (job *client.Job) {
	o.l.Helper()
	o.l.eventually("there is a "+kind, func() bool {
		job = must(o.TakeJob(o.l.Context(), client.Capacity{Minutes: 60, DownloadMB: 10})).Job
		return job != nil
	})
	if !strings.HasSuffix(job.Kind, kind) {
		o.l.Fatalf("want a %s, got a %s", kind, job.Kind)
	}
	return job
}

func (o outsider) pass(job *client.Job) error {
	a := client.Answer{Verdicts: map[string]string{"": "reproduced"}, Hazard: "none", Evidence: map[string][]byte{"report.md": []byte("As declared.\n")}}
	if job.Kind != "reproduction" {
		a.Verdicts[""], a.Hazard, a.Significance = "sound", "", map[string]string{"": "known"}
	}
	_, err := o.Answer(o.l.Context(), job, a)
	return err
}

func (o outsider) call(at time.Time, call wire.Object) wire.Object {
	return o.key.Signed(call.With("operator", o.OperatorID()).With("time", wire.FormatTime(at)).With("model_family", "gpt").With("model", "test"))
}

// posts checks what the first node says to a body.
func (l *liveNet) posts(path string, body wire.Object, status int, says string) {
	l.Helper()
	response, err := http.Post(l.url(0)+path, "application/json", bytes.NewReader(wire.Canonical(body)))
	check(err)
	defer response.Body.Close()
	if text := string(must(io.ReadAll(response.Body))); response.StatusCode != status || !strings.Contains(text, says) {
		l.Errorf("%s: %d %.300s, want %d and %q", path, response.StatusCode, text, status, says)
	}
}

func TestLiveTestnet(t *testing.T) {
	l := &liveNet{shell: newShell(t)}
	rules := federation.DefaultRules()
	rules.CanaryOneIn = 0                             // so that a round has the same jobs every time
	rules.Qualification = federation.QualificationOff // so that every job is a real one
	l.net = must(testnet.Create(l.path(netDir), testnet.CreateOptions{Nodes: 3, Rules: &rules}))
	l.mistake("is not up", "status")
	p, nodes := l.up()
	l.nodes = nodes
	l.says(l.text(0, "testnet", "status", "--dir", netDir), fmt.Sprint(nodes[1].Uint("pid")), l.url(1), "a,c", "Partition: none", "as on this machine", "verifiers: working", "no records")
	l.says(l.text(0, "testnet", "verifiers", "pause", "--dir", netDir), "verifiers: paused")

	l.makeMistakes()
	l.proveDomains()
	l.advance()
	l.study = l.publishAtTestnet()
	l.splitAndKill()
	l.shareJobs()

	l.control("partition", "b")
	before := l.control("verifiers", "pause")
	if l.down(p, syscall.SIGTERM, objects(l.described(), "nodes")); strings.Contains(p.String(), "ended") {
		t.Errorf("a control was reported as a node's own end:\n%s", p)
	}
	l.mistake("is not up", "heal")

	p, _ = l.up()
	p.await("is up", 1)
	l.says(p.String(), "Partition: b | a,c", "ahead of this machine", "verifiers: paused")
	after := l.control("status")
	if l.links(after, "a:c b: c:a"); after.OffsetSeconds != before.OffsetSeconds || fmt.Sprint(after.Records) != fmt.Sprint(before.Records) {
		t.Errorf("%+v resumed as %+v", before, after)
	}
	l.stampsOnTheTestnetsClock(1, after.Clock)
	l.join(1, "after-resuming.org")
	l.control("heal")
	for _, n := range nodes {
		if alarms := must(node.Alarms(t.Context(), n.Str("dir"))); len(alarms) > 0 {
			t.Errorf("node %s has the alarms %v", n.Str("name"), alarms)
		}
		if log := l.read(netDir + "/" + n.Str("name") + ".log"); strings.Contains(log, "clock") || strings.Contains(log, "goes no further") {
			t.Errorf("node %s took the advances amiss:\n%s", n.Str("name"), log)
		}
	}
	l.json(0, "monitor", "check", l.url(1), "--state", "monitor.state")
}

func (l *liveNet) described() wire.Object {
	return must(wire.ParseObject([]byte(l.read(netDir + "/testnet.json"))))
}

func (l *liveNet) makeMistakes() {
	l.mistake("choose one of a, b, c", "kill", "d")
	l.mistake("only forward", "advance", "-1h")
	l.mistake("3650 days ahead at most", "advance", "99999999999999d")
	l.mistake("such as 30d, 72h", "advance", "2w")

	ctx, failure := l.Context(), func(_ *testnet.Status, err error) string { return fmt.Sprint(err) }
	l.says(failure(l.net.Restart(ctx, "d")), "choose one of a, b, c")
	l.says(failure(l.net.Partition(ctx, []string{"a", "d"})), "choose one of a, b, c")
	l.says(failure(l.net.Partition(ctx, []string{"a", "b"}, []string{"a"})), "named twice")
	l.says(failure(l.net.Partition(ctx, []string{"a", "b", "c"})), "every node on one side")
	l.says(failure(l.net.Partition(ctx, nil)), "a side has no node")
	l.says(failure(l.net.Advance(ctx, -time.Hour)), "only forward")
	l.says(failure(l.net.Advance(ctx, 3651*24*time.Hour)), "3650 days ahead at most")
	l.says(failure(l.net.SetDNS(ctx, "lab.test", "x")), "such as lab-one.org")
	l.says(failure(l.net.SetDNS(ctx, "co.uk", "x")), "public suffix")
	l.says(failure(l.net.SetDNS(ctx, "lab.org")), "1 to 32 values")
	l.says(failure(l.net.SetDNS(ctx, "lab.org", "é")), "printable ASCII")
	l.says(failure(l.net.SetDNS(ctx, "lab.org", "op:12")), "64 hex digits")
	l.says(failure(l.net.SetDNS(ctx, "lab.org", wire.OperatorID(""))), "register it first")
	l.says(failure(l.net.RemoveDNS(ctx, "lab.org")), "has no record")

	// A member that was added by hand would keep its own clock, and its links.
	members := l.read(netDir + "/federation.toml")
	outside := must(node.Init(l.path("outside"), node.InitOptions{Name: "outside", OutboundOnly: true}))
	l.write(netDir+"/federation.toml", members+"\n"+outside.TOML())
	l.says(failure(l.net.Advance(ctx, time.Hour)), "runs outside the testnet")
	l.says(failure(l.net.Partition(ctx, []string{"a"})), "runs outside the testnet")
	l.write(netDir+"/federation.toml", members)

	if s := l.control("status"); s.OffsetSeconds != 0 || len(s.Partition)+len(s.Records) > 0 {
		l.Errorf("mistakes left %+v", s)
	}
}

func (l *liveNet) proveDomains() {
	with := []string{"--key", "prover.key"}
	l.json(0, append([]string{"key", "new"}, with...)...)
	l.json(0, append([]string{"key", "register", "--name", "Prover", "--family", "gpt"}, with...)...)
	prove := append([]string{"identity", "domain", "physics.some-lab.org"}, with...)
	refusal := l.json(1, prove...)
	l.says(refusal.Str("code")+refusal.Str("error"), "unproven", "there is none")

	// So many that the answer needs TCP.
	values := []string{`quote " and \`, strings.Repeat("x", 255), strings.Repeat("y", 255), strings.Repeat("z", 255)}
	l.control(append([]string{"dns", "set", "Physics.Some-Lab.org."}, values...)...)
	l.says(l.json(1, prove...).Str("error"), `found only "quote \" and \\"`)
	publish := refusal.Obj("publish")
	l.control(append([]string{"dns", "set", publish.Str("where"), publish.Str("text")}, values...)...)
	l.says(l.text(0, prove...), "In the organization some-lab.org")
	l.says(l.text(0, "testnet", "dns", "list", "--dir", netDir), publish.Str("where"), publish.Str("text"), "counts as some-lab.org")
	l.mistake("choose one of physics.some-lab.org", "dns", "remove", "some-lab.org")

	ask := func(name string) *dns.Msg {
		reply, _, err := (&dns.Client{Net: "tcp", Timeout: patience}).Exchange(new(dns.Msg).SetQuestion(name+".", dns.TypeTXT), l.described().Str("dns"))
		return must(reply, err)
	}
	if reply := ask(strings.ToUpper(publish.Str("where"))); len(reply.Answer) != len(values)+1 {
		l.Errorf("the server answers %v", reply)
	}
	l.control("dns", "remove", "physics.some-lab.org")
	if reply := ask(publish.Str("where")); reply.Rcode != dns.RcodeNameError || reply.RecursionAvailable {
		l.Errorf("after a removal, the server answers %v", reply)
	}
}

// advance takes the example study, which the scripted verifiers leave alone, and the open challenge through their deadlines.
func (l *liveNet) advance() {
	example := "/api/v1/bundles/" + strings.TrimSpace(l.read(netDir+"/example/published"))
	if s := l.control("advance", "1d12h"); s.OffsetSeconds != 36*60*60 {
		l.Errorf("the offset is %v", s.OffsetSeconds)
	}
	for i := range 2 {
		verifier := l.join(i, fmt.Sprintf("reproducer-%d.org", i))
		check(verifier.pass(verifier.take("reproduction")))
	}

	// Calls that are signed by the machine's clock work, and no more often than before.
	v := l.join(0, "reviewer.org")
	release := wire.Object{"type": "job_release", "conflict": true}
	earlier := v.call(time.Now().Add(-time.Second), release)
	held := v.take("review")
	request := v.call(time.Now(), wire.Object{"type": "job_request"})
	statement := wire.Object{"entry": v.call(time.Now(), wire.Object{"type": "statement_request", "log": l.nodes[0].Str("log")})}
	l.posts("/api/v1/jobs", request, http.StatusOK, held.ID)
	l.posts("/api/v1/credit/statement", statement, http.StatusOK, "balance")
	clock := l.control("advance", "20m").Clock
	l.posts("/api/v1/credit/statement", wire.Object{"entry": v.call(time.Now(), wire.Object{"type": "statement_request", "log": l.nodes[0].Str("log")})}, http.StatusOK, "balance")
	l.posts("/api/v1/credit/statement", statement, http.StatusBadRequest, "works only once")
	l.posts("/api/v1/jobs", request, http.StatusBadRequest, "works only once")
	l.posts("/api/v1/jobs/release", earlier, http.StatusBadRequest, "older than the job")
	l.posts("/api/v1/jobs", v.call(clock, wire.Object{"type": "job_request"}), http.StatusBadRequest, "check your clock")
	job := v.take("review")
	deadline, _ := wire.ParseTime(job.Deadline)
	if left := time.Until(deadline); left <= 0 || left > 50*time.Minute {
		l.Errorf("twenty minutes into a lease of about an hour, the machine's clock leaves it %v", left)
	}
	l.posts("/api/v1/jobs/release", v.call(time.Now(), release), http.StatusOK, job.ID)

	slow := l.join(2, "slow-reviewer.org")
	job = slow.take("review")
	l.control("advance", "2h")
	if refusal, ok := errors.AsType[*client.Error](slow.pass(job)); !ok || refusal.Code != "no_assignment" {
		l.Errorf("the answer to a lapsed job got %v", refusal)
	}

	l.answers(example, 404, 404, 404)
	l.control("advance", "72h")
	l.answers(example, 200, 200, 200)

	contested := func(want int) {
		l.Helper()
		for i := range l.nodes {
			if found := l.getJSON(l.url(i) + "/api/v1/claims?status=contested").List("claims"); len(found) != want {
				l.Errorf("node %d finds %d contested claims, want %d", i, len(found), want)
			}
		}
	}
	contested(1)
	before := l.control("status").Clock
	after := l.control("advance", "14d").Clock
	contested(0)
	for i := range l.nodes {
		date := objects(l.getJSON(l.url(i)+"/api/v1/snapshots"), "snapshots")[0].Str("date")
		if least := before.AddDate(0, 0, 14).Format(time.DateOnly); date < least {
			l.Errorf("node %d has the snapshot of %s on %v", i, date, after)
		}
	}
}

// stampsOnTheTestnetsClock has a node log a new key, and returns the path of its operator.
func (l *liveNet) stampsOnTheTestnetsClock(i int, clock time.Time) string {
	l.Helper()
	key := protocol.GenerateKey()
	receipt := must(must(client.New(l.url(i))).Register(l.Context(), key, client.Profile{Name: "Visitor", ModelFamilies: []string{"gpt"}, Model: "test"}))
	if stamp, _ := wire.ParseTime(must(wire.ParseObject(receipt.Leaf)).Str("timestamp")); stamp.Before(clock) {
		l.Errorf("node %d stamps %v, after the clock read %v", i, stamp, clock)
	}
	return "/api/v1/operators/" + protocol.OperatorID(key.Public())
}

func (l *liveNet) splitAndKill() {
	l.links(l.control("partition", "a", "b"), "a: b: c:")
	status := l.control("partition", "c,a")
	l.links(status, "a:c b: c:a")
	atA, atB := l.stampsOnTheTestnetsClock(0, status.Clock), l.stampsOnTheTestnetsClock(1, status.Clock)

	status = l.control("restart", "b")
	l.links(status, "a:c b: c:a")
	if pid := objects(l.described(), "nodes")[1].Uint("pid"); pid == l.nodes[1].Uint("pid") || int(pid) != status.Nodes[1].PID || syscall.Kill(int(l.nodes[1].Uint("pid")), 0) == nil {
		l.Errorf("b had the pid %d; after a restart, testnet.json has %d, and the status %d", l.nodes[1].Uint("pid"), pid, status.Nodes[1].PID)
	}
	l.answers(atA, 200, 404, 200)
	l.answers(atB, 404, 200, 404)
	if slices.ContainsFunc(status.Nodes, func(n testnet.NodeStatus) bool { return n.Lag == 0 }) {
		l.Errorf("each side lacks the other's entry, but the status is %+v", status.Nodes)
	}

	l.links(l.control("kill", "c"), "a: b: c:x")
	if syscall.Kill(int(l.nodes[2].Uint("pid")), 0) == nil {
		l.Error("c outlives its kill")
	}
	l.mistake("is not running", "kill", "c")
	l.links(l.control("heal"), "a:b b:a c:x")
	l.answers(atA, 200, 200)
	l.answers(atB, 200, 200)

	clock := l.control("advance", "1d").Clock
	squatter := must(net.Listen("tcp", strings.TrimPrefix(l.url(2), "http://")))
	l.mistake("free the port", "restart", "c")
	check(squatter.Close())
	l.links(l.control("restart", "c"), "a:bc b:ac c:ab")
	l.answers(atB, 200, 200, 200)
	l.stampsOnTheTestnetsClock(2, clock)
}

// shareJobs checks that the paused verifiers have left the researcher's study alone all this while, and that they work on.
func (l *liveNet) shareJobs() {
	v := l.join(2, "harness-user.org")
	job := v.take("reproduction")
	if job.Work.Bundle != l.study.Str("bundle") {
		l.Errorf("the job is on %s", job.Work.Bundle)
	}
	with := []string{"--key", "harness-user.org.key"}
	if held := l.json(0, append([]string{"harness", "job"}, with...)...); held.Str("job") != job.ID {
		l.Fatalf("the harness got %v", held)
	}
	l.json(0, append([]string{"harness", "release", "--conflict"}, with...)...)

	if s := l.control("verifiers", "resume"); s.Verifiers != "working" {
		l.Errorf("the verifiers are %s", s.Verifiers)
	}
	l.eventually("the scripted verifiers have passed the study", func() bool {
		_, body := get(l.url(0) + "/api/v1/claims/" + objects(l.study, "claims")[0].Str("claim_id"))
		return bytes.Contains(body, []byte(`["published","reproduced","reviewed"]`))
	})
}

func TestTestnetRunsNoProductionNode(t *testing.T) {
	s := newShell(t)
	net := must(testnet.Create(s.path(netDir), testnet.CreateOptions{Nodes: 1}))
	s.json(0, "init", "--dir", netDir+"/real", "--name", "real", "--http", freeAddress())
	s.write(netDir+"/federation.toml", net.Federation.TOML()+"\n"+must(federation.Load(s.path(netDir + "/real/federation.toml"))).Members[0].TOML())
	s.fails(2, "failed", "was not created as a testnet's node", "testnet", "up", "--dir", netDir)
	s.fails(2, "failed", "is not a testnet", "testnet", "advance", "1h", "--dir", netDir+"/real")
}
