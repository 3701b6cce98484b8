//go:build linux

package main_test

import (
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/llm/llmtest"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/sandbox/sandboxtest"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestALabFromInitToVerify(t *testing.T) {
	sandboxtest.Engine(t, sandbox.Bubblewrap)
	l := newLeague(t, "a")
	l.run("a")
	l.invite("author", "a")
	as := func(command string) []string { return []string{"lab", command, "primes", "--key", "author"} }
	l.fails(2, "failed", "sjnode lab init", as("run")...)
	project := l.json(0, "lab", "init", "primes").Str("project")
	l.fails(2, "failed", "not empty", "lab", "init", "primes")
	l.fails(2, "failed", "author.model must be", as("run")...)

	models := llmtest.New(t, nil)
	l.env = append(l.env, llmtest.KeyEnv+"="+llmtest.Key, "PATH=/usr/bin:/bin")
	settings := "openalex_url = \"off\"\n[sandbox]\nengine = \"bubblewrap\"\n[author]\n" + llmtest.TOML(models.Model(llm.Anthropic, "author-1")) +
		"[reviewer]\n" + llmtest.TOML(models.Model(llm.OpenAI, "reviewer-1"))
	l.write("primes/lab.toml", settings+"[budget]\nmonth_usd = 0\n")
	l.fails(1, "failed_check", "no run was started", as("run")...)
	l.write("primes/lab.toml", asOnWindows(settings))
	l.says(l.text(0, "lab", "status", "primes"), project, "no run yet")

	models.Queue(llmtest.Fail(400))
	l.says(l.text(2, as("run")...), "Run 1", "provider failed", "logged as run:", "HTTP 400: scripted failure")
	l.study("primes/home/paper")
	item := wire.Object{"items": []any{wire.Object{"check": 3.0, "severity": "major", "text": "The code was \x1b[31mnever run."}}}
	submit := llmtest.Call("submit", wire.Object{})
	models.Queue(submit, llmtest.JSON(item), submit, llmtest.JSON(item), llmtest.Call("finish", wire.Object{"summary": "Sent."}))
	study := objects(l.json(0, as("run")...), "papers")[0].Str("bundle")
	l.says(l.text(0, as("sync")...), "Run 2", "its transcript is sent", "The paper of run 2 is open. "+study)
	l.says(l.text(0, "show", study), "Editorial note, signed reviewer-1", "major, methods", "The code was \\", "is in no command's output")

	l.says(l.text(0, "lab", "verify", study, "--federation", "a/federation.toml"), "Run 2: ", "OK: ", project)
	l.text(0, "bundle", "get", study, "copy")
	const first = "copy/results/lab/run-0001.jsonl"
	l.write(first, strings.Replace(l.read(first), "status 400", "status 200", 1))
	l.says(l.json(1, "lab", "verify", "copy").Str("problem"), "run-0001.jsonl, line 5")
	l.fails(2, "usage", "not a bundle hash", "lab", "verify", "sha256:1")
}
