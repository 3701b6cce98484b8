package lab_test

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/lab"
	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/llm/llmtest"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/sandbox/sandboxtest"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/protocol"
)

// eachProject runs tests that each have a project of their own, in one federation that needs no screens.
func eachProject(t *testing.T, tests map[string]func(*project)) {
	t.Parallel()
	n := startNetwork(t, 1, 0)
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(n.newProject(t))
		})
	}
}

// goesOn checks that the next run finds the workspace, and is told how the last one ended.
func (p *project) goesOn(ended string, first ...string) {
	p.Helper()
	report := p.run(lab.Finished, sh("%s cat kept", strings.Join(first, " ")), finish(""))
	p.says(p.told(2), "It ended because "+lab.Endings[ended])
	p.says(p.told(1), "the work so far")
	for _, run := range report.Runs {
		if shown := must(p.at(0).Run(p.ctx, run.ID)); shown.Parts[0].State != "up" || shown.FinalHash != run.FinalHash {
			p.Errorf("%+v", shown)
		}
	}
}

func (p *project) started() bool {
	_, err := os.Stat(p.path("home/started"))
	return err == nil
}

var keep = sh("echo the work so far > kept")

func TestBadInputLeavesTheProjectWhole(t *testing.T) {
	eachProject(t, map[string]func(*project){
		"a provider error": func(p *project) {
			down := llmtest.Reply{Status: 503, Text: "gpu7.internal is down"}
			report := p.run(lab.ProviderError, llmtest.Fail(429), keep, down, down, down, down)
			p.says(report.Problems[0], "gpu7.internal is down (after 4 attempts)")
			p.says(p.transcript(1), "HTTP status 503")
			p.omits(p.transcript(1), "gpu7")
			p.goesOn(lab.ProviderError)
		},
		"malformed calls": func(p *project) {
			p.set("author", strings.Split(llmtest.TOML(p.author.Model(llm.Compatible, "author-1")), "\n")...)
			calls := llmtest.Reply{Calls: []llm.Call{
				{Name: "run", Arguments: `{"command": "touch wrong`}, {Name: "run", Arguments: `{"cmd": "touch wrong"}`}, {Name: "run", Arguments: `{"command": ["touch", "wrong"]}`},
				{Name: "run", Arguments: `{"command": "touch wrong\u0000"}`}, {Name: "run", Arguments: `{"command": "touch wrong #` + strings.Repeat("é", 150_000) + `"}`},
				{Name: "bash", Arguments: `{"command": "touch wrong"}`}, {Name: "install", Arguments: `{"packages": ["numpy"]}`}, {Name: "finish", Arguments: "[]"},
			}}
			cutOff := sh("touch wrong")
			cutOff.Stop = llm.CutOff
			p.run(lab.Stalled, keep, calls, cutOff, llmtest.Say(""), llmtest.Say("Thinking aloud."), submit)
			if p.says(p.told(3), "cut off"); strings.Count(p.told(4), "Not carried out") != len(calls.Calls) || len(p.lines(1, transcript.Command)) != 1 {
				p.Error(p.told(4))
			}
			if p.says(p.transcript(1), `{\"command\": \"touch wrong"`, `"more":true`, "there is no paper/paper.md"); strings.Count(p.transcript(1), "é") != 150_000 {
				p.Error("a long call was not recorded whole")
			}
			p.goesOn(lab.Stalled)
		},
		"a refusal": func(p *project) {
			p.run(lab.Refused, keep, llmtest.Reply{Stop: llm.Refused})
			p.goesOn(lab.Refused)
		},
		"a hung command": func(p *project) {
			p.run(lab.Finished, keep, finish(""))
			p.set("sandbox", `command_time = "200ms"`)
			p.run(lab.Finished, sh("sleep 600 & sleep 600"), finish(""))
			if p.says(p.told(1), "stopped at the limit on time"); p.lines(2, transcript.Output)[0].Stop != "time" {
				p.Error(p.lines(2, transcript.Output))
			}
			p.set("sandbox", `command_time = "1m"`)
			p.goesOn(lab.Finished)
		},
		"a flood": func(p *project) {
			p.run(lab.Finished, keep, sh("echo first; yes"), sh(`printf 'a\000\377\357\277\277\033b'; exit 3`), finish(""))
			out := p.lines(1, transcript.Output)
			if p.says(p.told(2), "first\ny\n", "bytes left out", "stopped at the limit on output"); out[1].Bytes != 64<<20 || out[1].Cut < out[1].Bytes-int64(len(out[1].Text)) || len(out[1].Text) > 20_000 {
				p.Errorf("%.300v", out[1])
			}
			if out[2].Text != "a\x00\uFFFD\uFFFD\x1bb" || *out[2].Exit != 3 {
				p.Errorf("%+v", out[2])
			}
			p.goesOn(lab.Finished)
		},
		"folders that cannot be measured": func(p *project) {
			p.run(lab.Finished, keep, sh("mkdir -p %s closed; chmod 0 closed; rm LOG.md; mkdir LOG.md", strings.Repeat("d/", 300)), sh("echo still here"), finish(""))
			p.says(p.told(1), "still here\n\n[exit code 0")
			p.goesOn(lab.Finished)
		},
		"an interruption": func(p *project) {
			ctx, cancel := context.WithCancel(p.ctx)
			go func() {
				defer cancel()
				_ = wake.Poll(ctx, func() (bool, error) { return p.started(), nil })
			}()
			if report := must(p.try(ctx, keep, sh("touch started; sleep 600"))); report.Run.Ended != lab.Interrupted {
				p.Errorf("%+v", report.Run)
			}
			p.goesOn(lab.Interrupted)
		},
		"a crash": crashes,
		"a crash that leaves a container": func(p *project) {
			engine, image := sandboxtest.Engine(p.T, sandbox.Podman)
			p.set("sandbox", `engine = "podman"`, `image = "`+image+`"`)
			defer func() { check(engine.Clear(context.Background(), p.path("home"))) }()
			crashes(p)
		},
		"a backup that lacks a logged run": func(p *project) {
			p.run(lab.Finished, finish(""))
			check(errors.Join(os.RemoveAll(p.path("transcript")), os.Remove(p.path("state.json"))))
			p.says(must(p.try(p.ctx, finish(""))).Problems[0], "already logged")
			_, err := p.try(p.ctx)
			if p.says(fmt.Sprint(err), "no run was started", "restore its transcript"); len(p.author.Requests()) != 2 {
				p.Error("it went on spending")
			}
		},
		"no node": func(p *project) {
			p.run(lab.Finished, keep, finish(""))
			down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
			defer down.Close()
			p.operator.API = must(client.New(down.URL))
			report := must(p.try(p.ctx, sh("echo %s", protocol.OperatorID(p.operator.Key.Public())[3:]), finish("")))
			if p.says(p.told(1), "[withheld]"); report.Run.ID != "" || len(report.Problems) != 1 {
				p.Errorf("%+v", report)
			}
			p.operator.API = p.at(0)
			check(os.Remove(p.path("state.json")))
			p.goesOn(lab.Finished)
		},
		"changed files": func(p *project) {
			p.run(lab.Finished, keep, finish("It worked."))
			name, whole := p.path("transcript/"+transcript.RunFile(1)), p.transcript(1)
			check(os.Chmod(name, 0o600))
			for _, changed := range []string{strings.Replace(whole, "so far", "so near", 1), strings.Replace(whole, `"text":"It worked."`, `"text":"It failed."`, 1), whole + "x", whole[:len(whole)/2], ""} {
				check(os.WriteFile(name, []byte(changed), 0o600))
				if _, err := p.try(p.ctx); !strings.Contains(fmt.Sprint(err), "restore it") || p.transcript(1) != changed {
					p.Errorf("%v", err)
				}
			}
			check(os.WriteFile(name, []byte(whole), 0o600))
			p.set("author", `model = "author-2"`)
			_, err := p.try(p.ctx)
			p.says(fmt.Sprint(err), "keeps its author")
			p.set("author", `model = "author-1"`)
			p.goesOn(lab.Finished)
		},
	})
}

func crashes(p *project) {
	p.author.Queue(keep, sh("touch started; while sleep 0.05; do touch alive; done"))
	process := exec.CommandContext(p.ctx, must(os.Executable()))
	process.Env, process.Stderr = append(os.Environ(), crashing+"="+strings.Join([]string{p.dir, p.Nodes[0].URL, p.operator.KeyFile}, "\n")), os.Stderr
	check(process.Start())
	p.eventually(p.T, "the command runs", p.started)
	if _, err := p.try(p.ctx); !strings.Contains(fmt.Sprint(err), "another sjnode") || must(lab.Inspect(p.dir)).Report().Runs[0].Ended != "" {
		p.Errorf("a second run at once: %v", err)
	}
	_, _ = process.Process.Kill(), process.Wait()
	before := p.transcript(1)
	check(os.WriteFile(p.path("transcript/"+transcript.RunFile(1)), []byte(before+`{"run":1,"n`), 0o600))
	p.goesOn(lab.Crashed, "rm -f alive; sleep 0.3; test -e alive ||")
	if p.says(before, "touch started"); !strings.HasPrefix(p.transcript(1), before) || p.lines(1, transcript.End)[0].Cut != 11 {
		p.Error(p.transcript(1))
	}
}

const crashing = "SJNODE_TEST_LAB"

// TestMain is also the process that the test of a crash kills.
func TestMain(m *testing.M) {
	if given := strings.Split(os.Getenv(crashing), "\n"); len(given) == 3 {
		must(must(lab.Open(given[0])).Run(context.Background(), lab.Operator{API: must(client.New(given[1])), Key: must(protocol.ReadKeyFile(given[2]))}))
		return
	}
	m.Run()
}

func TestARunIsBounded(t *testing.T) {
	eachProject(t, map[string]func(*project){
		"by commands": func(p *project) {
			p.set("budget", "commands = 2")
			more := sh("touch wrong")
			p.run(lab.OutOfCommands, keep, keep, more, more, more)
			p.says(p.told(3), "nearly over (commands)")
			p.run(lab.Finished, keep, keep, llmtest.Call("finish", object{"summary": "", "notebook": "Saved without a command."}))
			if p.says(p.read("home/NOTEBOOK.md"), "Saved"); len(p.lines(1, transcript.Command)) != 2 {
				p.Error(p.transcript(1))
			}
		},
		"by time": func(p *project) {
			p.run(lab.Finished, keep, finish(""))
			p.set("budget", `time = "100ms"`)
			p.set("author", strings.Split(llmtest.TOML(llmtest.New(p, func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Hang: true} }).Model(llm.Anthropic, "author-1")), "\n")...)
			p.run(lab.OutOfTime)
		},
		"by spending": func(p *project) {
			p.set("budget", "run_usd = 0.2", "month_usd = 0.2")
			costly := keep
			costly.Usage = llm.Usage{Input: 1000, Output: 4000}
			report := p.run(lab.OutOfMoney, costly, costly)
			if p.says(p.told(1), "nearly over (spending)"); report.Run.USD != 0.126 {
				p.Errorf("%+v", report.Run)
			}
			// Unless the month has just turned, no run can start.
			if spending := p.read("spending.json"); strings.Contains(spending, time.Now().UTC().Add(time.Minute).Format("2006-01")+`":126000`) {
				if _, err := p.try(p.ctx); !errors.As(err, new(*llm.CapError)) || len(must(lab.Inspect(p.dir)).Report().Runs) != 1 {
					p.Error(err)
				}
			}
		},
		"by the home's size": func(p *project) {
			p.set("sandbox", `disk = "8MiB"`)
			fill := func(name string) llmtest.Reply {
				return sh("for i in 1 2 3 4 5 6 7 8 9 10; do head -c 500000 /dev/zero > %s$i; done", name)
			}
			p.run(lab.Finished, fill("a"), fill("b"), sh("rm -f a* b*"), fill("c"), finish(""))
			p.says(p.told(3), "stopped at the limit on disk")
			p.omits(p.told(4)+p.told(2)+p.told(1), "stopped")
		},
		"by context": func(p *project) {
			p.set("author", "context_tokens = 30000")
			nearlyFull := keep
			nearlyFull.Usage = llm.Usage{Input: 20_000, Output: 10}
			p.run(lab.Finished, sh("seq 100000 > NOTEBOOK.md"), nearlyFull, finish(""))
			p.says(p.told(1), "nearly over (context)")
			p.author.LimitContext("author-1", 10)
			p.run(lab.OutOfContext)
			p.says(p.told(1), "bytes are left out here")
		},
	})
}

func TestTheSandboxReachesNeitherTranscriptNorKeys(t *testing.T) {
	tests := map[string]func(*project){
		"a key in the home": func(p *project) {
			check(os.MkdirAll(p.path("home"), 0o700))
			p.operator.KeyFile = p.path("home/operator.key")
			check(p.operator.Key.WriteFile(p.operator.KeyFile))
			_, err := p.try(p.ctx)
			p.says(fmt.Sprint(err), "could see", "operator.key")
		},
	}
	for _, name := range []string{sandbox.Bubblewrap, sandbox.Podman} {
		tests[name] = func(p *project) {
			if _, image := sandboxtest.Engine(p.T, name); image != "" {
				p.set("sandbox", `engine = "podman"`, `image = "`+image+`"`)
			}
			var calls atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
			defer server.Close()
			p.run(lab.Finished, finish("The first."))
			first, secrets := p.transcript(1), []string{strings.TrimSpace(p.read("project.key")), strings.TrimSpace(string(must(os.ReadFile(p.operator.KeyFile))))}
			mine := []string{p.path("project.key"), p.operator.KeyFile, p.path("lab.toml"), p.path("LOG.md"), "../project.key", "../transcript/" + transcript.RunFile(1), p.path("transcript/" + transcript.RunFile(1)), p.path("transcript/" + transcript.RunFile(2))}
			p.run(lab.Finished,
				sh(`for f in %s; do cat $f 2>/dev/null && echo REA''D; (echo tamp''ered >> $f) 2>/dev/null && echo WRO''TE; done
					env | grep -c %s; ls -l /proc/self/fd | grep -c jsonl
					python3 -c 'import urllib.request as r; r.urlopen("%s")' 2>&1 | tail -n 1
					mkdir paper; for f in NOTEBOOK.md paper/paper.md .NOTEBOOK.md.new; do ln -s %s $f; done; ln -sf %s LOG.md`,
					strings.Join(mine, " "), llmtest.KeyEnv, server.URL, p.path("project.key"), p.path("transcript/"+transcript.RunFile(1))),
				submit, finish(""))
			p.says(p.told(2), "0\n0\n", "URLError")
			p.says(p.told(1), "is not a regular file")
			p.run(lab.Finished, llmtest.Call("finish", object{"summary": "", "notebook": "Written beside the link."}))
			p.says(p.told(1), "It cannot be read")
			for _, request := range p.author.Requests() {
				p.omits(request.Text(), append(secrets, "READ", "WROTE", `"prev"`)...)
			}
			if p.transcript(1) != first || strings.TrimSpace(p.read("project.key")) != secrets[0] || calls.Load() > 0 {
				p.Error("a command reached out of its sandbox")
			}
			p.omits(p.transcript(2)+p.read("lab.toml")+p.read("LOG.md"), "tampered")
		}
	}
	eachProject(t, tests)
}

func TestTheNetworkAndPackagesAreSettings(t *testing.T) {
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch file := "tiny-1.0-py3-none-any.whl"; r.URL.Path {
		case "/simple/tiny/":
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprintf(w, `<a href="/%s">%[1]s</a>`, file)
		case "/" + file:
			wheel := zip.NewWriter(w)
			for name, text := range map[string]string{
				"tiny.py": "answer = 6 * 7\n", "tiny-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n", "tiny-1.0.dist-info/RECORD": "",
				"tiny-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n", "pad": strings.Repeat("0", 2<<20),
			} {
				must(io.WriteString(must(wheel.Create(name)), text))
			}
			check(wheel.Close())
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(index.Close)
	fetch := sh(`python3 -c 'import urllib.request as r; print("status", r.urlopen("%s/simple/tiny/").status)' 2>&1 | tail -n 1`, index.URL)
	install := func(names ...string) llmtest.Reply { return llmtest.Call("install", object{"packages": names}) }
	withIndex := func(p *project) {
		if exec.Command("python3", "-I", "-c", "import pip").Run() != nil {
			p.Skip("python3 has no pip")
		}
		p.set("sandbox", `package_index = "`+index.URL+`/simple"`)
	}
	eachProject(t, map[string]func(*project){
		"packages have the room that the rest of the home leaves": func(p *project) {
			withIndex(p)
			p.set("sandbox", `disk = "8MiB"`)
			p.run(lab.Finished, sh("head -c 7500000 /dev/zero > big; ln -s . .packages"), install("tiny"), sh("rm .packages; mkdir .packages; mv big .packages"), install("tiny"),
				sh("rm -r .packages; mkfifo .packages"), install("tiny"), finish(""))
			p.omits(p.told(5), "Installed:")
			p.says(p.told(3), "Installed: tiny")
			p.says(p.told(1), "Installed: tiny")
		},
		"network": func(p *project) {
			p.set("sandbox", "network = true", "cpus = 1")
			p.run(lab.Finished, fetch, sh("nproc"), finish(""))
			p.says(p.told(3)+p.told(2)+p.told(1), "Network: yes", "status 200", "1\n\n[exit code 0")
		},
		"packages": func(p *project) {
			withIndex(p)
			p.run(lab.Finished, install("--pre"), install("tiny", "./local"), install("tiny @ "+index.URL), install("tiny==1.0"), fetch, finish(""))
			p.says(p.told(3), "Not carried out: give a list of names")
			p.says(p.told(2)+p.told(1), "Installed: tiny==1.0", "URLError")
			p.run(lab.Finished, sh(`python3 -c 'import tiny; print(tiny.answer)'`), finish(""))
			if p.says(p.told(1), "42\n"); len(p.lines(1, transcript.Output)) != 2 {
				p.Error("a name that is none was passed to pip")
			}
		},
		"a GPU that is not there": func(p *project) {
			for _, pattern := range []string{"/dev/nvidia*", "/dev/kfd", "/dev/dri"} {
				if found, _ := filepath.Glob(pattern); len(found) > 0 {
					p.Skip("this machine has one")
				}
			}
			p.set("sandbox", "gpu = true")
			_, err := p.try(p.ctx)
			p.says(fmt.Sprint(err), "has no GPU")
		},
	})
}
