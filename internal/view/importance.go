package view

import (
	"context"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/importance"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const maxHabits = 1000

// importance returns a claim's score, or nil.
func (r *Reader) importance(id string, bundles []*rules.Bundle) (*client.Importance, error) {
	s, err := r.Record.ImportanceIn(id, bundles)
	if s == nil {
		return nil, err
	}
	out := &client.Importance{Score: s.Points.Float(), Band: s.Points.Band().Label, Edition: s.Edition}
	for i, rating := range s.Ratings {
		e := s.Entries[i]
		out.Ratings = append(out.Ratings, client.Rating{
			Rater: e.Operator, Organization: e.Organization, ModelFamily: rating.Family, Model: rating.Model,
			Score: rating.Score, Habit: s.Habits.Of(rating.Rater).Float(), Corrected: s.Habits.Corrected(rating).Float(),
			Evidence: e.Digest, Log: e.Log, Index: e.Index, Timestamp: wire.FormatTime(e.Time),
		})
	}
	return out, nil
}

// ImportanceRubric returns the scale in force, and the habits under it.
func (r *Reader) ImportanceRubric(context.Context) (*client.ImportanceRubric, error) {
	out := &client.ImportanceRubric{Scale: rounds.Scale(&r.Members.Config().Rules), Habits: []client.Habit{}}
	habits, err := r.Record.Habits(out.Scale.Edition)
	if err != nil {
		return nil, err
	}
	for _, family := range slices.Sorted(maps.Keys(habits.Families)) {
		out.Habits = append(out.Habits, client.Habit{ModelFamily: family, Habit: habits.Families[family].Float()})
	}
	for _, rater := range slices.SortedFunc(maps.Keys(habits.Models), importance.Rater.Compare) {
		out.Habits = append(out.Habits, client.Habit{ModelFamily: rater.Family, Model: rater.Model, Habit: habits.Models[rater].Float()})
	}
	out.Habits = out.Habits[:min(len(out.Habits), maxHabits)]
	return out, nil
}
