package nightly

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	alarmPaused   alarm.Kind = "paused"   // a planted bad item would have been published
	alarmBudget   alarm.Kind = "budget"   // the subject is the cap and its month, so the alarm ends with either
	alarmFailed   alarm.Kind = "failed"   // the last run could not finish
	alarmProposal alarm.Kind = "proposal" // a family waits for the members

	maxAlarms      = 100
	maxWebhookFile = 8 << 10
)

// A standing alarm outlives the run that raised it, so each receiver is told once, and one that
// was out of reach is tried again by the next.
type standing struct {
	alarm.Alarm
	Resolved bool     `json:"resolved,omitempty"`
	Told     []string `json:"told,omitempty"`
}

func (w *Worker) receivers() ([]alarm.Receiver, error) {
	_, settings, models := w.job.common()
	secrets := []string{models[0].KeyEnv, models[1].KeyEnv}
	if librarian, ok := w.job.(*librarianSettings); ok {
		secrets = append(secrets, librarian.TokenEnv)
	}
	return alarm.Receivers(w.dir, settings.WebhookFile, settings.Command, func(path string) (string, error) {
		text, err := conf.ReadText(path, maxWebhookFile)
		return wire.Trim(string(text)), err
	}, secrets...)
}

func (w *Worker) raise(kind alarm.Kind, subject, message string) {
	all := w.state.Alarms
	if i := slices.IndexFunc(all, func(a standing) bool { return a.Kind == kind && a.Subject == subject && !a.Resolved }); i >= 0 {
		all[i].Message = message
		return
	}
	all = append(all, standing{Alarm: alarm.Alarm{Kind: kind, Subject: subject, Message: message, Since: w.now().UTC().Truncate(time.Second)}})
	w.state.Alarms = all[max(0, len(all)-maxAlarms):]
}

// resolve ends the alarms of a kind whose subjects have ended, which with nil is all.
func (w *Worker) resolve(kind alarm.Kind, ended func(subject string) bool) {
	for i, a := range w.state.Alarms {
		if a.Kind == kind && !a.Resolved && (ended == nil || ended(a.Subject)) {
			w.state.Alarms[i].Resolved, w.state.Alarms[i].Told = true, nil
		}
	}
}

// deliver tells each receiver what it has not been told, in order, and returns the failures.
func (w *Worker) deliver(ctx context.Context, receivers []alarm.Receiver) (failures []string) {
	for _, r := range receivers {
		for i, a := range w.state.Alarms {
			if slices.Contains(a.Told, r.Name()) {
				continue
			}
			state := alarm.Firing
			if a.Resolved {
				state = alarm.Resolved
			}
			if err := alarm.Send(ctx, r, w.name, state, a.Alarm); err != nil {
				failures = append(failures, screened(fmt.Sprintf("%s: %v", r.Name(), err)))
				break
			}
			w.state.Alarms[i].Told = append(a.Told, r.Name())
		}
	}
	w.state.Alarms = slices.DeleteFunc(w.state.Alarms, func(a standing) bool { return a.Resolved && len(a.Told) >= len(receivers) })
	return failures
}
