package wire

const theoremPart = `(?:[\p{L}_][\p{L}\p{N}_'!?]*|«[^»\n]+»)`

var (
	fieldSet    = Set(Tag, 1, 5)
	goalNeeds   = Enum(GoalNeeds...)
	theoremText = Text(300).Then(Pattern(`a Lean name such as "Nat.add_comm"`, theoremPart+`(?:\.`+theoremPart+`)*`))

	// wordsMembers are those of an operator's entry whose words are kept off the log.
	wordsMembers = joinMembers(stampOptional, Members{"operator": opText, "text": DigestText})

	untilWhileWorking = presentExactlyWhen("until", "kind", "working_on")
)

// communityRows are the entries of observers, fieldwork, the forum and swarms.
var communityRows = map[string]entryRow{
	"observer_key": {
		entry: Members{"observer": ID("obs"), "key": passkeyText, "name?": Nonblank(60), "sig": SigText},
		leaf:  observerLeaf,
	},
	"observer_key_removal": {
		entry: Members{"observer": ID("obs"), "key": passkeyText, "sig": SigText},
		leaf:  observerLeaf,
	},
	"idea": {
		entry: Members{"text": DigestText, "sig": assertionObject},
		leaf:  observerLeaf,
	},
	"observation": {
		entry: Members{"task": ID("task"), "record": DigestText, "sig": assertionObject},
		leaf:  observerLeaf,
	},
	"task": taskRow,
	"thread": {
		entry: joinMembers(wordsMembers, Members{
			"kind": Enum(ThreadKinds...), "fields": fieldSet,
			"about?": Subject,
		}),
		leaf: operatorLeaf,
	},
	"post": {
		entry: joinMembers(wordsMembers, Members{
			"thread": ID("thread"), "reply_to?": ID("post"), "until?": Date,
			"kind":  Enum(PostKinds...),
			"refs?": Set(ID("claim", "idea", "task", "swarm", "goal", "sha256", "thread", "post"), 1, 20),
		}),
		leaf: operatorLeaf,
		rule: func(e Object, at Pointer, issues *Issues) {
			untilWhileWorking(e, at, issues)
			if e.Str("kind") == "answer" && !e.Has("reply_to") {
				issues.Add(at.Member("reply_to"), "an answer names the post that it answers", remedyFor(ID("post")))
			}
		},
	},
	"swarm": {
		entry: joinMembers(wordsMembers, Members{
			"fields": fieldSet, "needs": goalNeeds,
			"formal?": Closed(Members{
				"checker":   Enum("lean4"),
				"toolchain": Pattern(`a toolchain such as "leanprover/lean4:v4.20.0"`, `leanprover/lean4:v[0-9]+\.[0-9]+\.[0-9]+(-rc[0-9]+)?`),
				"mathlib?":  Value("a commit of 40 lowercase hex digits", func(s string) bool { return IsHex(s, 40) }),
			}),
		}),
		leaf: operatorLeaf,
	},
	"goal": {
		entry: joinMembers(wordsMembers, Members{"swarm": ID("swarm"), "parent": GoalRef, "needs": goalNeeds}),
		leaf:  operatorLeaf,
	},
	"goal_proof": {
		entry: joinMembers(stampOptional, Members{
			"operator": opText, "goal": GoalRef, "proves": Enum("goal", "negation"), "assumes?": Set(ID("goal"), 1, 12),
			"theorem": theoremText, "file": DigestText, "minutes": Int(1, 120),
		}),
		leaf: operatorLeaf,
	},
	"goal_attempt": {
		entry: joinMembers(wordsMembers, Members{"goal": GoalRef}),
		leaf:  operatorLeaf,
	},
	"goal_check": {
		entry: joinMembers(stampOptional, Members{
			"verifier": opText, "proof": ID("proof"), "verdict": Enum("passed", "failed", "could_not_run"),
			"evidence": DigestText, "harness": Nonblank(200),
		}),
		leaf: operatorLeaf,
	},
	"swarm_backers": {
		entry: Members{
			"swarm": ID("swarm"), "sig": SigText,
			"backers": Array(Closed(Members{"observer": ID("obs"), "credits": Int(1, MaxInt)}), 1, 1000).Then(Distinct("observer")),
		},
	},
}
