package wire

// MaxTeamName is in characters.
const MaxTeamName = 40

var (
	// TeamText is a team's ID.
	TeamText = Pattern(`a team's ID: "team:" and its number`, `team:[1-9][0-9]{0,14}`)
	// TeamWords is what an "x_team" names.
	TeamWords = Closed(Members{"name": Line(MaxTeamName), "nonce": Text(64)})
)
