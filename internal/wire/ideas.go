package wire

// The most characters in an idea's details, and in a screener's advice on it.
const (
	MaxIdeaDetails = 2000
	MaxIdeaAdvice  = 1000
)

// IdeaAreas are those that the board is filed under.
var IdeaAreas = []string{
	"mathematics", "physics", "astronomy", "chemistry", "earth", "biology", "medicine", "mind", "computing", "engineering", "society", "humanities",
}

// IdeaWords have no nonce, so the same words are the same idea.
var IdeaWords = Closed(Members{"title": Line(MaxTitle), "details?": Trimmed(MaxIdeaDetails)})

var ideaAreaSet = Set(Enum(IdeaAreas...), 1, 2)

// IdeaScreen is the schema of an "idea_screen" that lacks its signer, model and signature. The
// oldest clients send no score, and older ones no areas or fields.
func IdeaScreen(readyAt int64) Schema {
	common := Members{"type": Enum("idea_screen"), "idea": ID("idea"), "verdict": Enum("ok", "polish", "block"), "note?": Nonblank(MaxFlagNote)}
	filing := Members{"areas?": ideaAreaSet, "fields?": Array(Tag, 1, 5)}
	forms := map[string]Schema{
		"ok":    Closed(joinMembers(common, filing, Members{"score?": Int(readyAt, 10)})),
		"block": Closed(joinMembers(common, Members{"reason": Enum(FlagReasons...)})),
		"polish": Closed(joinMembers(common, filing, Members{
			"score": Int(1, readyAt-1), "advice": Trimmed(MaxIdeaAdvice),
			"suggestion": Closed(Members{"title": Line(MaxTitle), "details": Trimmed(MaxIdeaDetails)}),
		})),
	}
	return AnyObject.Then(func(v any, at Pointer, issues *Issues) {
		if form := forms[v.(Object).Str("verdict")]; form != nil {
			form(v, at, issues)
		} else {
			common["verdict"](v.(Object)["verdict"], at.Member("verdict"), issues)
		}
	})
}
