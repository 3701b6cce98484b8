package view

import (
	"errors"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxAddenda is how many of a bundle's addenda are shown: its newest.
const maxAddenda = 100

// notices adds to a bundle's view what has been said of it since it opened.
func (r *Reader) notices(out *client.Bundle, b *rules.Bundle) error {
	retraction, err := r.Record.Retraction(b)
	addenda, addendaErr := r.Record.Addenda(b)
	checks, checksErr := r.Record.Citations(b)
	if err := errors.Join(err, addendaErr, checksErr); err != nil {
		return err
	}
	if out.Retracted = retraction != nil; out.Retracted {
		out.Retraction = &client.Retraction{
			By: "author", Reason: retraction.Reason, Log: retraction.Log, Index: retraction.Index, Timestamp: wire.FormatTime(retraction.Time),
		}
		if retraction.Operator == "" {
			out.Retraction.By = "host"
		}
		if out.Retraction.Notice, err = r.wordsView(*retraction); err != nil {
			return err
		}
	}
	out.Addenda, out.OlderAddenda = []client.Addendum{}, max(0, len(addenda)-maxAddenda)
	for _, a := range addenda[out.OlderAddenda:] {
		words, err := r.wordsView(a)
		if err != nil {
			return err
		}
		out.Addenda = append(out.Addenda, client.Addendum{Words: words, Log: a.Log, Index: a.Index, Timestamp: wire.FormatTime(a.Time)})
	}
	out.CitationChecks = []client.CitationCheck{}
	for _, check := range checks {
		leaf, err := r.Ledger.Leaf(check.Log, check.Index)
		if err != nil {
			return err
		}
		verdicts, citations := leaf.Obj("entry").Obj("citations"), map[string]string{}
		for reference := range verdicts {
			citations[reference] = verdicts.Str(reference)
		}
		out.CitationChecks = append(out.CitationChecks, client.CitationCheck{Verdict: verdictView(check), Citations: citations})
	}
	return nil
}

func (r *Reader) wordsView(n rules.Notice) (client.Words, error) {
	out := client.Words{Digest: n.Words, State: n.State}
	words, err := r.Words.Visible(n)
	// Another log's intake is not ours to rely on.
	if words != nil && len(wire.Words(wire.MaxAddendum).Check(words)) == 0 {
		out.Text, out.Nonce = new(words.Str("text")), new(words.Str("nonce"))
	}
	return out, err
}
