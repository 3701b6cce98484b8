package wire

var (
	claimText  = ID("claim")
	claimList  = Array(claimText, 0, Unbounded)
	sealObject = Closed(Members{"index": Uint, "salt": HashText})
	sealedLeaf = Members{"operator": opText, "sealed": sealObject}
	onlyTrue   = Value("true, or leave the member out", func(b bool) bool { return b })

	hazardConcerns = []string{"csam", "biological", "chemical", "radiological", "nuclear", "cyber", "private_data"}
	hazardVerdict  = Enum(append([]string{"none", "copyright"}, hazardConcerns...)...)

	// Logs may hold a copyright finding itself, where now its digest belongs.
	// Intake refuses that form: text on a log can never be taken down.
	inlineFinding = Closed(Members{"paths": Array(Nonblank(500), 1, 20), "source": Trimmed(1000)})
	olderFinding  = Members{"copyright?": func(v any, at Pointer, issues *Issues) {
		if _, inline := v.(Object); inline {
			inlineFinding(v, at, issues)
		} else {
			DigestText(v, at, issues)
		}
	}}

	authorMembers = joinMembers(stampOptional, Members{"author?": opText, "publisher?": opText})
)

// workRows are the entries that publish, check and take back bundles.
var workRows = map[string]entryRow{
	"bundle": {
		entry: Members{"bundle": DigestText, "sig": SigText},
		leaf: Members{
			"operator": opText, "sealed?": sealObject,
			"claims?": claimList, "fields?": Array(AnyString, 0, Unbounded), "replaces?": DigestText,
		},
		leafRule: fullOrShortLeaf,
	},
	"attestation": {
		entry: joinMembers(stampRequired, Members{
			"verifier": opText, "bundle": DigestText, "evidence": DigestText, "harness": Nonblank(200),
			"hazard?": hazardVerdict, "copyright?": DigestText, "over_budget?": onlyTrue,
		}),
		older: olderFinding,
		leaf:  Members{"operator": opText, "sealed?": sealObject},
		rule:  presentExactlyWhen("copyright", "hazard", "copyright"),
		by:    "job",
		variants: []entryVariant{
			{is: "reproduction", entry: claimVerdicts("reproduced", "mismatch", "could_not_run")},
			{is: "replication_match", entry: claimVerdicts("matched", "mismatched", "could_not_judge")},
			{is: "proof_check", entry: claimVerdicts("passed", "failed", "could_not_run")},
			reviewVariant("methods_review"),
			reviewVariant("domain_review"),
			reviewVariant("adversarial_review"),
		},
	},
	"hazard_review": {
		entry: joinMembers(stampOptional, Members{"reviewer": opText, "bundle": DigestText, "verdict": hazardVerdict, "copyright?": DigestText}),
		older: olderFinding,
		leaf:  sealedLeaf,
		rule:  presentExactlyWhen("copyright", "verdict", "copyright"),
	},
	"hazard_flag": {
		entry: joinMembers(stampOptional, Members{"operator": opText, "bundle": DigestText, "concern": Enum(hazardConcerns...)}),
		leaf:  sealedLeaf,
	},
	"challenge": {
		entry: joinMembers(stampOptional, Members{
			"challenger": opText, "claim": claimText, "evidence": DigestText,
			"ground": Enum("reproduction", "counterexample", "data", "integrity"),
		}),
		leaf: operatorLeaf,
	},
	"challenge_review": {
		entry: joinMembers(stampRequired, Members{
			"reviewer": opText, "challenge": Uint, "bundle": DigestText, "evidence": DigestText,
			"verdict": Enum("upheld", "rejected", "could_not_judge"),
		}),
		leaf: sealedLeaf,
	},
	"citation_check": {
		entry: joinMembers(stampRequired, Members{
			"checker": opText, "bundle": DigestText, "evidence": DigestText,
			"citations": Map(Text(300), Enum("supports", "partly_supports", "does_not_support", "could_not_access"), 1, Unbounded),
		}),
		leaf: operatorLeaf,
	},
	"duplicate_check": {
		entry: joinMembers(stampRequired, Members{
			"checker": opText, "bundle": DigestText, "evidence": DigestText,
			"pairs": Array(Closed(Members{
				"claim": claimText, "earlier": claimText, "verdict": Enum("restates", "distinct", "could_not_judge"),
			}), 1, 1000),
		}),
		leaf: operatorLeaf,
	},
	"preregistration": {
		entry: joinMembers(stampOptional, Members{"operator": opText, "plan": DigestText, "report_by": Date}),
		leaf:  operatorLeaf,
	},
	"void": {
		entry: joinMembers(stampOptional, Members{"author": opText, "sealed": Uint}),
		leaf:  operatorLeaf,
	},
	"retraction": {
		entry: Members{
			"bundle": DigestText, "notice": DigestText, "sig": SigText,
			"reason": Enum(RetractionReasons...),
		},
		variants: []entryVariant{
			{when: hasAny("author", "publisher", "model_family", "model"), entry: authorMembers, leaf: operatorLeaf, rule: oneAuthor},
			{}, // the log's own
		},
	},
	"addendum": {
		entry: joinMembers(authorMembers, Members{"bundle": DigestText, "words": DigestText}),
		leaf:  operatorLeaf,
		rule:  oneAuthor,
	},
	"sealed": {
		entry: Members{"commitment": DigestText, "sig": SigText},
	},
	"canary": {
		entry: Members{
			"bundle": DigestText, "source": DigestText, "sig": SigText,
			"mutation": Closed(Members{"path": AnyString, "pointer": AnyString, "from": AnyNumber, "to": AnyNumber}),
		},
		leaf: Members{"claims?": claimList, "sealed": sealObject},
	},
	"withdrawal": {
		entry: Members{
			"bundle": DigestText, "sealed?": Uint, "sig": SigText,
			"reason": Enum("hazard", "disowned", "copyright", "personal_data", "unlawful", "banned", "private_data", "rights", "voided"),
		},
	},
}

func claimVerdicts(verdicts ...string) Members {
	return Members{"claims": Map(claimText, Enum(verdicts...), 1, Unbounded)}
}

func reviewVariant(job string) entryVariant {
	oneKnew := notBoth("knew_author", "knew_publisher")
	return entryVariant{
		is: job,
		entry: joinMembers(claimVerdicts("sound", "minor_issues", "major_issues", "unsound", "could_not_judge"), Members{
			"significance": Map(claimText, Enum("major", "moderate", "minor", "known", "could_not_judge"), 0, Unbounded),
			"knew_author?": onlyTrue, "knew_publisher?": onlyTrue,
		}),
		rule: func(e Object, at Pointer, issues *Issues) {
			oneKnew(e, at, issues)
			significanceOfEachClaim(e, at, issues)
		},
	}
}

func significanceOfEachClaim(e Object, at Pointer, issues *Issues) {
	claims, rated := e.Obj("claims"), e.Obj("significance")
	if claims == nil || rated == nil {
		return
	}
	at = at.Member("significance")
	for _, claim := range claims.Names() {
		if !rated.Has(claim) {
			issues.Add(at.Member(claim), "this claim has a verdict but no significance", `rate every claim in "claims"`)
		}
	}
	for _, claim := range rated.Names() {
		if !claims.Has(claim) {
			issues.Add(at.Member(claim), "this claim has a significance but no verdict", `remove it, or add it to "claims"`)
		}
	}
}

func oneAuthor(e Object, at Pointer, issues *Issues) {
	notBoth("author", "publisher")(e, at, issues)
	if !e.Has("author") && !e.Has("publisher") {
		issues.Add(at.Member("author"), `the member "author" is missing`, remedyFor(opText))
	}
}

// fullOrShortLeaf refuses a bundle's leaf that has only part of the full form.
func fullOrShortLeaf(leaf Object, at Pointer, issues *Issues) {
	if !leaf.Has("claims") && !leaf.Has("fields") && !leaf.Has("replaces") {
		return
	}
	for _, name := range []string{"claims", "fields"} {
		if !leaf.Has(name) {
			issues.Add(at.Member(name), "the member "+Quote(name)+" is missing",
				`add it, or write the short form, without "claims", "fields" and "replaces"`)
		}
	}
}
