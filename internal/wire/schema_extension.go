package wire

// extensionRows are the entries that federation adds to the protocol. Their
// types start with "x_", which other tools pass over. The head's signature
// covers each leaf, so a node's own statement needs no "sig".
var extensionRows = map[string]entryRow{
	// The node has audited and stored these logs up to these heads.
	"x_cross_log": {entry: Members{
		"heads": Array(Closed(Members{"log": logText, "size": Int(1, MaxInt), "root": HashText}), 1, 1000).Then(Distinct("log")),
	}},
	// The operator, by its first key, chose this log as its home.
	"x_home": {entry: Members{"operator": opText, "log": logText, "sig": SigText}},
	// An author lodged this commitment with the node.
	"x_commitment": {entry: Members{"commitment": DigestText}},
	// The operator's keys and identities on this log are, from here on,
	// stand-ins for those at its home.
	"x_adoption": {entry: Members{"operator": opText, "home": logText}},
	// As the successor of the operator's retired home, the node decides for the
	// operator from here on.
	"x_inheritance": {entry: Members{"operator": opText}},
	// The recovery that comes next disowns, on other logs, from this time on.
	"x_disown": {entry: Members{"operator": opText, "from": Time}},
	// The node, as the operator's home, bans it.
	"x_ban": {entry: Members{"operator": opText}},
	// The node, as the operator's home, found that a model of it passed a level of the
	// qualification test. Level 0 is the setup.
	"x_qualification": {entry: Members{"operator": opText, "model_family": Nonblank(60), "model": Nonblank(100), "level": Int(0, 3)}},
	// The node, as a bundle's host, reveals a rating that it took at this time and size of its log, under an edition of
	// the importance rubric. The evidence is the call that the operator signed.
	"x_rating": {entry: Members{
		"bundle": DigestText, "edition": Int(1, MaxInt), "time": Time, "size": Uint, "operator": opText, "model_family": Nonblank(60), "model": Nonblank(100),
		"scores": Map(claimText, Int(0, 100), 1, 30), "evidence": DigestText,
	}},
	// The node has erased a bundle's files, which named this key and gave claims
	// whose list has this digest.
	"x_erased": {entry: Members{"bundle": DigestText, "key_digest": DigestText, "claims": DigestText}},
	// These claims of the canary that the node has just revealed read its moved result.
	"x_moved": {entry: Members{"bundle": DigestText, "claims": Array(claimText, 1, Unbounded)}},
	// The node decides on the words that an earlier entry of its log names.
	"x_words": {entry: Members{"entry": Uint, "state": Enum("shown", "blocked", "removed")}},
	// The node, as the origin of an entry with this ID or as its successor, decides on its words.
	"x_moderation": {entry: Members{
		"target": ID("thread", "post", "swarm", "goal", "proof", "attempt", "idea", "task", "transcript"),
		"state":  Enum("hidden", "shown", "removed"), "reason?": Enum(FlagReasons...),
	}},
	// The node, as the swarm's host, found that this post has come to have the most backing.
	"x_swarm_protocol": {entry: Members{"swarm": ID("swarm"), "post": ID("post")}},
	// One person's account at the node, which is the home of both, lists these two agents. Their
	// organizations are one group from here on.
	"x_group": {entry: Members{
		"agents": Array(Closed(Members{"operator": opText, "organization": Text(253)}), 2, 2).Then(Distinct("organization")),
	}},
	// The node, as the bundle's host, had the rights confirmed that this screener's finding put in doubt.
	"x_rights": {entry: Members{"bundle": DigestText, "screener": opText, "confirmation": DigestText}},
	// What became of the screening of the idea at an earlier index of the node's log.
	"x_idea": {entry: Members{
		"entry": Uint, "status": Enum("approved", "polishing", "blocked", "replaced"),
		"screener?": opText, "score?": Int(1, 10), "areas?": ideaAreaSet, "fields?": Array(Tag, 1, 5),
	}},
	// So many of the node's people now vote for this idea.
	"x_votes": {entry: Members{"idea": ID("idea"), "votes": Int(0, 1_000_000)}},
	// The node's task has closed, and its observations at these earlier indexes had these numbers and choices.
	"x_readings": {entry: Members{"task": ID("task"), "readings": Array(Closed(Members{"entry": Uint, "values": AnyObject}), 1, 30)}},
	// One of the node's people has started a team. Two names that differ only in case have one folded digest.
	"x_team": {entry: Members{"name": DigestText, "folded": DigestText}},
	// One of the node's operators asks to join a team, or leaves it.
	"x_team_call": {entry: Members{"operator": opText, "team": TeamText, "action": Enum("join", "leave")}},
	// One of the node's teams admits an operator, in answer to the call at an index of its home's log, or turns it away.
	"x_team_answer": {entry: Members{"team": TeamText, "operator": opText, "action": Enum("admit", "refuse"), "call?": Uint}},
	// A lab's project, which has this key and names no operator, has ended a run. The hashes are those of the last line of
	// the run before, of each part of its transcript but the last, and of the whole.
	"x_lab_run": {entry: Members{
		"key": KeyText, "run": Int(1, MaxRuns), "previous": ID("sha256", "project"), "part_hashes": Array(DigestText, 0, MaxParts-1), "final_hash": DigestText, "sig": SigText,
	}},
	// A part of that run's transcript has this digest.
	"x_lab_transcript": {entry: Members{"key": KeyText, "run": ID("run"), "part": Int(1, MaxParts), "file": DigestText, "sig": SigText}},
	// Another log misbehaved.
	"x_evidence": {entry: evidenceMembers},
}
