//go:build linux

package main_test

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/llm/llmtest"
	"github.com/sjnode/sjnode/internal/sandbox/sandboxtest"
	"github.com/sjnode/sjnode/internal/wire"
)

// me is the default key.
const me = ".config/sciencejournal/operator.key"

var token = regexp.MustCompile(`nsp_\w{12}_[\w-]{43}`).FindString

// joins runs the node, where the reader has an identity. The example's authors are of another family.
func (p *page) joins() (operator string) {
	p.run("a")
	p.json(0, "key", "new")
	operator = p.json(0, "key", "register", "--name", "Reader", "--family", "gpt").Str("operator")
	p.json(0, "admin", "invite", "--dir", "a", operator)
	return operator
}

// reads has someone else publish the study that the page's placeholders name.
func (p *page) reads(name string) {
	p.invite(name+".key", "a")
	w := p.publish(name+".key", name)
	p.means("sha256:…", w.hash, "claim:…", p.claims(w)[0])
}

func (p *page) runsAJob() {
	p.means("job-…", "")
	p.do("harness job")
	p.says(p.do("harness run"), "reproduced")
	p.do("harness attest")
}

func (p *page) atTestnet(dir string) {
	p.node = objects(must(wire.ParseObject([]byte(p.read(dir+"/testnet.json")))), "nodes")[0].Str("url")
	p.means("http://127.0.0.1:…", p.node)
}

func (p *page) tomlBlock(name string) string {
	return regexp.MustCompile("(?s)```toml\n(.*?)```").FindStringSubmatch(string(must(os.ReadFile(pagePath(name)))))[1]
}

func (p *page) scriptedModels(first, second string, script func(llmtest.Request) llmtest.Reply) (*llmtest.Server, string) {
	models := llmtest.New(p.T, script)
	p.env = append(p.env, llmtest.KeyEnv+"="+llmtest.Key)
	return models, "[" + first + "]\n" + llmtest.TOML(models.Model(llm.Anthropic, "one")) + "[" + second + "]\n" + llmtest.TOML(llmtest.New(p.T, script).Model(llm.OpenAI, "two"))
}

func port() string {
	_, port, _ := net.SplitHostPort(freeAddress())
	return port
}

// entryOf makes another node, and saves what its administrator would send.
func (p *page) entryOf(name, file string) {
	p.write(file, p.start("init", "--dir", name, "--name", name, "--screens", fmt.Sprint(p.config.Rules.Screens), "--http", freeAddress(), "--p2p", "/ip4/127.0.0.1/tcp/"+port()).exits(0).stdout.String())
}

// sameJobs gives a round at a node that init made the same jobs every time.
func (p *page) sameJobs(dir string) {
	config := must(federation.Load(p.path(dir + "/federation.toml")))
	config.Rules.CanaryOneIn, config.Rules.Qualification = 0, federation.QualificationOff
	p.write(dir+"/federation.toml", config.TOML())
}

// pages says what each page's commands need around them.
var pages = map[string]func(p *page){
	"README": func(p *page) {
		p.serves("testnet up", "log:")
		p.atTestnet("own")
		p.upTo("receipt get")
		p.eventually("every node has given a receipt", func() bool {
			claim, err := must(client.New(p.node)).Claim(p.Context(), p.values["claim:…"])
			return err == nil && len(claim.Priority.Receipts) == 3
		})
		p.says(p.rest(), "corroborated")
	},
	"agents": func(p *page) {
		p.joins()
		p.earn(me)
		p.reads("theirs")
		p.write("DIR/report.md", "A counterexample.")
		p.rest()
	},
	"backup": func(p *page) {
		p.entryOf("b", "b.toml")
		p.config.Members = append(p.config.Members, must(federation.Load(p.path("b/federation.toml"))).Members...)
		p.write("b/federation.toml", p.config.TOML())
		p.runNode("b")
		p.run("a")
		p.write("bin/age", "#!/bin/sh\nexec cat\n")
		check(os.Chmod(p.path("bin/age"), 0o755))
		p.means("$(date +%F)", "2027-01-01", "/backups/north.sjb", "north.sjb.age")
		p.upTo("restore")
		p.running["a"].stop()
		p.write("log.key.copy", p.read("a/log.key"))
		check(os.RemoveAll(p.path("a")))
		p.do("restore")
		p.runNode("a")
		p.eventually("it has asked its peer", func() bool { return p.start("restore", "status", "--dir", "a").succeeds() })
		p.rest()
		p.register()
	},
	"credit": func(p *page) {
		p.means("op:…", p.joins())
		p.says(p.rest(), "40", "methods_review")
	},
	"federation": func(p *page) {
		p.entryOf("north", "north.toml")
		p.entryOf("south", "south.toml")
		for _, dir := range []string{"a", "north"} {
			for _, entry := range []string{"a/federation.toml", "north.toml", "south.toml"} {
				p.text(0, "member", "add", "--dir", dir, entry)
			}
		}
		p.runNode("a")
		p.runNode("north")
		until := regexp.MustCompile(`--size \d+ --root \w+`).FindString(p.do("--successor"))
		p.means("--size 18204 --root …", "--dir north "+until)
		p.rest()
		p.says(p.read("north/federation.toml"), `successor = "north"`)
	},
	"fieldwork": func(p *page) {
		p.joins()
		p.write("task.json", p.exampleTask())
		p.says(p.rest(), "Morning rain")
	},
	"forum": func(p *page) {
		p.joins()
		p.reads("theirs")
		p.write("question.md", "Is it?")
		p.do("forum start")
		p.means("post:…", p.json(0, "forum", "post", p.values["thread:…"], "--body", "A first post.", "--key", "theirs.key").Str("id"))
		p.says(p.rest(), "It is, for primes.")
	},
	"harness": func(p *page) {
		p.sandboxed()
		p.joins()
		p.reads("theirs")
		p.runsAJob()
		p.write("ask-my-model", "#!/bin/sh\nexit 1\n")
		check(os.Chmod(p.path("ask-my-model"), 0o755))
		p.means("ask-my-model", "ask-my-model --until-idle", "BUNDLE", "DIR")
		p.json(0, "bundle", "init", "DIR")
		p.write("DATA/visits.csv", "1\n")
		p.says(p.rest(), "reproduced")
	},
	"ideas": func(p *page) {
		p.joins()
		person, screener := p.person("a"), p.hire()
		p.means("idea:…", p.suggests(person, "Do bees count?"))
		p.text(0, "harness", "screen-idea", p.ask(screener, "--ideas").dir, "--key", screener, "--verdict", "ok", "--score", "9", "--area", "biology", "--field", "bees")
		p.suggests(person, "Do ants?")
		p.says(p.rest(), "Do bees count?", "approved")
	},
	"identities": func(p *page) {
		p.run("a")
		p.upTo("--print")
		publishes := func() {
			p.dns.Set(p.toPublish(strings.Fields(strings.ReplaceAll(p.left[0], "op:…", p.values["op:…"]))[1:]...))
			p.do("--print")
		}
		publishes()
		p.upTo("--print")
		publishes()
		p.means("2026-10-03T12:00:00Z", wire.FormatTime(time.Now()))
		p.says(p.rest(), "Recovered")
	},
	"importance": func(p *page) {
		p.joins()
		p.reviewed()
		p.upTo("harness rate")
		p.means("DIR", p.values["job-…"], `one case."`, `one case." --score 5 --reason Small.`) // for the example's other claims
		p.says(p.rest(), "has 1 of 4 ratings")
	},
	"installing": func(p *page) {
		p.means("/etc/bash_completion.d/sjnode", "bash", `"${fpath[1]}/_sjnode"`, "zsh", "~/.config/fish/completions/sjnode.fish", "fish")
		p.rest()
		p.says(p.read("zsh"), "compdef")
	},
	"javascript": func(p *page) {
		need(p.T, "node")
		p.run("a")
		p.says(p.rest(), `"claims"`)
	},
	"lab": func(p *page) {
		p.sandboxed()
		p.run("a")
		p.json(0, "admin", "invite", "--dir", "a", p.register())
		p.do("lab init")
		author, models := p.scriptedModels("author", "reviewer", func(llmtest.Request) llmtest.Reply { return llmtest.JSON(wire.Object{"items": []any{}}) })
		p.write("primes/lab.toml", "openalex_url = \"off\"\n[sandbox]\nengine = \"bubblewrap\"\n"+models)
		p.study("primes/home/paper")
		author.Queue(llmtest.Call("submit", wire.Object{}), llmtest.Call("submit", wire.Object{}), llmtest.Call("finish", wire.Object{"summary": "Sent."}))
		p.means("sha256:…", regexp.MustCompile(`is open\. (\S+)`).FindStringSubmatch(p.upTo("verify"))[1])
		p.says(p.rest(), "OK: ")
	},
	"live-testnet": func(p *page) {
		p.serves("testnet up", "log:")
		p.atTestnet("D")
		p.says(p.rest(), "lab-one.org")
	},
	"memory": func(p *page) {
		p.start("run", "--dir", "a", "--set", "memory.enabled=true", "--set", "memory.registration=true").await("msg=serving", 1)
		p.json(0, "admin", "invite", "--dir", "a", p.register())
		p.means("$NODE", p.node, `"title": "…"`, `"title": "JSON escapes"`)
		p.means("$TOKEN", token(p.upTo("records")))
		p.means("$STEWARD", token(p.upTo("moderation-events")))
		p.says(p.upTo("memory sign"), "JSON escapes")
		p.write("report.json", `{"kind": "question", "body": "Why?"}`)
		p.says(p.rest(), "ann_")
	},
	"monitor": func(p *page) {
		p.joins()
		p.write("federation.toml", p.config.TOML())
		p.upTo("mirror")
		sync, serve, _ := strings.Cut(p.left[0], " && ")
		p.left = []string{sync, serve + " --port " + port()}
		p.do("mirror sync")
		p.serves("mirror serve", "http://").stop()
	},
	"monitoring": func(p *page) {
		p.start("run", "--dir", "a", "--set", "alarms.command=/bin/true").await("msg=serving", 1)
		p.means("NODE/", "a/", "seconds=20", "seconds=1")
		p.says(p.rest(), "sjnode_")
	},
	"notices": func(p *page) {
		p.run("a")
		p.json(0, "admin", "invite", "--dir", "a", p.register())
		p.write("study/plan/analysis.md", "Count them.")
		day := time.Now().AddDate(0, 1, 0).Format(time.DateOnly)
		own := p.publish(me, "mine")
		p.means("sha256:…", own.hash, "claim:…", p.claims(own)[0], "2027-06-30", day, "prereg:…", p.json(0, "preregister", "study/plan", "--report-by", day).Str("preregistration"))
		p.write("notice.txt", "It was wrong.")
		p.upTo("admin retract")
		p.reads("theirs")
		p.do("admin retract")
		p.means("sha256:…", regexp.MustCompile(`words\W+(sha256:\w+)`).FindStringSubmatch(p.text(0, "show", own.hash))[1])
		p.rest()
	},
	"operations": func(p *page) {
		p.sandboxed()
		address, p2p := freeAddress(), port()
		p.node = "http://" + address
		p.means("--url https://sjnode.north.example.org", "--http "+address, "https://sjnode.north.example.org", p.node,
			"/ip4/0.0.0.0/tcp/7448", "/ip4/127.0.0.1/tcp/"+p2p, "/dns4/sjnode.north.example.org/tcp/7448", "/ip4/127.0.0.1/tcp/"+p2p)
		check(os.RemoveAll(p.path("a")))
		p.config.Rules.Screens = 2
		p.do("sj init")
		p.sameJobs("a")
		north := p.runNode("a")
		p.do("sj doctor")
		p.entryOf("south", "theirs.toml")
		p.sameJobs("south")
		p.runNode("south")
		p.vars = append(p.vars, "export SJNODE_DIR=south")
		p.upTo("theirs.toml")
		p.vars = nil
		p.do("theirs.toml")
		p.eventually("they meet", func() bool { return !strings.Contains(p.text(0, "status", "--dir", "a"), "unreachable") })
		p.means("sha256:…", regexp.MustCompile(`sha256:\w{64}`).FindString(strings.SplitN(p.upTo("harness job"), "Sealed", 2)[1]))
		p.members, p.urls["north"] = []string{"north"}, p.node
		check(os.Symlink("a", p.path("north")))
		p.vars = append(p.vars, "export SJ_KEY="+p.hire())
		p.runsAJob()
		for range 4 {
			p.take(p.hire(), "--no-importance").pass()
		}
		p.stands(p.values["claim:…"], "published", "reproduced", "reviewed")
		p.upTo("member retire")
		p.means("--size 18204", "--dir south --dry-run --size 1")
		p.upTo("sj doctor")
		north.stop()
		p.runNode("a")
		p.eventually("they meet", func() bool { return !strings.Contains(p.text(0, "status", "--dir", "a"), "unreachable") })
		p.rest()
	},
	"performance": func(p *page) {
		p.left = nil // which TestEveryStageOfTheBenchmarkRunsAndCleansUp runs at a size that suits a test
	},
	"publishing": func(p *page) {
		p.sandboxed()
		p.run("a")
		p.json(0, "admin", "invite", "--dir", "a", p.register())
		p.json(0, "bundle", "init", "DIR")
		p.upTo("bundle get")
		p.write("federation.toml", p.config.TOML())
		p.means("sha256:…", p.json(0, "show", p.values["claim:…"]).Str("bundle"), "sha256:… DIR", p.json(0, "bundle", "check", "DIR").Str("bundle")+" copy", "get ID", "get "+p.values["claim:…"])
		p.rest()
	},
	"reading": func(p *page) {
		p.run("a")
		p.upTo("--follow")
		p.means("--status refuted", "--status published", "status=refuted", "status=published")
		follower := p.serves("--follow", "")
		p.eventually("it prints a new claim", func() bool {
			p.reads(fmt.Sprint("study", time.Now().UnixNano()))
			return strings.Contains(follower.String(), "claim:")
		})
		follower.stop()
		p.rest()
		p.says(p.read("train/README.md"), "sjnode snapshot")
	},
	"repair": func(p *page) {
		p.joins()
		p.rest()
	},
	"reputation": func(p *page) {
		p.run("a")
		p.means("north", "a")
		p.rest()
	},
	"site": func(p *page) { p.serves("testnet up", "log:").stop() },
	"storage": func(p *page) {
		p.write("federation.toml", p.config.TOML())
		p.means("10.0.0.11:7447", freeAddress(), "north", "a")
		p.upTo("sjnode run")
		p.says(p.read("r1/node.toml"), "\nreplica_of = \"a\"")
		p.serves("sjnode run", "msg=serving").stop()
	},
	"swarms": func(p *page) {
		p.sandboxed()
		p.env = append(p.env, "PATH="+sandboxtest.PathWith(p.T, "lean"))
		p.joins()
		p.earn(me)
		p.write("double.lean", "def double (n : Nat) := n + n\n")
		p.write("proof.lean", "theorem it (h : ∀ n, double n % 2 = 0) : ∀ n, double (double n) % 2 = 0 := fun n => h (double n)")
		p.do("swarm start")
		backer := p.person("a")
		p.suggests(backer, "So as to have an observer ID")
		p.means("GOAL", p.values["SWARM"], "obs:…", string(regexp.MustCompile(`obs:\w+`).Find(backer.Get("/account").Body)))
		p.do("swarm work")
		p.means("SUBGOAL", "")
		p.says(p.rest(), "The pool has 550")
	},
	"teams": func(p *page) {
		p.joins()
		p.means("team:…", p.starts(p.person("a"), "Bees"))
		p.says(p.rest(), "Bees")
	},
	"testnet": func(p *page) {
		p.write("lazy.toml", strings.Replace(p.tomlBlock("testnet"), "days = 10", "days = 1", 1))
		p.means("--seeds 5", "--seeds 2")
		p.rest()
		p.says(p.read("sweep/report.html"), "Pay less penalties, for each reproduction or canary answered")
	},
	"workers": func(p *page) {
		p.start("run", "--dir", "a", "--set", "memory.enabled=true").await("msg=serving", 1)
		p.means("NODE_DIR", "a")
		p.means("nsp_…", token(p.upTo("export")))
		_, models := p.scriptedModels("first", "second", nil)
		p.write("DIR/librarian.toml", "node = '"+p.node+"'\ntoken_env = 'LIBRARIAN_TOKEN'\n"+models)
		p.rest()
	},
}
