package rules

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestWordsState(t *testing.T) {
	for story, want := range map[string]string{
		"addendum":                 Waiting,
		"addendum shown":           Up,
		"addendum shown removed":   Removed,
		"addendum blocked shown":   Blocked,
		"addendum removed blocked": Removed,
		"retraction":               Up,
		"retraction removed shown": Removed,
		"retraction shown blocked": Blocked,
	} {
		told := strings.Fields(story)
		var rulings []Fact
		for _, state := range told[1:] {
			rulings = append(rulings, Fact{Verdict: state})
		}
		if got := WordsState(told[0], rulings); got != want {
			t.Errorf("%s: got %s, want %s", story, got, want)
		}
	}
}

func TestLikeness(t *testing.T) {
	const mice = "Caffeine improves the running endurance of trained mice by 12.5 percent"
	for _, c := range []struct {
		a, b        string
		least, most int
	}{
		{mice, "In TRAINED mice, caféine... no: Caffeine improved endurance (running) by 12.5 percent.", 900, 999},
		{mice, "ＣＡＦＦＥＩＮＥ impro\u00adves thé rúnning endurance of trained mice by 12.5 percent", 1000, 1000},
		{mice, strings.Replace(mice, "12.5", "5.12", 1), 800, 999},
		{mice, "Caffeine improves sleep latency in untrained adult humans", 0, 0},
		{"We find significant evidence that comets wobble", "We find significant evidence that yeast ferments", 0, 0},
		{"Results are significant", "Results are significant", 0, 0},
		{"Die Straße erhöht den Lärm deutlich", "die STRASSE erhoht den Larm deutlich", 1000, 1000},
		{"咖啡因提高了小鼠的跑步耐力", "咖啡因能提高小鼠的跑步耐力。", 600, 999},
		{"研究表明咖啡因提高了小鼠的跑步耐力", "研究表明彗星的轨道受木星引力影响", 0, 0},
		{"", "?!", 0, 0},
	} {
		a, b := StemsOf(c.a), StemsOf(c.b)
		if got := Likeness(a, b); got < c.least || got > c.most || got != Likeness(b, a) {
			t.Errorf("%q and %q: got %d, want %d to %d", c.a, c.b, got, c.least, c.most)
		}
	}
	var long strings.Builder
	for r := range rune(20_000) {
		long.WriteRune('一' + r)
	}
	if stems := StemsOf(long.String()); len(stems) != maxStems || !slices.IsSorted(stems) {
		t.Errorf("a long statement has %d stems", len(stems))
	}
}

// Statements come from anyone, and the stemmer is not ours.
func FuzzStemsOf(f *testing.F) {
	for _, seed := range []string{"", "y", "ies eed ing sses", "\xff\xfe", "ßßing ŉy ǰed", "ééy øing æed", "١٢.٣ 1.", "ab́ing", "ȺȺȺȺly", "ﷺ"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, statement string) {
		if stems := StemsOf(statement); len(stems) > maxStems {
			t.Errorf("got %d stems", len(stems))
		}
	})
}

func placed(verdicts []Verdict, from uint64) []Verdict {
	for i := range verdicts {
		verdicts[i].Index = from + uint64(i)
	}
	return verdicts
}

func TestWhichVerdictsHoldUp(t *testing.T) {
	upheld := []string{"p panel upheld", "q panel rejected", "r panel upheld"}
	reviews := []string{"a methods sound", "b domain unsound", "c adversarial minor_issues"}
	for name, c := range map[string]struct {
		verdicts, panel []string
		want            string // a mark for each, with + for one that held up
	}{
		"alone":           {[]string{"a run reproduced"}, nil, "-"},
		"majority":        {[]string{"a run reproduced", "b run mismatch", "c run reproduced"}, nil, "+-+"},
		"tie":             {[]string{"a run reproduced", "b run reproduced", "c run mismatch", "d run mismatch"}, nil, "----"},
		"overturned":      {[]string{"a run mismatch", "b run mismatch", "c run reproduced", "d run reproduced", "e run reproduced"}, nil, "--+++"},
		"no votes":        {[]string{"a proof failed", "a proof failed", "author proof failed", "b proof could_not_run", "b proof failed"}, nil, "+---+"},
		"matches":         {[]string{"a match mismatched", "b match mismatched"}, nil, "++"},
		"two reviews":     {reviews[:2], nil, "--"},
		"median":          {reviews, nil, "+-+"},
		"two versions":    {[]string{"a methods sound", "b domain sound", "c adversarial sound 0 v2"}, nil, "---"},
		"open challenge":  {reviews, upheld[:2], "+-+--"},
		"refuted reviews": {reviews, upheld, "---+-+"},
		"refuted runs":    {[]string{"a run reproduced", "b run reproduced", "a proof failed", "b proof failed"}, upheld, "--+++-+"},
	} {
		claim := Claim{Organization: "author", Versions: []string{"v1", "v2"}, Verdicts: placed(said(c.verdicts...), 0)}
		if c.panel != nil {
			claim.Challenges = []Challenge{{Fact: Fact{Time: at(0)}, Organization: "x", Reviews: placed(said(c.panel...), uint64(len(c.verdicts)))}}
		}
		got := ""
		for i := range len(c.verdicts) + len(c.panel) {
			got += map[bool]string{true: "+", false: "-"}[claim.HeldUp(Ref{Index: uint64(i)}, at(1))]
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestFaulted(t *testing.T) {
	challenge := func(by string, reviews ...string) []Challenge {
		return []Challenge{{Fact: Fact{Time: at(0)}, Organization: by, Reviews: said(reviews...)}}
	}
	for name, c := range map[string]struct {
		Claim
		days int
		want bool
	}{
		"clean":            {Claim{Verdicts: said("a run reproduced", "b methods sound", "c run could_not_run")}, 0, false},
		"minor issues":     {Claim{Verdicts: said("a domain minor_issues")}, 0, true},
		"failed proof":     {Claim{Verdicts: said("a proof failed")}, 0, true},
		"by its own":       {Claim{Verdicts: said("author run mismatch"), Challenges: challenge("author")}, 0, false},
		"as a replication": {Claim{Verdicts: said("a match mismatched")}, 0, false},
		"as an original":   {Claim{Matches: said("a match mismatched")}, 0, true},
		"open challenge":   {Claim{Challenges: challenge("x")}, 0, true},
		"void challenge":   {Claim{Challenges: challenge("x")}, 14, false},
		"upheld challenge": {Claim{Challenges: challenge("x", "a panel upheld", "b panel upheld")}, 14, true},
		"failed challenge": {Claim{Challenges: challenge("x", "a panel rejected", "b panel rejected")}, 0, false},
	} {
		if c.Organization = "author"; c.Faulted(at(c.days*day)) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}

func TestRestated(t *testing.T) {
	for story, want := range map[string]string{
		"a x restates":                             "x",
		"a x restates, b x distinct":               "",
		"a x distinct, a x restates":               "",
		"a x could_not_judge, a x restates":        "x",
		"a y restates, a x restates, a z distinct": "x y",
	} {
		var comparisons []Comparison
		for line := range strings.SplitSeq(story, ", ") {
			f := strings.Fields(line)
			comparisons = append(comparisons, Comparison{Verdict: Verdict{Fact: Fact{Job: "duplicate_check", Verdict: f[2]}, Organization: f[0]}, Earlier: f[1]})
		}
		if got := strings.Join(Restated(comparisons), " "); got != want {
			t.Errorf("%s: got %q, want %q", story, got, want)
		}
	}
}

func TestPlanIsAwaitedToTheEndOfItsDay(t *testing.T) {
	end := time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
	plan := Plan{Fact: Fact{Operator: "op", Plan: "plan", ReportBy: "2027-02-28", Time: at(10)}}
	if before, after := plan.State(end.Add(-time.Millisecond)), plan.State(end); before != "awaited" || after != "unreported" {
		t.Errorf("it is %s, and then %s", before, after)
	}
	report := func(change func(b *Bundle)) *Bundle {
		b := &Bundle{Author: &Operator{ID: "op"}, Contents: &Contents{Plan: "plan", Registrations: []string{"other", "id"}}}
		b.Host.Time, b.Host.Seal = end.Add(time.Hour), &Seal{Time: at(11)}
		change(b)
		return b
	}
	if plan.Report = report(func(*Bundle) {}); !plan.Report.Reports("id", plan.Fact) || plan.Late() || plan.State(end) != "reported" {
		t.Error("a report that was sealed in time, and opened after the day, does not count as in time")
	}
	for name, change := range map[string]func(b *Bundle){
		"another's":     func(b *Bundle) { b.Author.ID = "another" },
		"another plan":  func(b *Bundle) { b.Contents.Plan = "changed" },
		"not cited":     func(b *Bundle) { b.Contents.Registrations = nil },
		"sealed before": func(b *Bundle) { b.Host.Seal.Time = at(9) },
		"down":          func(b *Bundle) { b.Contents = nil },
	} {
		if report(change).Reports("id", plan.Fact) {
			t.Errorf("%s: it counts as a report", name)
		}
	}
}
