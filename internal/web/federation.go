package web

import (
	"math"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/rules"
)

// maxDrawn is how many members fit on the ring. The table has them all.
const maxDrawn = 12

type federationPage struct {
	Members, Drawn []member
	Links          []link
	Accused        bool
	Height         int
}

type member struct {
	client.Member
	// Lag is how many of the others' entries it has yet to cross-log.
	Lag      uint64
	Evidence []rules.Fact
	X, Y     int
	// LabelY puts its label on the outside of the ring.
	LabelY int
}

type link struct {
	From, To member
	Behind   bool
}

func (v *visit) federation() (any, error) {
	p, members := new(federationPage), v.Federation.Members
	behind, drawn := map[[2]int]bool{}, min(len(members), maxDrawn)
	for i, listed := range members {
		m := member{Member: listed, X: 360, Y: 200}
		for j, other := range members {
			if m.Followed || m.State == federation.StateRetired { // it cross-logs nothing
				break
			}
			lag, err := v.reader.Record.Lag(other.Log, m.Log)
			if err != nil {
				return nil, err
			}
			if m.Lag += lag; lag > 0 {
				behind[[2]int{min(i, j), max(i, j)}] = true
			}
		}
		var err error
		if m.Evidence, err = v.reader.Record.Accusers(m.Log); err != nil {
			return nil, err
		}
		if sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(drawn)); drawn > 1 {
			m.X, m.Y = 360+int(math.Round(float64(min(150+14*drawn, 290))*sin)), 200-int(math.Round(124*cos))
		}
		if m.LabelY = m.Y + 42; m.Y < 200 {
			m.LabelY = m.Y - 48
		}
		p.Members, p.Accused = append(p.Members, m), p.Accused || len(m.Evidence) > 0
	}
	p.Drawn = p.Members[:drawn]
	for i, from := range p.Drawn {
		p.Height = max(p.Height, from.Y+70)
		for j, to := range p.Drawn[:i] {
			p.Links = append(p.Links, link{from, to, behind[[2]int{j, i}]})
		}
	}
	return p, nil
}
