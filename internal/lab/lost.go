package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxSkew is how far the lab's clock is taken to be ahead of a host's.
const maxSkew = 10 * time.Minute

// settleLost ends the wait for a paper whose frozen files are lost, which would hold back every
// later transcript and paper. One whose hash is not known may have been sent all the same.
func (p *Project) settleLost(ctx context.Context, o Operator, agent *client.Agent, paper *Paper, lost error) error {
	if paper.Bundle == "" {
		switch study, err := p.trace(ctx, o, agent, paper.Run); {
		case err != nil:
			return fmt.Errorf("its files in %s are lost, and it may have been sent; put them back if this lasts: %w", p.path(papersDir), err)
		case study != "":
			paper.State, paper.Bundle = "open", study
			return nil
		}
	} else if b, err := o.API.Bundle(ctx, paper.Bundle); err == nil && b.Withdrawn == "" { // its host has lost the round, which had opened
		paper.State = "open"
		return nil
	}
	paper.State, paper.Reason = "refused", lost.Error()
	return lost
}

// trace returns the open study that is a run's paper, if any. Failing that, an error says why the
// paper may be in a round that keeps its transcript secret.
func (p *Project) trace(ctx context.Context, o Operator, agent *client.Agent, run int) (study string, doubt error) {
	var note client.Audit
	if err := json.Unmarshal([]byte(p.history[run-1].note()), &note); err != nil {
		return "", err
	}
	list, err := agent.Rounds(ctx, "")
	if err != nil {
		return "", err
	}
	doubt = silence(ctx, o, list)
	began, _ := wire.ParseTime(p.history[run-1].lines[0].Time)
	known := p.Report().Papers
	for _, round := range list.Rounds {
		if round.SealedAt < wire.FormatTime(began.Add(-maxSkew)) || slices.ContainsFunc(known, func(k Paper) bool { return k.Bundle == round.Bundle }) {
			continue
		}
		other := Paper{State: "sealed"}
		if other.follow([]client.HostedRound{round}); other.secret() || other.hazardous() {
			doubt = fmt.Errorf("it could be %s, which is %s", wire.Printable(round.Bundle), other.State)
		} else if other.State == "open" {
			switch b, err := o.API.Bundle(ctx, round.Bundle); {
			case err != nil:
				doubt = err
			case b.EditorialNote != nil && b.EditorialNote.Audited == note.Audited && b.EditorialNote.Run == run:
				return round.Bundle, nil
			case b.FilesState == client.FilesPending, b.EditorialNote == nil && b.Files[transcript.NoteFile] != "":
				doubt = fmt.Errorf("it could be %s, whose files have not arrived", wire.Printable(round.Bundle))
			}
		}
	}
	return "", doubt
}
