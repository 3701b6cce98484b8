package nightly

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/memory"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxText is how many characters of a model's reason are kept.
const maxText = 600

// block marks others' text as data. The JSON has no "<" and no line break, so nothing in it can end
// the block, and what a reader would not see is spelled out.
func block(tag string, v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // every value is ours, or came from JSON
	}
	var b strings.Builder
	for _, r := range string(data) {
		if visible(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return "<" + tag + ">\n" + b.String() + "\n</" + tag + ">"
}

func visible(r rune) bool { return unicode.IsGraphic(r) && !unicode.Is(unicode.Variation_Selector, r) }

// oneLine keeps a model's text from hiding anything, or passing for a line of ours.
func oneLine(text string) string {
	return strings.Join(strings.Fields(strings.Map(func(r rune) rune {
		if visible(r) || unicode.IsSpace(r) {
			return r
		}
		return -1
	}, text)), " ")
}

func holdsCredential(text string) bool { return memory.Screen(wire.Object{"text": text}) != nil }

// screened comes before [clip], which could leave too little of a credential to know it by.
func screened(text string) string {
	line := oneLine(text)
	if holdsCredential(text) || holdsCredential(line) {
		return "[Left out, since it held what looks like a credential.]"
	}
	return line
}

func clip(text string, most int) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return string([]rune(text)[:most-1]) + "…"
}

// An unanswered is a call that gave nothing to use. Any other error of [ask] ends a run.
type unanswered struct {
	error
	// public may be published. The error itself may name the operator's servers.
	public string
	// outage is set if the next question would fare no better.
	outage bool
}

const (
	refused   = "it declined to answer"
	malformed = "its reply was not in the form that was asked for"
	cutOff    = "its reply was cut off at max_output_tokens"
)

// ask decodes a model's answer into v, and returns the name of the model that gave it.
func ask(ctx context.Context, c *llm.Client, r llm.Request, v interface{ valid() bool }) (string, error) {
	name := c.Model().Name
	without := func(why string) error { return &unanswered{error: errors.New(name + ": " + why), public: why} }
	const tooLong = "the text may not fit in its context"
	if c.Room(r) < 0 { // some servers would silently read only a part
		return name, without(tooLong)
	}
	reply, err := c.Complete(ctx, r)
	failure, failed := errors.AsType[*llm.Error](err)
	switch {
	case failed && failure.TooLong:
		return name, without(tooLong)
	case failed:
		return name, diagnose(ctx, c, failure)
	case err != nil:
		return name, err
	case reply.Stop == llm.Refused:
		return name, without(refused)
	case reply.Stop == llm.CutOff:
		return name, without(cutOff)
	case reply.Decode(v) != nil || !v.valid():
		return name, without(malformed)
	case holdsCredential(reply.Model):
		return name, nil
	}
	return reply.Model, nil
}

var control = llm.Ask("This is a test of the connection.", "Reply with one word.")

// diagnose asks a question that has nobody's text, since an empty account and a filtered text can both
// get a 400. Only the error for that question is kept: the first may quote what has to be erased.
func diagnose(ctx context.Context, c *llm.Client, failure *llm.Error) error {
	const public = "the call failed"
	if failure.Status == 0 { // the provider said nothing
		return &unanswered{failure, public, true}
	}
	_, err := c.Complete(ctx, control)
	if general, failed := errors.AsType[*llm.Error](err); failed {
		return &unanswered{general, public, true}
	} else if err != nil {
		return err
	}
	strained := failure.Status >= 500 || failure.Status == http.StatusTooManyRequests || failure.Status == http.StatusRequestTimeout
	return &unanswered{fmt.Errorf("%s: HTTP %d for this text, though it answers a short question", failure.Model, failure.Status), public, strained}
}

// A reply is one model's to a question that two were asked. If it has a gap, its answer is zero.
type reply[T any] struct {
	model  string
	answer T
	gap    *unanswered
}

// askBoth puts one question to both models, neither of which sees the other's answer. It calls
// neither unless the caps allow for the worst that both could cost.
func askBoth[T any, P interface {
	*T
	valid() bool
}](ctx context.Context, budget *llm.Budget, models [2]*llm.Client, r llm.Request) (replies [2]reply[T], _ error) {
	if err := budget.Allows(worstCost(models, r)); err != nil {
		return replies, err
	}
	var errs [2]error
	var calls sync.WaitGroup
	for i, c := range models {
		calls.Go(func() {
			var answer T
			if replies[i].model, errs[i] = ask(ctx, c, r, P(&answer)); errs[i] == nil {
				replies[i].answer = answer
			} else if errors.As(errs[i], &replies[i].gap) {
				errs[i] = nil
			}
		})
	}
	calls.Wait()
	return replies, errors.Join(errs[:]...)
}

// affordable reports whether any run could spend so much. Work that none could must not hold up the rest.
func affordable(caps llm.Caps, cost llm.USD) bool { return cost.Dollars() <= min(caps.Run, caps.Month) }

func worstCost(models [2]*llm.Client, r llm.Request) (sum llm.USD) {
	for _, c := range models {
		if c.Room(r) >= 0 {
			sum += c.WorstCost(r)
		}
	}
	return sum
}
