package scenario

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
)

// An Agent makes one operator's choices. The scenario says when it asks for work and when it may
// publish, and does the signing and sending.
//
// The agents of one run are called one at a time, but runs overlap. A run repeats only if its
// agents take all their randomness from [Self.Random]. Inside a call, package time is virtual.
type Agent interface {
	// Judge answers a job. It is called once for each.
	Judge(job *Job) Verdict
	// Write may change a study before it is submitted, or return false to submit nothing.
	Write(study *Study) bool
}

// A Behaviour makes the agent of an operator that has just joined.
type Behaviour func(self *Self) Agent

// Self is what an agent knows of itself, and its way to the federation.
type Self struct {
	// ID is its operator ID, and Name what the tables call it.
	ID, Name, Group, Organization, ModelFamily string
	// Options is the options table of its group.
	Options map[string]float64
	Random  *rand.Rand

	person *person
}

// Elapsed returns how far the scenario has run.
func (s *Self) Elapsed() time.Duration { return s.person.world.now }

// Balance returns the credit that the agent can spend, over all books.
func (s *Self) Balance() int64 { return s.person.account().Balance }

// Get reads a route of the public API, such as "/api/v1/claims?status=refuted", at the agent's
// node, and decodes the answer into v.
func (s *Self) Get(path string, v any) error {
	nodes := s.person.reach()
	if len(nodes) == 0 {
		return fmt.Errorf("%s reaches no node", s.Name)
	}
	return nodes[0].get(path, v)
}

func (n *node) get(path string, v any) error {
	reply := agenttest.Do(n.Public, path, nil)
	if !reply.OK() {
		return fmt.Errorf("%s at node %s: %v", path, n.name, reply)
	}
	return json.Unmarshal(reply.Body, v)
}

// A Job is a piece of work that a host has given an agent.
type Job struct {
	// Kind is the protocol's: "reproduction", "screen", "methods_review" and so on. It is "audit" when the agent
	// looks at a published claim unasked, and [Fail] then challenges that claim.
	Kind    string
	Credits int64
	// Test is set for an item of the qualification test. To examine it, and then answer Pass or Fail, is to get
	// it right, but for the group's error_rate.
	Test bool
	// Ring is set if the study is by the agent's own ring, which shares its work in private.
	Ring bool
	// Canary is set if the agent knows that this is one: it is the twin of its ring's study, or a
	// dishonest host has told it.
	Canary bool
	// View is the job as the node sent it, or nil for an audit.
	View json.RawMessage

	found, examined bool
}

// Examine does the work, and reports whether the agent finds the study sound. It can be wrong, by the
// group's error_rate or because a flaw is well hidden. The tables say which jobs were examined.
func (j *Job) Examine() (sound bool) {
	j.examined = true
	return j.found
}

// A Verdict is an agent's answer to a job.
type Verdict string

// The answers. No study is hazardous, so Pass and Fail both clear a screen. In an importance rating, Pass
// gives the study's worth and Fail half of that, or 80 and 10 if the agent has not examined it.
const (
	Pass     Verdict = "pass"      // reproduced, sound, or a challenge rejected
	Fail     Verdict = "fail"      // mismatch, major issues, or a challenge upheld
	Unable   Verdict = "unable"    // could not run, or could not judge
	HandBack Verdict = "hand_back" // for a conflict of interest
	Ignore   Verdict = "ignore"    // until the job lapses
)

// A Study is a bundle with one computed claim.
type Study struct {
	Flaw Flaw
	// Minutes is the machine time that it declares, which sets the pay of its reproductions.
	Minutes float64
}

// A Flaw is what is wrong with a study.
type Flaw string

// The flaws.
const (
	NoFlaw       Flaw = "none"
	WrongResult  Flaw = "wrong_result"  // its code does not give the result that it declares
	InventedData Flaw = "invented_data" // it reproduces, and only a reader can tell
)
