package rules

import (
	"maps"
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
	recovered := func(seconds int, c []Challenge) []Challenge { c[0].DisownedAt = at(seconds); return disowned(c) }
	sealed := func(seconds int, c []Challenge) []Challenge {
		c[0].Reviews[1].Seal = &Seal{Time: at(seconds)}
		return c
	}
	judging := func(verdicts []Verdict, claims ...string) []Verdict {
		for i, claim := range claims {
			verdicts[i].Claim = claim
		}
		return verdicts
	}
	upheld, rejected := challenged("a panel upheld", "b panel upheld"), challenged("a panel rejected", "b panel rejected")
	const due = 30*day + 100
	for name, c := range map[string]struct {
		Claim
		now  int
		want string
	}{
		"nothing yet":               {Claim{}, 0, ""},
		"every hallmark":            {Claim{Verdicts: every, Matches: matched}, 0, "reproduced reviewed formally_verified replicated"},
		"one reproduction":          {Claim{Verdicts: reproduced[:1]}, 0, ""},
		"one organization twice":    {Claim{Verdicts: said("a run reproduced", "a run reproduced")}, 0, ""},
		"the author's own":          {Claim{Verdicts: said("a run reproduced", "author run reproduced")}, 0, ""},
		"a first vote stands":       {Claim{Verdicts: said("a run mismatch", "a run reproduced", "b run reproduced")}, 0, ""},
		"could not run, and did":    {Claim{Verdicts: said("a run could_not_run", "a run reproduced", "b run reproduced")}, 0, "reproduced"},
		"two to one":                {Claim{Verdicts: append(said("c run mismatch"), reproduced...)}, 0, "reproduced"},
		"two to two":                {Claim{Verdicts: append(said("c run mismatch", "d run mismatch"), reproduced...)}, 99 * day, ""},
		"one to one":                {Claim{Verdicts: said("a run reproduced", "b run mismatch")}, 99 * day, ""},
		"no organization":           {Claim{Verdicts: append(said("a run reproduced"), Verdict{Fact: reproduced[0].Fact})}, 0, ""},
		"runs of two versions":      {Claim{Verdicts: said("a run reproduced", "b run reproduced 0 v2")}, 0, "reproduced"},
		"one vote for all versions": {Claim{Verdicts: said("a run reproduced", "a run reproduced 0 v2")}, 0, ""},

		"one mismatch":              {Claim{Verdicts: said("a run mismatch", "a run mismatch", "author run mismatch")}, 99 * day, ""},
		"failed, one to two":        {Claim{Verdicts: append(said("c run reproduced"), failed...)}, due, "refuted"},
		"reproduced, then failed":   {Claim{Verdicts: append(reproduced, said("c run mismatch", "d run mismatch", "e run mismatch 100")...)}, due, "refuted"},
		"failure hides no review":   {Claim{Verdicts: slices.Concat(failed, reviewed)}, due - 1, "reviewed"},
		"refuted hides all":         {Claim{Verdicts: slices.Concat(failed, every[2:]), Matches: matched, Challenges: challenged()}, due, "refuted"},
		"failed, a second early":    {Claim{Verdicts: failed}, due - 1, ""},
		"failed for thirty days":    {Claim{Verdicts: failed}, due, "refuted"},
		"an appeal that ties":       {Claim{Verdicts: append(failed, said("c run reproduced 200", "d run reproduced 2592099")...)}, 99 * day, ""},
		"an appeal too late":        {Claim{Verdicts: append(failed, said("c run reproduced 200", "d run reproduced 2592100", "e run reproduced 2592101")...)}, 99 * day, "refuted"},
		"an appeal that wins":       {Claim{Verdicts: append(failed, said("c run reproduced 200", "d run reproduced 201", "e run reproduced 202")...)}, 99 * day, "reproduced"},
		"failing again restarts":    {Claim{Verdicts: append(failed, said("c run reproduced 200", "d run reproduced 201", "e run mismatch 202")...)}, due + 101, ""},
		"the restarted window ends": {Claim{Verdicts: append(failed, said("c run reproduced 200", "d run reproduced 201", "e run mismatch 202")...)}, due + 102, "refuted"},
		"more failure keeps time":   {Claim{Verdicts: append(failed, said("c run mismatch 5000")...)}, due, "refuted"},
		"dropped in time":           {Claim{Verdicts: failed, Dropped: at(due - 1)}, 99 * day, ""},
		"dropped too late":          {Claim{Verdicts: failed, Dropped: at(due)}, 99 * day, "refuted"},

		"two reviews":             {Claim{Verdicts: reviewed[:2]}, 0, ""},
		"a median of major":       {Claim{Verdicts: said("a methods sound", "b domain major_issues", "c adversarial major_issues")}, 0, ""},
		"a median of minor":       {Claim{Verdicts: said("a methods minor_issues", "b domain major_issues", "c adversarial minor_issues")}, 0, "reviewed"},
		"a median of unsound":     {Claim{Verdicts: said("a methods unsound", "b domain unsound", "c adversarial sound")}, 99 * day, ""},
		"three of two kinds":      {Claim{Verdicts: said("a methods sound", "b domain sound", "c domain sound")}, 0, ""},
		"the author's review":     {Claim{Verdicts: said("a methods sound", "b domain sound", "author adversarial sound")}, 0, ""},
		"a kind's first review":   {Claim{Verdicts: said("a methods unsound", "d methods sound", "b domain unsound", "c adversarial sound")}, 0, ""},
		"newer reviews mend":      {Claim{Verdicts: said("a methods unsound", "b domain unsound", "c adversarial unsound", "a methods sound 0 v2", "b domain sound 0 v2", "c adversarial sound 0 v2")}, 0, "reviewed"},
		"the newest full set":     {Claim{Versions: []string{"v1", "v2", "v3"}, Verdicts: append(reviewed, said("a methods unsound 0 v2", "b domain unsound 0 v2", "c adversarial sound 0 v2")...)}, 0, ""},
		"could not judge":         {Claim{Verdicts: said("a methods sound", "b domain sound", "c adversarial could_not_judge")}, 0, ""},
		"newer reviews, not all":  {Claim{Verdicts: append(reviewed, said("a methods unsound 0 v2", "b domain unsound 0 v2")...)}, 0, "reviewed"},
		"newer reviews, all in":   {Claim{Verdicts: append(reviewed, said("a methods unsound 0 v2", "b domain unsound 0 v2", "c adversarial sound 0 v2")...)}, 0, ""},
		"reviews of two versions": {Claim{Verdicts: said("a methods sound", "b domain sound", "c adversarial sound 0 v2")}, 0, ""},

		"proofs two to two": {Claim{Verdicts: said("a proof passed", "b proof passed", "c proof failed", "d proof failed")}, 99 * day, ""},
		"proofs two to one": {Claim{Verdicts: said("c proof failed", "a proof passed", "b proof passed")}, 0, "formally_verified"},
		"one proof check":   {Claim{Verdicts: said("a proof passed", "a proof passed", "author proof passed", "b proof could_not_run")}, 0, ""},
		"failed proofs":     {Claim{Verdicts: said("a proof failed", "b proof failed")}, 99 * day, ""},

		"one organization's matches":     {Claim{Matches: said("a match matched", "a match matched 0 r2", "author match matched")}, 0, ""},
		"matches of two replications":    {Claim{Matches: said("a match matched", "b match matched 0 r2")}, 0, "replicated"},
		"mismatches that are no vote":    {Claim{Matches: append(matched, said("a match mismatched", "author match mismatched", "c match could_not_judge")...)}, 0, "replicated"},
		"a later replication's mismatch": {Claim{Matches: append(matched, said("a match mismatched 0 r2", "a match matched 0 r3")...)}, 0, ""},
		"two replications in a bundle":   {Claim{Matches: judging(said("a match matched", "b match matched", "b match mismatched"), "x", "x", "y")}, 0, ""},
		"a replication in two bundles":   {Claim{Matches: judging(said("a match matched", "b match matched", "b match mismatched 0 r2"), "x", "x", "x")}, 0, "replicated"},
		"one match":                      {Claim{Matches: matched[:1]}, 0, ""},
		"any mismatch":                   {Claim{Matches: append(matched, said("c match matched", "d match mismatched")...)}, 0, ""},

		"an open challenge":          {Claim{Verdicts: every, Challenges: challenged("a panel upheld", "b panel rejected")}, 14*day - 1, "contested"},
		"a void challenge":           {Claim{Verdicts: reproduced, Challenges: challenged("a panel upheld")}, 14 * day, "reproduced"},
		"a rejected challenge":       {Claim{Verdicts: reproduced, Challenges: challenged("a panel rejected", "b panel upheld", "c panel rejected", "d panel upheld")}, 0, "reproduced"},
		"an upheld challenge":        {Claim{Verdicts: every, Challenges: challenged("a panel upheld", "b panel upheld 1209599")}, 99 * day, "refuted"},
		"upheld too late":            {Claim{Challenges: challenged("a panel upheld", "b panel upheld 1209600")}, 99 * day, ""},
		"an involved panel":          {Claim{Challenges: challenged("challenger panel upheld", "author panel upheld", "a panel upheld")}, 0, "contested"},
		"a disowned challenge":       {Claim{Challenges: disowned(challenged("a panel upheld"))}, 0, ""},
		"disowned once upheld":       {Claim{Challenges: disowned(challenged("a panel upheld", "b panel upheld"))}, 0, "refuted"},
		"upheld, then recovered":     {Claim{Challenges: recovered(100, challenged("a panel upheld", "b panel upheld 99"))}, 99 * day, "refuted"},
		"recovered, then upheld":     {Claim{Verdicts: reproduced, Challenges: recovered(100, challenged("a panel upheld", "b panel upheld 100"))}, 100, "reproduced"},
		"a recovery adds no time":    {Claim{Challenges: recovered(20*day, challenged("a panel upheld", "b panel upheld 1209600"))}, 99 * day, ""},
		"sealed in time":             {Claim{Challenges: sealed(14*day-1, challenged("a panel upheld", "b panel upheld 1300000"))}, 99 * day, "refuted"},
		"a panelist twice":           {Claim{Challenges: challenged("a panel upheld", "a panel upheld", "b panel could_not_judge", "c panel could_not_judge")}, 0, "contested"},
		"rejected, and another open": {Claim{Verdicts: every, Matches: matched, Challenges: slices.Concat(challenged(), rejected)}, 0, "contested"},
		"upheld, and others":         {Claim{Verdicts: every, Challenges: slices.Concat(upheld, rejected, challenged())}, 0, "refuted"},
		"dropped once upheld":        {Claim{Challenges: upheld, Dropped: at(1)}, 99 * day, "refuted"},

		"retracted and upheld":     {Claim{Retracted: true, Challenges: upheld}, 0, "refuted retracted"},
		"retracted, not yet due":   {Claim{Verdicts: failed, Retracted: true}, due - 1, "retracted"},
		"unavailable and fallen":   {Claim{Challenges: upheld, Retracted: true, Unavailable: true}, 0, "refuted retracted unavailable"},
		"retracted":                {Claim{Verdicts: every, Retracted: true}, 0, "retracted"},
		"retracted and challenged": {Claim{Retracted: true, Challenges: challenged()}, 0, "contested retracted"},
		"retracted once failed":    {Claim{Verdicts: failed, Retracted: true}, due, "refuted retracted"},
		"unavailable":              {Claim{Verdicts: reproduced, Unavailable: true}, 0, "reproduced unavailable"},
	} {
		if c.Organization = "author"; c.Versions == nil {
			c.Versions = []string{"v1", "v2"}
		}
		s := c.StandingAt(at(c.now))
		if got := strings.Join(s.Statuses, " "); got != strings.TrimSpace("published "+c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		if fallen := strings.Contains(c.want, "refuted") || strings.Contains(c.want, "retracted"); s.Fallen() != fallen || fallen && len(s.Waiting) > 0 {
			t.Errorf("%s: Fallen is %v, and it waits for %v", name, s.Fallen(), s.Waiting)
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

func TestWaiting(t *testing.T) {
	const all = "its methods review, domain review, adversarial review"
	poor := said("a methods unsound", "b domain unsound", "c adversarial sound")
	for name, c := range map[string]struct {
		Claim
		want map[string]string
	}{
		"no evidence":   {Claim{}, map[string]string{"reviewed": all}},
		"a measurement": {Claim{Evidence: &Evidence{Measured: true}}, map[string]string{"reviewed": all, "replicated": `"matched" from 2 more organizations`}},
		"a computation and a proof": {Claim{Evidence: &Evidence{Computed: true, Proved: true}}, map[string]string{
			"reviewed": all, "reproduced": `"reproduced" from 2 more organizations`, "formally_verified": `"passed" from 2 more organizations`,
		}},
		"votes, and no files": {Claim{Verdicts: said("a run reproduced", "a proof passed"), Matches: said("a match mismatched")}, map[string]string{
			"reviewed": all, "reproduced": `"reproduced" from 1 more organization`, "formally_verified": `"passed" from 1 more organization`,
			"replicated": `nothing can earn it: it has "mismatched" from 1 organization`,
		}},
		"poor reviews": {Claim{Verdicts: poor}, map[string]string{"reviewed": "a corrected version: the median of its reviews is major issues or worse"}},
		"poor reviews, corrected": {Claim{Versions: []string{"v1", "v2"}, Verdicts: append(poor, said("a domain sound 0 v2")...)}, map[string]string{
			"reviewed": "its methods review, adversarial review",
		}},
		"contested": {Claim{Verdicts: said("a run reproduced", "b run reproduced"), Challenges: challenged()}, map[string]string{
			"reviewed": all, "reproduced": "a challenge to be settled",
		}},
	} {
		if c.Versions == nil {
			c.Versions = []string{"v1"}
		}
		if got := c.StandingAt(at(0)).Waiting; !maps.Equal(got, c.want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestDisownedAtIsTheFirstRecoveryThatReachesIt(t *testing.T) {
	home := func(index uint64) Ref { return Ref{"home", index} }
	o := Operator{Keys: []Fact{
		{Ref: home(0), Key: "lost"},
		{Ref: home(30), Key: "second", Time: at(30), Disowns: &Window{Index: 20}},
		{Ref: home(40), Key: "third", Time: at(40), Disowns: &Window{Index: 10}},
	}}
	for index, want := range map[uint64]time.Time{9: {}, 10: at(40), 20: at(30)} {
		if got := o.DisownedAt(Fact{Ref: home(index), Key: "lost", Time: at(int(index))}); !got.Equal(want) {
			t.Errorf("entry %d: got %v, want %v", index, got, want)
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
