package guide

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/promises"
	"github.com/sjnode/sjnode/internal/sandbox/sandboxtest"
)

const listExports = `for (const [name, value] of Object.entries(await import("./client.mjs"))) {
  console.log("export " + name);
  for (const [of, object] of [[".", value], ["#", value.prototype ?? {}]]) {
    for (const member of Object.getOwnPropertyNames(object)) {
      if (!["length", "name", "prototype", "constructor"].includes(member)) console.log("export " + name + of + member);
    }
  }
}`

func TestPromisedJavaScript(t *testing.T) {
	if _, err := exec.LookPath("node"); err != nil {
		sandboxtest.Missing(t, "node is needed")
	}
	node := func(args ...string) string {
		out, err := exec.CommandContext(t.Context(), "node", args...).Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.TrimSpace(string(out))
	}
	lines := strings.Split(node("--input-type=module", "-e", listExports), "\n")
	// A command's usage is the line above an indented one.
	for _, usage := range regexp.MustCompile(`(?m)^([a-z][a-z-]*(?: [a-z][a-z-]*)*)(.*)\n {4}`).FindAllStringSubmatch(node("client.mjs", "help"), -1) {
		lines = append(lines, "command "+usage[1])
		for _, flag := range regexp.MustCompile(`--[a-z-]+`).FindAllString(usage[2], -1) {
			lines = append(lines, "command "+usage[1]+" "+flag)
		}
	}
	promises.Keep(t, "javascript.txt", lines)
}
