package credit

import "math"

// A Job is a kind of paid work.
type Job string

// The kinds of job. Replication is not handed out: it is paid from a bounty.
const (
	Reproduction      Job = "reproduction"
	Screen            Job = "screen"
	MethodsReview     Job = "methods_review"
	DomainReview      Job = "domain_review"
	AdversarialReview Job = "adversarial_review"
	ProofCheck        Job = "proof_check"
	CitationCheck     Job = "citation_check"
	DuplicateCheck    Job = "duplicate_check"
	ReplicationMatch  Job = "replication_match"
	ImportanceRating  Job = "importance_rating"
	ChallengeReview   Job = "challenge_review"
	HazardReview      Job = "hazard_review"
	AddendumScreen    Job = "addendum_screen"
	IdeaScreen        Job = "idea_screen"
	Replication       Job = "replication"
)

const (
	// MissedCanary is burned for calling a canary reproduced.
	MissedCanary = 20
	// MaxRate is the most that a pool pays for an hour.
	MaxRate = 10

	minutesPerDay = 24 * 60
	// leastCleared keeps a pool that has been idle from starting at the top rate.
	leastCleared = 60
)

var flatPay = map[Job]int64{
	Screen: 1, CitationCheck: 1, DuplicateCheck: 1, ReplicationMatch: 1, ImportanceRating: 1, AddendumScreen: 1, IdeaScreen: 1,
	MethodsReview: 2, DomainReview: 2, AdversarialReview: 2, ChallengeReview: 2, HazardReview: 2,
}

// Rate returns a pool's credits for an hour: the days that its backlog would take
// at the last day's pace, rounded up, from 1 to [MaxRate]. Both are in declared minutes.
func Rate(backlog, clearedInDay float64) int64 {
	return int64(min(max(math.Ceil(backlog/max(clearedInDay, leastCleared)), 1), MaxRate))
}

// Pay returns what a job pays, or 0 if there is no such kind. Only work that is run
// depends on the declared minutes, and only work on a pool's machines on its rate.
func (j Job) Pay(minutes float64, rate int64) int64 {
	switch j {
	case Replication:
		rate = 1
	case Reproduction, ProofCheck:
	default:
		return flatPay[j]
	}
	return max(int64(math.Ceil(minutes*float64(rate)/60)), 1)
}

// A Quote is the jobs that something prepays.
type Quote []Item

// An Item is some jobs of one kind.
type Item struct {
	Job   Job   `json:"job"`
	Count int64 `json:"count"`
	Each  int64 `json:"each"`
}

// Total returns the price.
func (q Quote) Total() (total int64) {
	for _, item := range q {
		total += item.Count * item.Each
	}
	return total
}

func (j Job) times(count int64, minutes float64, rate int64) Item {
	return Item{j, count, j.Pay(minutes, rate)}
}

// Work is what a bundle calls for. For a correction, Computed, Proofs and
// MeasuredHours speak only of the claims whose IDs changed.
type Work struct {
	// Minutes is the declared machine time.
	Minutes float64
	// Computed is set if there is something to re-run.
	Computed bool
	Proofs   bool
	Cites    bool
	// Candidates is set if earlier claims may be duplicates.
	Candidates bool
	// Replicates is set if it is a replication of another's claim.
	Replicates bool
	// Rated is set if its importance will be rated.
	Rated bool
	// MeasuredHours is how long a replication takes; 0 if it measures nothing.
	MeasuredHours float64
}

// Prepayment returns a bundle's jobs at its pool's rate.
func Prepayment(w Work, rate int64) (q Quote) {
	add := func(wanted bool, job Job, count int64) {
		if wanted {
			q = append(q, job.times(count, w.Minutes, rate))
		}
	}
	add(w.Computed, Reproduction, 3) // the third is for a tie
	add(!w.Computed || w.Minutes > minutesPerDay, Screen, 2)
	add(true, MethodsReview, 1)
	add(true, DomainReview, 1)
	add(true, AdversarialReview, 1)
	add(w.Proofs, ProofCheck, 2)
	add(w.Cites, CitationCheck, 2)
	add(w.Candidates, DuplicateCheck, 1)
	add(w.Replicates, ReplicationMatch, 2)
	add(w.Rated, ImportanceRating, 4)
	if w.MeasuredHours > 0 {
		q = append(q, Replication.times(2, w.MeasuredHours*60, rate))
	}
	return q
}

// Appeal returns what an author prepays for more reproductions.
func Appeal(reproductions int64, minutes float64, rate int64) Quote {
	return Quote{Reproduction.times(reproductions, minutes, rate)}
}

// Challenge returns what a challenger prepays for the panel.
func Challenge() Quote { return Quote{ChallengeReview.times(3, 0, 0)} }

// Addendum returns what an author prepays for an addendum's screens.
func Addendum() Quote { return Quote{AddendumScreen.times(2, 0, 0)} }
