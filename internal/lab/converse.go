package lab

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/transcript"
)

func (r *run) converse(ctx context.Context) {
	r.request.System = r.rec.write(transcript.Line{Kind: transcript.Instructions, Text: r.request.System})
	var news string
	if r.history.standing().submitted != nil { // an earlier run ended during its review
		news = r.review(ctx)
	}
	r.tokens = r.request.MaxInput()
	prompt, notebook := r.opening(news)
	if prompt = r.rec.write(transcript.Line{Kind: transcript.Prompt, Text: prompt}); notebook != "" {
		prompt += r.rec.write(transcript.Line{Kind: transcript.Notebook, Text: notebook})
	}
	r.add(llm.Message{Text: prompt})
	for turns, idle := r.commands+spareTurns, 0; r.ended == ""; turns-- {
		switch {
		case r.rec.err != nil:
			r.ended = LabError
		case idle == maxIdle || turns == 0:
			r.ended = cmp.Or(r.closing, Stalled)
		case r.room() < 0:
			r.ended = OutOfContext
		case r.turn(ctx):
			idle = 0
		default:
			idle++
		}
		if r.closing != "" {
			turns = min(turns, lastTurns+1)
		}
	}
}

func (r *run) add(m llm.Message) {
	r.request.Messages, r.tokens = append(r.request.Messages, m), r.tokens+m.MaxTokens()
}

// room is what is certain to be left of the author's context, beside its next reply.
func (r *run) room() int { return r.author.Room(llm.Request{}) - r.tokens }

// turn gets one reply and answers it. It reports whether any call was carried out.
func (r *run) turn(ctx context.Context) (worked bool) {
	asking, cancel := context.WithDeadline(ctx, r.deadline)
	defer cancel()
	started := time.Now()
	reply, err := r.author.Complete(asking, r.request)
	if err != nil {
		if r.ended = ending(ctx, err); r.ended == ProviderError || r.ended == LabError {
			r.problems = append(r.problems, "the author: "+err.Error())
		}
		r.rec.write(transcript.Line{Kind: transcript.Message, Stop: r.ended, Text: publicly(err), Seconds: seconds(started), USD: reply.Cost.Dollars()})
		return false
	}
	r.recordReply(transcript.Message, 0, reply, started)
	if r.add(reply.Message); reply.Usage.Input > 0 {
		r.tokens = reply.Usage.Input + reply.Usage.Output
	}
	var answer llm.Message
	for i, call := range reply.Calls {
		result := r.carryOut(ctx, call, r.objection(reply, i))
		answer.Results, worked = append(answer.Results, result), worked || !result.Failed
		r.tokens += llm.Message{Results: []llm.Result{result}}.MaxTokens()
	}
	if reply.Stop == llm.Refused {
		r.ended = Refused
	}
	if r.ended != "" {
		return worked
	}
	r.request.Messages = append(r.request.Messages, answer)
	status := r.rec.write(transcript.Line{Kind: transcript.Prompt, Text: r.status(reply)})
	r.request.Messages[len(r.request.Messages)-1].Text = status
	r.tokens += llm.Message{Text: status}.MaxTokens()
	return worked
}

// recordReply is given the round of a reviewer's, and otherwise 0.
func (r *run) recordReply(kind string, round int, reply llm.Reply, started time.Time) {
	for _, thought := range reply.Thoughts {
		if thought.Text != "" {
			r.rec.write(transcript.Line{Kind: transcript.Thought, Model: reply.Model, Text: thought.Text, Round: round})
		}
	}
	r.rec.write(transcript.Line{
		Kind: kind, Round: round, Model: reply.Model, Text: reply.Text, Stop: string(reply.Stop), Seconds: seconds(started),
		InputTokens: reply.Usage.Input, OutputTokens: reply.Usage.Output, USD: reply.Cost.Dollars(),
	})
}

// ending says how a failed call to a model ends a run.
func ending(ctx context.Context, err error) string {
	failure, fromProvider := errors.AsType[*llm.Error](err)
	switch {
	case ctx.Err() != nil:
		return Interrupted
	case errors.As(err, new(*llm.CapError)):
		return OutOfMoney
	case fromProvider && failure.TooLong:
		return OutOfContext
	case fromProvider:
		return ProviderError
	case errors.Is(err, context.DeadlineExceeded):
		return OutOfTime
	}
	return LabError
}

// publicly says why a call failed without a provider's own words, which can name the operator's hosts and account.
func publicly(err error) string {
	failure, fromProvider := errors.AsType[*llm.Error](err)
	switch {
	case errors.As(err, new(*llm.CapError)):
		return "the next call could have passed a spending cap"
	case fromProvider && failure.Status != 0:
		return fmt.Sprint("the provider answered with HTTP status ", failure.Status)
	case fromProvider:
		return "the provider gave no usable answer"
	case errors.Is(err, context.DeadlineExceeded):
		return "the time ran out"
	case errors.As(err, new(unusable)):
		return err.Error()
	}
	return "the lab stopped"
}

// timeLeft is what commands may still take. The last tenth of a run is for finishing it.
func (r *run) timeLeft() time.Duration {
	return time.Until(r.deadline) - r.Settings.Budget.Time.Duration/10
}

// nearLimit notes the first limit that leaves no room for another command and the replies around it.
func (r *run) nearLimit() bool {
	switch {
	case r.closing != "":
	case r.commands == 0:
		r.closing = OutOfCommands
	case r.timeLeft() <= 0:
		r.closing = OutOfTime
	case r.room() < 6*r.shell.keep+2000:
		r.closing = OutOfContext
	case r.rec.size >= fullRecord:
		r.closing = OutOfRecord
	}
	return r.closing != ""
}

// status is what the lab adds after each reply.
func (r *run) status(reply llm.Reply) (text string) {
	switch {
	case reply.Stop == llm.CutOff:
		text = "Your reply was cut off, so none of it was carried out. Write less at a time. "
	case len(reply.Calls) == 0:
		text = "Nobody reads your text during a run. Call a tool, or call finish. "
	}
	if !r.nearLimit() && r.author.budget.Allows(2*r.author.WorstCost(r.request)) != nil {
		r.closing = OutOfMoney
	}
	if r.closing != "" {
		return text + "The run is nearly over (" + r.closing + "), and can take no more commands. Call finish now, with your notebook if that is out of date."
	}
	spent, _, _ := r.author.budget.Spent()
	return text + fmt.Sprintf("Left in this run: %d commands, %s, $%.2f.", r.commands, r.timeLeft().Round(time.Second), r.Settings.Budget.RunUSD-spent.Dollars())
}
