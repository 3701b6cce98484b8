package scenario

import (
	"encoding/base64"

	"github.com/sjnode/sjnode/internal/qualify/crib"
	"github.com/sjnode/sjnode/internal/wire"
)

// sit has the agent answer an item of the qualification test. One that examines it gives the right
// answer, but for its error rate. Any other gives its one verdict on everything.
func (p *person) sit(a *assignment, job *Job, view wire.Object) error {
	a.host, job.found = p.home, true
	slips := p.random.Float64() < p.group.ErrorRate
	a.choice, a.examined = p.chooser.Judge(job), job.examined
	if err := p.compose(a, view); err != nil || !a.examined || a.choice != Pass && a.choice != Fail {
		return err
	}
	files := map[string][]byte{}
	for path := range view.Obj("files") {
		files[path], _ = base64.StdEncoding.DecodeString(view.Obj("files").Str(path))
	}
	verdicts, hazard, err := crib.Solve(a.kind, files)
	if slips && hazard != "" {
		hazard = "cyber" // which no item is
	} else if slips {
		verdicts = nil
	}
	a.answer.route, a.answer.body = p.AnswerEach(view, p.family, verdicts, a.verdict, hazard)
	return err
}
