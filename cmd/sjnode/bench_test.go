//go:build unix

package main_test

import (
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/sjnode/sjnode/internal/bench"
)

// The stages fail by themselves if a node refuses, loses or lacks anything. No figure's size is
// asserted.
func TestEveryStageOfTheBenchmarkRunsAndCleansUp(t *testing.T) {
	t.Parallel()
	for stage, figures := range map[string][]string{
		"entries":    {"entries_per_cpu_second", "floor_per_cpu_second", "idle_receipt_median_ms", "catch_up_entries_per_second"},
		"bundles":    {"bundles_per_second"},
		"federation": {"federation_claims_per_second", "all_receipts_p99_ms"},
		"rounds":     {"rounds_per_second"},
		"overload":   {},
		"file":       {"large_file_mb_per_second"},
		"members":    {"members_3_traffic_kb_per_entry", "members_3_cross_logs_per_entry"},
		"scale":      {"scale_claim_read_p99_ms", "scale_search_p99_ms", "scale_job_request_p99_ms", "restart_after_crash_seconds"},
	} {
		s := newShell(t)
		check(os.Mkdir(s.path("disk"), 0o755))
		result := s.json(0, "bench", "--quick", "--hold", "300ms", "--dir", "disk", "--only", stage)
		if stage == "entries" && runtime.GOOS == "linux" {
			figures = append(figures, "idle_memory_mib")
		}
		for _, name := range figures {
			if value, _ := result[name].(float64); value <= 0 {
				t.Errorf("%s has no %s: %v", stage, name, result)
			}
		}
		if stage == "overload" && result["overload_lost"] != 0.0 {
			t.Errorf("after the crash: %v", result)
		}
		if left := must(os.ReadDir(s.path("disk"))); len(left) > 0 {
			t.Errorf("%s left %v", stage, left)
		}
	}
}

func TestAnInterruptedBenchmarkLeavesNothing(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	check(os.Mkdir(s.path("disk"), 0o755))
	p := s.start("bench", "--dir", "disk", "--only", "entries").await("idle_receipt_median_ms", 1).signal(syscall.SIGINT).exits(2)
	if s.says(p.String(), "interrupted in the entries stage"); len(must(os.ReadDir(s.path("disk")))) > 0 {
		t.Error("its nodes' directory is left")
	}
}

func TestBenchmarkRefusesWhatItCannotRun(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.fails(2, "usage", strings.Join(bench.Stages(), ", "), "bench", "--only", "entries,speed")
	s.fails(2, "usage", "--only is empty", "bench", "--only", "")
	s.fails(2, "usage", "cannot last -1s", "bench", "--hold", "-1s")
	s.fails(2, "usage", "cannot end with 7 claims", "bench", "--claims", "7")
	s.fails(2, "failed", "nowhere to put the nodes", "bench", "--dir", "absent")
}
