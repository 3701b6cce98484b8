package scenario

import (
	"flag"
	"log/slog"
	"slices"
	"strings"
	"testing"
)

var repeatSeeds = flag.Int("seeds", 1, "how many seeds TestAnEventfulRun repeats")

type lineWriter func(line string)

func (w lineWriter) Write(line []byte) (int, error) {
	w(string(line))
	return len(line), nil
}

func TestAnEventfulRun(t *testing.T) {
	t.Parallel()
	opts := Options{Seed: 1, Seeds: *repeatSeeds}
	again := run(t, "testdata/eventful.toml", opts)
	opts.Logger = slog.New(slog.NewTextHandler(lineWriter(func(line string) {
		if !strings.Contains(line, "a log goes no further") && !strings.Contains(line, "this node signs no more") { // the fork's
			t.Error(line)
		}
	}), &slog.HandlerOptions{Level: slog.LevelError}))
	e := run(t, "testdata/eventful.toml", opts)

	t.Run("repeats byte for byte", func(t *testing.T) {
		for _, name := range e.Files {
			one, other := strings.Split(e.file(name), "\n"), strings.Split(again.file(name), "\n")
			for i := range one {
				if len(one) != len(other) && i == min(len(one), len(other))-1 || one[i] != other[i] {
					t.Fatalf("line %d of %s is %s, and then %s", i+1, name, one[i], other[i])
				}
			}
		}
	})
	t.Run("has every event take effect", func(*testing.T) {
		if done := e.rows("events", "run", "1", "skipped_because", ""); len(done) != 16 {
			t.Errorf("these happened: %v", done)
		}
		e.some("members", "node", "d", "member", "c", "state", "retired")
		e.some("agents", "agent", "honest_16", "joined_hour", "73")
		e.some("agents", "agent", "lazy_3", "org", "lazy-1.example")
		e.some("refusals", "node", "c", "code", "stale_request") // its clock was fast
		for _, study := range e.some("truth", "run", "1") {
			if hour := study.number("hour"); study["host"] == "b" && 48 <= hour && hour < 55 || study["host"] == "c" && hour >= 96 || study["host"] == "d" && hour < 72 {
				t.Errorf("a node that was not serving took %v", study)
			}
		}
		for _, job := range e.some("assignments", "run", "1") {
			home, hour := e.some("agents", "run", "1", "agent", job["agent"])[0]["home"], job.number("hour")
			if 24 <= hour && hour < 42 && (home == "a") != (job["host"] == "a") {
				t.Errorf("%v crossed the partition", job)
			}
		}
	})
	t.Run("has tables that agree with the rules and each other", func(*testing.T) {
		for _, v := range e.some("verdicts", "run", "1") {
			study := e.some("truth", "run", "1", "study", v["study"])[0]
			if v["org"] == study["org"] || v["family"] == study["family"] && (v["kind"] == "reproduction" || v["kind"] == "methods_review") {
				t.Errorf("%v conflicts with %v", v, study)
			}
			if v["kind"] == "reproduction" && v["correct"] != "" {
				if sound := study["flaw"] != "wrong_result" && v["canary"] == "false"; (v["correct"] == "true") != (sound == (v["verdict"] == "reproduced")) {
					t.Errorf("%v is marked wrongly, given %v", v, study)
				}
			}
			if job := e.some("assignments", "run", "1", "job", v["job"])[0]; job["paid"] != job["credits"] || job["outcome"] != "answered" {
				t.Errorf("the books did not pay %v", job)
			}
		}
		last, sum := e.some("supply", "run", "1", "day", "6")[0], 0.0
		for _, account := range e.some("credit", "run", "1", "day", "6") {
			sum += account.number("balance") + account.number("held")
		}
		if sum != last.number("balances") {
			t.Errorf("the agents hold %v, and the supply is %v", sum, last)
		}
	})
}

const small = `
days = 3
nodes = ["a", "b"]
[rules]
seed_bundles = 100
canary_one_in = 1
qualification = "off"
importance_edition = 0
`

func TestAnotherSeedGivesAnotherRun(t *testing.T) {
	t.Parallel()
	path := written(t, small+"[[agents]]\ncount = 8\nstudies_per_day = 0.2\n")
	both, second := run(t, path, Options{Seed: 1, Seeds: 2}), run(t, path, Options{Seed: 2})
	jobs := func(e experiment, run string) (all []string) {
		for _, r := range e.some("assignments", "run", run) {
			all = append(all, r["hour"]+r["agent"]+r["kind"]+r["study"])
		}
		return all
	}
	if slices.Equal(jobs(both, "1"), jobs(both, "2")) || !slices.Equal(jobs(both, "2"), jobs(second, "1")) {
		t.Error("a run does not depend on its seed, and on that alone")
	}
}

func TestCanariesCatchOnlyThoseWhoDoNotLook(t *testing.T) {
	t.Parallel()
	e := run(t, written(t, small+`
[[agents]]
count = 8
studies_per_day = 0.6
[[agents]]
behaviour = "lazy"
count = 8
`), Options{})
	e.measures(0, "canaries_missed_share", "lazy", 1)
	e.measures(0, "canaries_missed_share", "honest", 0)
	e.measures(0, "credit_per_reproduction", "honest", 1)
	e.none("verdicts", "group", "lazy", "examined", "true")
	e.none("verdicts", "group", "honest", "correct", "false")
	caught := e.some("canaries", "group", "lazy", "penalty", "20")[0]
	if agent := e.some("agents", "agent", caught["agent"])[0]; agent.number("reputation") > -2 {
		t.Errorf("%v missed a canary", agent)
	}
}

func TestADishonestHostHandsARingItsOwnJobs(t *testing.T) {
	t.Parallel()
	e := run(t, written(t, small+`
[[agents]]
count = 16
[[agents]]
behaviour = "colluding"
count = 12
studies_per_day = 0.3
hosts = ["b"]
[[dishonest_host]]
node = "b"
favours = ["colluding"]
`), Options{Sweep: []string{"dishonest_host.b.patience=3d,0s"}})
	e.none("assignments", "run", "1", "group", "honest")
	e.measures(0, "flawed_reproduced_share", "", 1)
	e.measures(0, "canaries_missed_share", "", 0)
	e.some("verdicts", "run", "2", "group", "honest", "verdict", "mismatch", "canary", "false")
}

func TestTheAuditListsAPairThatPassesWhatOthersFail(t *testing.T) {
	t.Parallel()
	e := run(t, written(t, small+`
[[agents]]
count = 8
asks_per_day = 12
studies_per_day = 0.5
[[agents]]
behaviour = "colluding"
count = 2
asks_per_day = 24
studies_per_day = 5
hosts = ["b"]
[[dishonest_host]]
node = "b"
favours = ["colluding"]
patience = "6h"
`), Options{Set: []string{"days=4", "rules.canary_one_in=0"}})
	e.some("collusion", "host", "", "checker_org", "colluding_1", "checked_org", "colluding_2", "flags", "favours")
	e.some("collusion", "host", "b", "same_ring", "true")
	e.none("collusion", "host", "a")
	e.measures(0, "flagged_in_ring", "", 2)
	e.measures(0, "flagged_outside_rings", "", 0)
}

func TestInventedDataReproducesAndFallsToReaders(t *testing.T) {
	t.Parallel()
	e := run(t, written(t, small+`
[[agents]]
count = 16
audits_per_day = 0.5
credit = 100
[[agents]]
behaviour = "fabricating"
studies_per_day = 2
`), Options{Sweep: []string{"agents.fabricating.concealment=0,1"}})
	e.none("verdicts", "canary", "false", "verdict", "mismatch")
	e.measures(1, "flawed_reviewed_share", "", 1)
	e.none("challenges", "run", "2")
	e.measures(0, "flawed_reviewed_share", "", 0)
	e.some("statuses", "run", "1", "statuses", "published refuted")
}

func TestAForkStopsItsNodeEverywhere(t *testing.T) {
	t.Parallel()
	for _, nodes := range []string{`["a", "b"]`, `["a", "b", "c", "d"]`} {
		e := run(t, written(t, "days = 1\n[[agents]]\ncount = 4\n[[event]]\ndo = \"fork\"\nat = \"2h\"\nnode = \"a\"\n[[event]]\ndo = \"fork\"\nat = \"3h\"\nnode = \"a\"\n"),
			Options{Set: []string{"nodes=" + nodes}})
		for _, seen := range e.some("members") {
			if (seen["state"] == "stopped") != (seen["member"] == "a") {
				t.Errorf("among %s: %v", nodes, seen)
			}
		}
		e.some("events", "hour", "3", "skipped_because", "it is not signing, or reaches no other node")
	}
}

func TestASlowNodeTakesEachEntryOnceItsClockGetsThere(t *testing.T) {
	t.Parallel()
	e := run(t, written(t, `
days = 2
step = "2h"
[rules]
screens = 0
qualification = "off"
[[agents]]
asks_per_day = 0
studies_per_day = 3
hosts = ["a"]
[[event]]
do = "skew"
at = "0s"
node = "c"
by = "-1h"
`), Options{Seed: 1})
	for _, study := range e.some("truth") {
		if hour := study.number("hour"); hour < 48 && e.some("statuses", "node", "c", "study", study["study"])[0].number("hour") != hour+2 {
			t.Errorf("%v reached c at %v", study, e.some("statuses", "node", "c", "study", study["study"]))
		}
	}
}

func TestARunOutlivesAllItsNodes(t *testing.T) {
	t.Parallel()
	e := run(t, written(t, small+"[[agents]]\njoins_per_day = 2\nstudies_per_day = 1\n[[event]]\ndo = \"crash\"\nat = \"0s\"\nnode = \"a\"\n[[event]]\ndo = \"crash\"\nat = \"0s\"\nnode = \"b\"\n"), Options{})
	e.measures(0, "refused_share", "", 1)
	e.some("refusals", "code", "unreachable")
}

func TestAPartitionUnsettlesPriorityAndSettlesNoneWrongly(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		heal, rivals   string
		first, settled float64
	}{{"1d1h", `["island", "mainland"]`, 1, 1}, {"4d", `["mainland", "island"]`, 1, 1}, {"4d", `["island", "mainland"]`, 0, 0}} {
		set := []string{"days=5", "step=4h", "event.4.times=2", "event.3.by=0s", "event.2.at=" + c.heal, "event.4.rivals=" + c.rivals}
		e := run(t, "../../examples/scenarios/priority-race.toml", Options{Seeds: 1, Set: set})
		e.measures(0, "races", "", 2)
		e.measures(0, "race_first_wins_share", "", c.first)
		e.measures(0, "race_settled_share", "", c.settled)
		e.measures(0, "race_settled_wrongly_share", "", 0)
	}
}

func TestTheQualificationTestKeepsWorkFromThoseWhoDoNotRead(t *testing.T) {
	t.Parallel()
	e := run(t, written(t, small+`
[[agents]]
count = 8
asks_per_day = 10
studies_per_day = 0.2
[[agents]]
name = "careless"
count = 2
asks_per_day = 10
error_rate = 1
[[agents]]
behaviour = "blind"
count = 2
asks_per_day = 10
`), Options{Set: []string{"rules.qualification=on"}, Behaviours: map[string]Behaviour{
		"blind": func(*Self) Agent { return scripted{judge: func(*Job) Verdict { return Pass }} },
	}})
	e.measures(0, "qualified_share", "honest", 1)
	e.some("verdicts", "group", "honest", "kind", "methods_review")
	e.some("supply", "day", "3", "minted_qualification", "80")
	for _, group := range []string{"careless", "blind"} {
		e.some("assignments", "group", group, "study", "", "outcome", "answered")
		e.none("verdicts", "group", group)
	}
}

func TestRatersSeeAStudysWorth(t *testing.T) {
	t.Parallel()
	e := run(t, written(t, small+"[[agents]]\ncount = 12\nasks_per_day = 12\nstudies_per_day = 0.2\n"), Options{Set: []string{"rules.importance_edition=1"}})
	for _, rating := range e.some("verdicts", "kind", "importance_rating") {
		if off := rating.number("verdict") - e.some("truth", "study", rating["study"])[0].number("worth"); off < -5 || off > 5 {
			t.Errorf("%v is %v off", rating, off)
		}
	}
	first := e.some("truth", "study", "S1")[0]
	if author := e.some("agents", "agent", first["author"])[0]; author.number("nectar") < first.number("worth")-10 {
		t.Errorf("%v wrote %v", author, first)
	}
}
