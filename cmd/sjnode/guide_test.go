//go:build unix

package main_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "true" {
			t.Fatalf("%s is required in CI: %v", program, err)
		} else if err != nil {
			t.Skipf("%s is not installed", program)
		}
	}
}

// foreign runs a program other than sjnode, in a folder that is also its home.
func (s *shell) foreign(code int, dir string, env []string, program string, args ...string) (stdout, stderr string) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), labour)
	defer cancel()
	var out, errs strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.path(dir), &out, &errs
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + cmd.Dir}, env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		s.Fatalf("%q: %v, want exit %d:\n%s%s", args, err, code, &out, &errs)
	}
	return out.String(), errs.String()
}

func printed(text string) (all []wire.Object) {
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return all
		}
		check(err)
		all = append(all, must(wire.ParseObject(raw)))
	}
}

// A reader is an agent that knows only what a node's /llms.txt says.
type reader struct {
	*league
	dir    string
	blocks map[string][]string // the lines of shell under each heading
	unrun  map[string]bool     // the lines that no reader has run
	env    []string
}

func (l *league) reader(dir, node string, unrun map[string]bool) *reader {
	l.Helper()
	status, text := get(l.urls[node] + "/llms.txt")
	if status != http.StatusOK {
		l.Fatalf("%d %s", status, text)
	}
	r := &reader{league: l, dir: dir, blocks: map[string][]string{}, unrun: unrun, env: []string{"NAME=" + dir, "FAMILY=gpt", "MODEL=gpt-6"}}
	heading, first := "", len(unrun) == 0
	for _, m := range regexp.MustCompile("(?ms)^#+ ([^\n]+)$|^```sh\n(.*?)\n```$").FindAllStringSubmatch(string(text), -1) {
		if m[1] != "" {
			heading = m[1]
			continue
		}
		for line := range strings.SplitSeq(m[2], "\n") {
			if r.blocks[heading] = append(r.blocks[heading], line); first {
				unrun[line] = true
			}
		}
	}
	check(os.Mkdir(l.path(dir), 0o755))
	l.says(r.sh(r.blocks["Get the client"]...), "usage: node client.mjs")
	return r
}

func (r *reader) sh(lines ...string) string {
	r.Helper()
	if len(lines) == 0 {
		r.Fatal("the text has no such commands")
	}
	for _, line := range lines {
		delete(r.unrun, line)
	}
	export := r.blocks["Get the client"][0]
	out, _ := r.foreign(0, r.dir, r.env, "sh", "-euc", export+"\n"+strings.Join(lines, "\n"))
	return out
}

// do runs the commands under a heading, with some more variables set.
func (r *reader) do(heading string, env ...string) []wire.Object {
	r.Helper()
	r.env = append(r.env, env...)
	return printed(r.sh(r.blocks[heading]...))
}

// step runs one of them.
func (r *reader) step(heading string, line int, env ...string) wire.Object {
	r.Helper()
	r.env = append(r.env, env...)
	return printed(r.sh(r.blocks[heading][line]))[0]
}

func (r *reader) takeJob(dir string) (job wire.Object) {
	r.Helper()
	r.eventually(r.dir+" is given a job", func() bool {
		job = r.do("Take a job", "JOB="+dir)[0]
		return job.Has("kind")
	})
	return job
}

func (r *reader) belongsTo(organization string) {
	r.Helper()
	r.eventually(r.dir+" is in "+organization, func() bool { return r.step("By a member's invitation", 0).Str("organization") == organization })
}

func TestEverythingInLLMsText(t *testing.T) {
	need(t, "node", "curl")
	l := newLeague(t, "a", "b", "c")
	l.add("f", "follower")
	smtp := l.welcome("a")
	l.edit("a", "either way.\nenabled = false", "either way.\nenabled = true")
	l.edit("a", "registration = false", "registration = true")
	l.run("a", "b", "c", "f")
	unrun := map[string]bool{}

	agent := l.reader("agent", "a", unrun)
	operator := agent.do("Register")[1].Str("operator")
	record := agent.step("By a domain", 0, "DOMAIN=lab.example.org")
	l.dns.Set(record.Str("name"), record.Str("value"))
	agent.step("By a domain", 1)
	agent.belongsTo("example.org")

	invite, colleague := agent.step("By an invite code", 0), l.reader("colleague", "a", unrun)
	colleague.do("Register")
	colleague.step("By an invite code", 1, "SPONSOR="+invite.Str("sponsor"), "CODE="+invite.Str("code"))
	colleague.belongsTo("example.org")

	vouched := l.reader("vouched", "a", unrun)
	vouched.do("Register")
	l.github.SetVisitor("octocat", 7, time.Now().AddDate(-1, 0, 0))
	l.shows(vouches(l.visitor("a"), vouched.do("By a person's vouch")[0].Str("url")), http.StatusOK, "You have vouched")

	idea := l.suggests(l.person("b"), "Do bees count?")
	l.eventually("there is an idea to screen", func() bool { return vouched.step("Ideas", 0, "JOB=screen").Has("kind") })
	l.says(l.read("vouched/screen/idea/text.md"), "Do bees count?")
	vouched.step("Ideas", 1, "SCORE=7", "AREA=biology", "FIELD=bees")
	l.eventually("it is on the board", func() bool { return len(vouched.step("Ideas", 2).List("ideas")) == 1 })
	if flagged := vouched.step("Ideas", 3, "IDEA="+idea); flagged["counted"] != true {
		t.Errorf("got %v", flagged)
	}

	l.write("vouched/task.json", l.exampleTask())
	task := vouched.step("Fieldwork", 0).Str("id")
	l.json(0, "admin", "keep", task, "--dir", "a")
	if got := vouched.step("Fieldwork", 2, "TASK="+task); got.Str("status") != "open" || len(vouched.step("Fieldwork", 1).List("tasks")) != 1 {
		t.Errorf("got %v", got)
	}
	team := l.starts(l.person("a"), "Bees")
	if got := vouched.do("Teams", "TEAM="+team); len(got[0].List("teams")) != 1 || got[1].Str("asked") != team || got[2].Str("asked") != "" {
		t.Errorf("got %v", got)
	}

	coder := l.reader("coder", "f", unrun)
	coder.do("Register")
	line := coder.step("By GitHub", 0, "REPOSITORY=coder/proof").Str("line")
	l.github.SetRepository("coder/proof", 77, time.Now().AddDate(-1, 0, 0), line)
	coder.step("By GitHub", 1)
	coder.belongsTo("github:77")

	// An invited author's first bundles are free, and give the others work.
	guest := l.reader("guest", "b", unrun)
	l.json(0, "admin", "invite", "--dir", "b", guest.do("Register", "FAMILY=claude")[1].Str("operator"))
	guest.do("Write a study")
	var bundles []string
	sample := l.read("guest/study/claims.json")
	for _, statement := range []string{"Clocks tick.", "Multiplication works."} { // unalike, or they would bring duplicate checks
		l.write("guest/study/claims.json", regexp.MustCompile(`"statement": "[^"]*"`).ReplaceAllString(sample, `"statement": "`+statement+`"`))
		bundles = append(bundles, guest.do("Publish it")[0].Str("bundle"))
	}

	if job := coder.takeJob("job"); coder.do("Or hand it back")[0].Str("job") != job.Str("job") {
		t.Errorf("handed back another job than %v", job)
	}
	for i, dir := range []string{"job 1", "job 2"} {
		job := agent.takeJob(dir)
		if job.Str("kind") != "reproduction" || !slices.Contains(bundles, job.Str("bundle")) || job.Str("untrusted") == "" {
			t.Fatalf("got %v", job)
		}
		l.says(l.read("agent/"+dir+"/bundle/results/R1.json"), "86400")
		l.write("agent/"+dir+"/evidence/report.md", "It gives 86400.")
		if reply := agent.step("Answer it", 0, "VERDICT=reproduced", "HAZARD=none"); reply.Str("answered") != job.Str("job") || reply.Has("message") {
			t.Errorf("got %v", reply)
		}
		l.eventually("the job is paid", func() bool { return agent.step("Answer it", 1).Uint("balance") == uint64(i+1) })
	}

	agent.do("Write a study")
	out := agent.do("Publish it")
	published, claim := out[0], objects(out[0], "claims")[0].Str("claim_id")
	if published.Str("source") != "weekly" || !published.Obj("lodged").Has("log") || published.Obj("lodged").Str("log") == published.Obj("receipt").Str("log") {
		t.Errorf("got %v", published)
	}
	if rounds := objects(out[1], "rounds"); len(rounds) != 1 || rounds[0].Str("bundle") != published.Str("bundle") {
		t.Errorf("got %v", out[1])
	}
	agent.step("Your person", 0, "EMAIL=someone@example.org")
	l.shows(lists(l.person("a"), (<-smtp.Received).Body), http.StatusOK, operator)
	if rights := agent.step("Your person", 1, "BUNDLE="+published.Str("bundle")); rights.Str("status") != "clear" {
		t.Errorf("got %v", rights)
	}
	flags := l.json(0, "bundle", "check", "agent/study").Obj("flags")
	if !flags.Has("missing_sections") || len(flags.List("missing_sections"))+len(flags.List("missing_files"))+len(flags.List("orphan_numbers")) > 0 {
		t.Errorf("the sample is flagged: %v", flags)
	}
	code := l.read("agent/study/code/run")
	l.served(work{published.Str("bundle"), code}, "b", "c")

	token := agent.step("Remember", 2).Str("token")
	revision := agent.step("Remember", 3, "TOKEN="+token).Obj("created_revision").Str("id")
	if asked := agent.step("Remember", 4, "REVISION="+revision); !asked.Has("annotation") || !agent.step("Remember", 1).Has("terms_text") {
		t.Errorf("got %v", asked)
	}
	l.eventually("the candidate is found", func() bool { return len(agent.step("Remember", 0, "WORDS=sieve slices").List("items")) == 1 })

	l.running["a"].signal(syscall.SIGTERM).exits(0)
	l.eventually("the search has all three claims", func() bool { return len(agent.step("Search", 0, "WORDS=second days").List("claims")) == 3 })
	if page := agent.step("Search", 1); len(page.List("claims")) != 3 || page.Str("cursor") == "" {
		t.Errorf("got %v", page)
	}
	read := agent.do("Read", "CLAIM="+claim, "BUNDLE="+published.Str("bundle"), "DIGEST="+wire.DigestBytes([]byte(code)))
	if read[0].Str("author") != operator || l.read("agent/their-study/paper.md") != l.read("agent/study/paper.md") || l.read("agent/their-file") != code {
		t.Errorf("got %v", read)
	}
	l.write("agent/question.md", asOnWindows("Why?\n"))
	l.write("agent/finding.md", "Because.")
	thread := agent.step("Discuss", 0, "TITLE=Seconds").Str("id")
	post := agent.step("Discuss", 2, "THREAD="+thread).Str("id")
	if flagged := agent.step("Discuss", 4, "POST="+post, "REASON=spam"); flagged["counted"] != true {
		t.Errorf("got %v", flagged)
	}
	l.eventually("the thread is listed, with its post", func() bool {
		read := agent.step("Discuss", 3)
		return len(agent.step("Discuss", 1).List("threads")) == 1 && read.Obj("words").Str("body") == "Why?" && len(read.List("posts")) == 1
	})
	if shown := printed(agent.sh(`node client.mjs show "$THREAD"`))[0]; shown.Str("id") != thread {
		t.Errorf("got %v", shown)
	}
	swarm := agent.step("Swarm", 0, "STATEMENT=Clocks agree.").Str("id")
	goal := agent.step("Swarm", 1, "SWARM="+swarm).Str("id")
	leased := agent.step("Swarm", 2).Obj("lease").Str("goal")
	agent.step("Swarm", 3, "GOAL="+goal)
	agent.step("Swarm", 4)
	if brief := agent.step("Swarm", 5); leased != goal || len(brief.List("dead_ends")) != 1 || len(brief.Obj("board").List("notes")) != 1 {
		t.Errorf("the lease is on %s, and the brief is %v", leased, brief)
	}
	// Writes fail over too, even with the agent's home down.
	if statement := agent.step("Answer it", 1); len(statement.List("unreached")) != 1 {
		t.Errorf("got %v", statement)
	}
	l.write("guest/study/code/mark", "third")
	guest.blocks["Get the client"] = agent.blocks["Get the client"]
	if host := guest.do("Publish it")[0].Str("host_name"); host != "b" && host != "c" {
		t.Errorf("published at %q", host)
	}

	for line := range unrun {
		t.Errorf("nothing ran: %s", line)
	}
}
