package rules

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const day = 86400

var jobs = map[string]string{
	"run": "reproduction", "proof": "proof_check", "match": "replication_match", "panel": "challenge_review",
	"methods": "methods_review", "domain": "domain_review", "adversarial": "adversarial_review",
}

// said reads verdicts such as "a run mismatch 86400 v2": an organization, a job, a
// verdict, and optionally the time in seconds and the version.
func said(lines ...string) (verdicts []Verdict) {
	for _, line := range lines {
		f := strings.Fields(line)
		f = append(f, []string{"0", "v1"}[len(f)-3:]...)
		seconds, _ := strconv.Atoi(f[3])
		verdicts = append(verdicts, Verdict{Fact: Fact{Job: jobs[f[1]], Verdict: f[2], Time: at(seconds), Bundle: f[4]}, Organization: f[0]})
	}
	return verdicts
}

func challenged(reviews ...string) []Challenge {
	return []Challenge{{Fact: Fact{Time: at(0)}, Organization: "challenger", Reviews: said(reviews...)}}
}

func TestStatuses(t *testing.T) {
	reproduced, failed := said("a run reproduced", "b run reproduced"), said("a run mismatch", "b run mismatch 100")
	reviewed := said("a methods sound", "b domain minor_issues", "c adversarial unsound")
	every := slices.Concat(reproduced, reviewed, said("a proof passed", "b proof passed"))
	matched := said("a match matched", "b match matched")
	disowned := func(c []Challenge) []Challenge { c[0].Disowned = true; return c }
	const due = 30*day + 100
	for name, c := range map[string]struct {
		Claim
		now  int
		want string
	}{
		"nothing yet":            {Claim{}, 0, ""},
		"every hallmark":         {Claim{Verdicts: every, Matches: matched}, 0, "reproduced reviewed formally_verified replicated"},
		"one reproduction":       {Claim{Verdicts: reproduced[:1]}, 0, ""},
		"one organization twice": {Claim{Verdicts: said("a run reproduced", "a run reproduced")}, 0, ""},
		"the author's own":       {Claim{Verdicts: said("a run reproduced", "author run reproduced")}, 0, ""},
		"a first vote stands":    {Claim{Verdicts: said("a run mismatch", "a run reproduced", "b run reproduced")}, 0, ""},
		"could not run, and did": {Claim{Verdicts: said("a run could_not_run", "a run reproduced", "b run reproduced")}, 0, "reproduced"},
		"two to one":             {Claim{Verdicts: append(said("c run mismatch"), reproduced...)}, 0, "reproduced"},
		"two to two":             {Claim{Verdicts: append(said("c run mismatch", "d run mismatch"), reproduced...)}, 99 * day, ""},

		"failed, a second early":  {Claim{Verdicts: failed}, due - 1, ""},
		"failed for thirty days":  {Claim{Verdicts: failed}, due, "refuted"},
		"an appeal that ties":     {Claim{Verdicts: append(failed, said("c run reproduced 200", "d run reproduced 2592099")...)}, 99 * day, ""},
		"an appeal too late":      {Claim{Verdicts: append(failed, said("c run reproduced 200", "d run reproduced 2592100", "e run reproduced 2592101")...)}, 99 * day, "refuted"},
		"an appeal that wins":     {Claim{Verdicts: append(failed, said("c run reproduced 200", "d run reproduced 201", "e run reproduced 202")...)}, 99 * day, "reproduced"},
		"failing again restarts":  {Claim{Verdicts: append(failed, said("c run reproduced 200", "d run reproduced 201", "e run mismatch 202")...)}, due + 101, ""},
		"more failure keeps time": {Claim{Verdicts: append(failed, said("c run mismatch 5000")...)}, due, "refuted"},
		"dropped in time":         {Claim{Verdicts: failed, Dropped: at(due - 1)}, 99 * day, ""},
		"dropped too late":        {Claim{Verdicts: failed, Dropped: at(due)}, 99 * day, "refuted"},

		"two reviews":             {Claim{Verdicts: reviewed[:2]}, 0, ""},
		"a median of major":       {Claim{Verdicts: said("a methods sound", "b domain major_issues", "c adversarial major_issues")}, 0, ""},
		"could not judge":         {Claim{Verdicts: said("a methods sound", "b domain sound", "c adversarial could_not_judge")}, 0, ""},
		"newer reviews, not all":  {Claim{Verdicts: append(reviewed, said("a methods unsound 0 v2", "b domain unsound 0 v2")...)}, 0, "reviewed"},
		"newer reviews, all in":   {Claim{Verdicts: append(reviewed, said("a methods unsound 0 v2", "b domain unsound 0 v2", "c adversarial sound 0 v2")...)}, 0, ""},
		"reviews of two versions": {Claim{Verdicts: said("a methods sound", "b domain sound", "c adversarial sound 0 v2")}, 0, ""},

		"proofs two to two": {Claim{Verdicts: said("a proof passed", "b proof passed", "c proof failed", "d proof failed")}, 99 * day, ""},
		"one match":         {Claim{Matches: matched[:1]}, 0, ""},
		"any mismatch":      {Claim{Matches: append(matched, said("c match matched", "d match mismatched")...)}, 0, ""},

		"an open challenge":        {Claim{Verdicts: every, Challenges: challenged("a panel upheld", "b panel rejected")}, 14*day - 1, "contested"},
		"a void challenge":         {Claim{Verdicts: reproduced, Challenges: challenged("a panel upheld")}, 14 * day, "reproduced"},
		"a rejected challenge":     {Claim{Verdicts: reproduced, Challenges: challenged("a panel rejected", "b panel upheld", "c panel rejected", "d panel upheld")}, 0, "reproduced"},
		"an upheld challenge":      {Claim{Verdicts: every, Challenges: challenged("a panel upheld", "b panel upheld 1209599")}, 99 * day, "refuted"},
		"upheld too late":          {Claim{Challenges: challenged("a panel upheld", "b panel upheld 1209600")}, 99 * day, ""},
		"an involved panel":        {Claim{Challenges: challenged("challenger panel upheld", "author panel upheld", "a panel upheld")}, 0, "contested"},
		"a disowned challenge":     {Claim{Challenges: disowned(challenged("a panel upheld"))}, 0, ""},
		"disowned once upheld":     {Claim{Challenges: disowned(challenged("a panel upheld", "b panel upheld"))}, 0, "refuted"},
		"retracted":                {Claim{Verdicts: every, Retracted: true}, 0, "retracted"},
		"retracted and challenged": {Claim{Retracted: true, Challenges: challenged()}, 0, "contested retracted"},
		"retracted once failed":    {Claim{Verdicts: failed, Retracted: true}, due, "refuted retracted"},
		"unavailable":              {Claim{Verdicts: reproduced, Unavailable: true}, 0, "reproduced unavailable"},
	} {
		c.Organization, c.Versions = "author", []string{"v1", "v2"}
		if got := strings.Join(c.StandingAt(at(c.now)).Statuses, " "); got != strings.TrimSpace("published "+c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWaitingNamesWhatEachHallmarkLacks(t *testing.T) {
	c := Claim{
		Evidence: &Evidence{Computed: true, Proved: true}, Versions: []string{"v1"},
		Verdicts: said("a run mismatch", "b run mismatch", "a methods sound", "a proof passed"),
	}
	s := c.StandingAt(at(0))
	want := map[string]string{
		"reproduced":        `"reproduced" from 3 more organizations; it has "mismatch" from 2 organizations`,
		"reviewed":          "its domain review, adversarial review",
		"formally_verified": `"passed" from 1 more organization`,
	}
	if len(s.Waiting) != len(want) || !s.RefutedAt.Equal(at(30*day)) {
		t.Errorf("got %+v", s)
	}
	for hallmark, lacks := range want {
		if s.Waiting[hallmark] != lacks {
			t.Errorf("%s: got %q", hallmark, s.Waiting[hallmark])
		}
	}
}

func TestRefutedIsForGood(t *testing.T) {
	r, refutations := rand.New(rand.NewPCG(11, 12)), 0
	for range 500 {
		c, now, refuted := Claim{Versions: []string{"v1"}}, at(0), false
		for i := range 12 {
			now = now.Add(time.Duration(r.IntN(20*day)) * time.Second)
			v := Verdict{Fact: Fact{Job: "reproduction", Verdict: []string{"reproduced", "mismatch"}[r.IntN(2)], Time: now}, Organization: strconv.Itoa(i)}
			if c.Verdicts = append(c.Verdicts, v); c.Dropped.IsZero() && r.IntN(15) == 0 {
				c.Dropped = now
			}
			is := slices.Contains(c.StandingAt(now).Statuses, "refuted")
			if refuted && !is {
				t.Fatalf("a refutation was undone: %+v", c)
			}
			if refuted = is; is {
				refutations++
			}
		}
	}
	if refutations == 0 {
		t.Error("nothing was ever refuted")
	}
}
