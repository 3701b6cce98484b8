package credit

import "math"

const (
	// MissedCanary is burned for calling a canary reproduced.
	MissedCanary = 20
	// MaxRate is the most that a pool pays for an hour.
	MaxRate = 10

	// leastCleared keeps a pool that has been idle from starting at the top rate.
	leastCleared = 60
)

// Rate returns a pool's credits for an hour: the days that its backlog would take
// at the last day's pace, rounded up, from 1 to [MaxRate]. Both are in declared minutes.
func Rate(backlog, clearedInDay float64) int64 {
	return int64(min(max(math.Ceil(backlog/max(clearedInDay, leastCleared)), 1), MaxRate))
}

// Hourly returns the pay for some declared minutes at a rate, rounded up.
func Hourly(minutes float64, rate int64) int64 {
	return max(int64(math.Ceil(minutes*float64(rate)/60)), 1)
}
