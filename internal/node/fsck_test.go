package node_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/fsck"
	"github.com/sjnode/sjnode/internal/node"
)

func (m *member) fsck(repair bool, settings ...string) (s fsck.Summary) {
	check(json.Unmarshal(must(node.Check(m.c.Context(), m.dir, repair, node.Upkeep{Overrides: node.Overrides{Set: settings}})), &s))
	return s
}

func TestFsckAndRebuildFetchNothingThatAQuotaLeftOut(t *testing.T) {
	_, _, small, studies := overQuota(t, 2, "0s")
	for _, running := range []bool{true, false} {
		if !running {
			small.stop()
		}
		must(node.Rebuild(t.Context(), small.dir, node.Upkeep{}))
		if s := small.fsck(true); !s.OK || s.Running != running || !strings.Contains(string(must(json.Marshal(s))), "4 held") {
			t.Errorf("got %+v", s)
		}
	}
	check(small.restart("quota.size=10MB"))
	small.storesOnly(studies, 0, 1)
}

func TestScrubRepairsByItsSettings(t *testing.T) {
	c := newCluster(t, 2, 0, `interval = "168h0m0s"`, `interval = "1s"`)
	c.up()
	host, other := c.members[0], c.members[1]
	study := bulky(host.enroll("author"), 0, 200_000)
	host.must("/api/v1/bundles", study.Body(""))
	other.completes(study)
	check(host.Core().Archive.Public.Delete(study.Files[bulk]))
	c.until(func() string {
		if status := host.Core().Scrub.Status(); status.Repaired == 0 || status.Passes == 0 {
			return "the scrub has not repaired it"
		}
		return ""
	})
	host.answers(study, http.StatusOK, "")
	if err := host.restart("scrub.bytes_per_second=0"); err == nil || !strings.Contains(err.Error(), "scrub.enabled = false") {
		t.Errorf("got %v", err)
	}
	if check(host.restart("scrub.enabled=false")); host.Core().Scrub.Status().Enabled || host.Core().Scrub.Status().Passes == 0 {
		t.Errorf("got %+v", host.Core().Scrub.Status())
	}
}
