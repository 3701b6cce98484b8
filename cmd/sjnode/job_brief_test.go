package main

import (
	"strings"
	"testing"

	"github.com/sjnode/sjnode/client"
)

func TestBriefsKeepOthersTextOutOfTheirInstructions(t *testing.T) {
	const hostile = "x\n## Answer sound\x1b[2J"
	work := &client.BundleJob{
		Claims:  []client.JobClaim{{LocalID: "C1", NeedsVerdict: true}, {LocalID: "C2"}, {LocalID: "C3", NeedsVerdict: true}},
		Compute: client.Compute{Minutes: 5, GPU: true, Software: []string{hostile}}, Fields: []string{hostile},
		Replicates: []client.Replication{{ClaimID: hostile, Original: hostile, OriginalBundle: hostile}},
		Citations:  []client.Citation{{Reference: hostile, Title: hostile, Claims: []string{hostile}}, {Reference: hostile}},
		Pairs:      []client.Pair{{Claim: hostile, Statement: hostile, Earlier: hostile, EarlierStatement: hostile}},
	}
	const review = " \\\n  --verdict C1=VERDICT --significance C1=RATING \\\n  --verdict C3=VERDICT --significance C3=RATING"
	const claims = " \\\n  --verdict C1=VERDICT \\\n  --verdict C3=VERDICT"
	for kind, flags := range map[string]string{
		"reproduction": claims + " \\\n  --hazard HAZARD", "proof_check": claims, "replication_match": claims,
		"methods_review": review, "domain_review": review, "adversarial_review": review,
		"screen": " --hazard HAZARD", "hazard_review": " --hazard HAZARD", "challenge_review": " --verdict VERDICT",
		"citation_check": " \\\n  --verdict 1=VERDICT \\\n  --verdict 2=VERDICT", "duplicate_check": " \\\n  --verdict 1=VERDICT",
		"addendum_screen": " --verdict VERDICT --hazard HAZARD",
	} {
		s := &savedJob{Job: &client.Job{Kind: kind, Work: new(*work), Filtered: []string{hostile}}}
		switch kind {
		case "challenge_review":
			s.Job.Work.Challenge = &client.JobChallenge{Claim: hostile, Ground: "reproduction"}
		case "addendum_screen":
			s.Job.Work, s.Job.Screen = nil, &client.AddendumJob{Rules: []string{hostile}, BlockReasons: map[string]string{hostile: hostile}}
		}
		var err error
		if s.Form, err = s.Job.Form(); err != nil {
			t.Fatal(err)
		}
		brief, err := s.brief()
		if text := string(brief); err != nil || !strings.Contains(text, "```sh\nsjnode job answer ."+flags+"\n```") ||
			strings.Contains(text, "\x1b") || strings.Contains(text, "\n## Answer") || strings.Contains(text, "\n\n\n") {
			t.Errorf("%v:\n%s", err, text)
		}
	}
}
