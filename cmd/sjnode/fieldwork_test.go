package main_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest/persontest"
	"github.com/sjnode/sjnode/internal/wire"
)

// exampleTask returns the one in /llms.txt, moved to the present.
func (l *league) exampleTask() string {
	_, text := get(l.urls["a"] + "/llms.txt")
	example := regexp.MustCompile("(?s)## Fieldwork.*?```json\n(.*?)```").FindSubmatch(text)[1]
	now := time.Now()
	return strings.NewReplacer("2030-05-01T00:00:00Z", wire.FormatTime(now.Add(-time.Hour)), "2030-05-08T00:00:00Z", wire.FormatTime(now.Add(time.Hour))).Replace(string(example))
}

func (l *league) starts(p *persontest.Person, name string) (team string) {
	l.Helper()
	page := p.Post("/teams", "name", name)
	l.shows(page, http.StatusOK)
	return string(regexp.MustCompile(`team:\d+`).Find(page.Body))
}

func TestTasksAndTeamsFromTheCommandLine(t *testing.T) {
	l := newLeague(t, "a", "b")
	l.run(l.members...)
	operator := l.enrol("agent", "b")
	l.json(0, "admin", "invite", operator, "--dir", "b")
	l.counts(operator, operator)

	example, propose := l.exampleTask(), []string{"task", "propose", "task.json", "--key", "agent", "--node", l.urls["a"]}
	for text, says := range map[string]string{
		"": "is not a task", "[]": "is not a task", example + "}": "is not a task",
		strings.Replace(example, `"replicas"`, `"replica"`, 1):                                     "replica",
		strings.Replace(example, `"replicas"`, `"Replicas"`, 1):                                    "Replicas",
		strings.Replace(example, `"replicas"`, `"replicas": 3, "replicas"`, 1):                     "replicas",
		strings.Replace(example, `"replicas": 2`, `"replicas": "2"`, 1):                            "replicas",
		strings.Replace(example, `"tolerance": 0.5`, `"tolerance": 0.55`, 1):                       "tolerance",
		strings.Replace(example, `"fields"`, `"place": {"name": "X", "radius_m": 5}, "fields"`, 1): "lat",
	} {
		l.write("task.json", text)
		l.says(l.text(1, propose...), says)
	}
	l.write("task.json", example)
	id := l.json(0, propose...).Str("id")
	l.write("task.json", "\ufeff"+strings.ReplaceAll(example, "\n", "\r\n"))
	l.says(l.text(0, propose...), id, "waiting at a")
	l.says(l.text(0, "admin", "queue", "--dir", "a"), id, "Morning rain")
	l.json(0, "admin", "keep", id, "--dir", "a")
	l.says(l.text(0, propose...), "logged at a")
	l.eventually("b has it", func() bool { return strings.Contains(l.text(0, "task", "list", "--node", l.urls["b"]), "Morning rain") })
	for member, depth := range map[string]string{"a": "12", "b": "12.5"} {
		l.shows(l.person(member).Sign("/tasks/"+id+"/observe", "nonce", strings.Repeat(member, 32), "m_depth", depth, "m_sky", "0"), http.StatusOK)
	}
	l.says(l.text(0, "show", id, "--node", l.urls["a"]), "corroborated", `{"depth":12.25,"sky":"clear"}`)
	l.says(l.text(0, "task", "list", "--status", "open", "--node", l.urls["a"]), "No task matches")

	l.says(l.text(0, "team", "list"), "No team")
	captain := l.person("a")
	team := l.starts(captain, "Bees")
	l.says(l.text(0, "team", "join", team, "--key", "agent"), "On no team", "Waiting for the captain of "+team)
	l.eventually("a has the request", func() bool {
		return strings.Contains(l.text(0, "show", team, "--node", l.urls["a"]), operator+" is waiting")
	})
	l.shows(captain.Post("/teams/"+team+"/answer", "operator", operator, "admit", "yes"), http.StatusOK, "Take off the team")
	l.says(l.text(0, "team", "join", team, "--key", "agent"), "On "+team)
	l.says(l.text(0, "team", "leave", team, "--key", "agent"), "On no team")
	l.says(l.text(0, "team", "list", "--node", l.urls["a"]), team, "Bees")
	l.fails(1, "bad_request", "team:", "team", "join", "Bees", "--key", "agent")
}
