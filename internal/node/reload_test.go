package node_test

import (
	"os"
	"sync"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/node"
)

func TestAnEditMadeWhileTheNodeStartsIsInForce(t *testing.T) {
	m := newCluster(t, 1, 0).members[0]
	path := must(node.Inspect(t.Context(), m.dir, node.Overrides{})).File("federation")
	edit := sync.OnceFunc(func() {
		file := must(federation.Load(path))
		file.Rules.DailyBundles = 77
		check(os.WriteFile(path, []byte(file.TOML()), 0o644))
	})
	// It first reads its clock after the file, and before it has a socket.
	m.Node = must(node.Start(m.dir, node.Pretending(node.Options{}, nil, func() time.Time { edit(); return time.Now() })))
	if got := m.Core().Federation.Config().Rules.DailyBundles; got != 77 {
		t.Errorf("the daily limit is %d", got)
	}
}
