package nightly

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/local"
)

// alarmSettings are those of a node.
type alarmSettings struct {
	WebhookFile string   `toml:"webhook_file"`
	Command     []string `toml:"command"`
}

func loadSettings(name, path string) (job, error) {
	j := map[string]job{
		Librarian:    &librarianSettings{Rubric: newestRubric, MaxItems: usualItems, Budget: llm.DefaultCaps},
		NewsDesk:     &deskSettings{Budget: llm.DefaultCaps},
		FamilyReview: &familySettings{Budget: llm.DefaultCaps},
	}[name]
	if err := conf.Load(path, j); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s; make it with: sjnode %s init %s", path, name, local.Word(filepath.Dir(path)))
	} else if err != nil {
		return nil, err
	}
	var problems []error
	models := j.check(func(ok bool, problem string) {
		if !ok {
			problems = append(problems, errors.New(problem))
		}
	})
	caps, alarms, _ := j.common()
	problems = append(append(problems, models, caps.Check("budget")), alarm.CheckSettings(alarms.WebhookFile, alarms.Command)...)
	if err := errors.Join(problems...); err != nil {
		return nil, fmt.Errorf("%s:\n  %s", path, strings.ReplaceAll(err.Error(), "\n", "\n  "))
	}
	return j, nil
}

const needNodeDir = `node_dir must be the data directory of a member that runs on this machine, such as "/var/lib/sjnode"`

// sameModel allows for gateways, which put a maker's name before a model's.
func sameModel(a, b llm.Model) bool {
	bare := func(m llm.Model) string { return strings.ToLower(m.Name[strings.LastIndex(m.Name, "/")+1:]) }
	return bare(a) == bare(b)
}

// sameProvider goes by address too, since one provider may speak both APIs, and many speak OpenAI's.
func sameProvider(a, b llm.Model) bool {
	address := func(m llm.Model) string {
		u, _ := url.Parse(m.BaseURL) // it has been checked
		if host := strings.ToLower(u.Hostname()); !llm.Nearby(host) {
			return strings.TrimSuffix(host, ".")
		}
		return strings.Replace(strings.ToLower(u.Host), "localhost", "127.0.0.1", 1) // one machine may run two servers
	}
	return address(a) == address(b) || a.Provider == b.Provider && a.Provider != llm.Compatible
}
