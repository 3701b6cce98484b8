package web

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/admit"
	"github.com/sjnode/sjnode/internal/people"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/wire"
)

func (s *site) fieldworkRoutes() map[string]http.Handler {
	return map[string]http.Handler{
		"/tasks":              s.page("tasks", (*visit).tasks),
		"/tasks/{id}":         s.page("task", (*visit).task),
		"/tasks/{id}/observe": s.personal(true, s.page("observe", (*visit).observe)),
	}
}

func (s *site) fieldworkForms() map[string]http.Handler {
	return map[string]http.Handler{
		"/tasks/{id}/observe": s.ceremony(true, func(f *submission) (any, error) {
			_, record, err := f.observed()
			if err != nil {
				return nil, err
			}
			return f.Desk.BeginSignature(f.me, admit.ObservationEntry(record))
		}, func(f *submission) (string, error) {
			work, record, err := f.observed()
			if err != nil {
				return "", err
			}
			return "/tasks/" + work.ID + "?done=observed", f.Door.Observe(f.Context(), f.me, work, record, f.answer())
		}),
	}
}

// observed reads a form as the record of a task that its person may observe.
func (f *submission) observed() (*record.Fieldwork, wire.Object, error) {
	work, err := f.Door.Observable(f.me, f.PathValue("id"))
	if err != nil {
		return nil, nil, err
	}
	values, labels := wire.Object{}, map[string]string{}
	for _, m := range work.Task().Measurements() {
		key, typed := m.Str("key"), wire.Trim(f.field("m_"+m.Str("key")))
		labels["/values/"+key] = m.Str("label")
		number, err := strconv.ParseFloat(typed, 64)
		option, optionErr := strconv.Atoi(typed) // by its place, since a browser may not give an option's text back as it was
		switch options := m.Strs("options"); {
		case m.Str("kind") == "number" && err == nil && !math.IsInf(number, 0) && !math.IsNaN(number) && !strings.ContainsAny(typed, "xX_"):
			values[key] = number
		case m.Str("kind") == "choice" && optionErr == nil && 0 <= option && option < len(options):
			values[key] = options[option]
		case m.Str("kind") == "text" && typed != "":
			values[key] = strings.ToValidUTF8(typed, "\uFFFD")
		}
	}
	record := wire.Object{"task": work.ID, "values": values, "nonce": f.field("nonce")}
	if issues := work.Task().Record(work.ID).Check(record); len(issues) > 0 {
		return nil, nil, wire.Refuse(wire.CodeBadRequest, "for %s, %s", wire.Quote(labels[string(issues[0].Path)]), strings.TrimPrefix(issues[0].Remedy, "add it: "))
	} else if wire.CheckValue(record) != nil {
		return nil, nil, wire.Refuse(wire.CodeBadRequest, "a note has a character that is not text; type it again")
	}
	return work, record, nil
}

func (v *visit) tasks() (any, error) {
	query := v.request.URL.Query()
	q := client.TaskQuery{Field: query.Get("field"), Status: query.Get("status"), Cursor: query.Get("cursor")}
	tasks, err := v.reader.Tasks(v.request.Context(), q)
	if err != nil {
		return nil, err
	}
	p := struct {
		*client.Tasks
		Query client.TaskQuery
		Older string
	}{Tasks: tasks, Query: q}
	if tasks.Next != nil {
		p.Older = withQuery("/tasks", url.Values{"field": {q.Field}, "status": {q.Status}, "cursor": {*tasks.Next}})
	}
	return p, nil
}

type taskPage struct {
	*client.Task
	// Observing is set if the visitor has observed it. Nonce is for the form.
	Observing bool
	Nonce     string
}

// Corroborates reports whether an observation is in the set that closed the task.
func (p taskPage) Corroborates(o client.Observation) bool {
	return slices.Contains(p.Corroborating, o.Index)
}

// Value returns a measurement's among some values, as text.
func (taskPage) Value(m client.Measurement, values any) string {
	all, _ := values.(map[string]any)
	if o, ok := values.(wire.Object); ok {
		all = o
	}
	switch value := all[m.Key].(type) {
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64) + " " + m.Unit
	case string:
		return value
	}
	return ""
}

// Step returns the least difference between two of a number's values.
func (taskPage) Step(m client.Measurement) string {
	return fmt.Sprintf("%.*f", *m.Decimals, math.Pow10(-*m.Decimals))
}

// Plain writes a bound as a form takes it.
func (taskPage) Plain(n *float64) string { return strconv.FormatFloat(*n, 'f', -1, 64) }

func (v *visit) task() (any, error) {
	task, err := v.reader.Task(v.request.Context(), v.request.PathValue("id"))
	if err != nil {
		return nil, err
	}
	me, err := v.Me()
	return taskPage{task, me != nil && slices.ContainsFunc(task.Observations, func(o client.Observation) bool { return o.Observer == me.Observer }), people.Nonce()}, err
}

func (v *visit) observe() (any, error) {
	me, err := v.Me()
	if me != nil {
		_, err = v.site.Door.Observable(me, v.request.PathValue("id"))
	}
	if err != nil {
		return nil, err
	}
	return v.task()
}

// Observer returns what to call one whose account may be at any member.
func (v *visit) Observer(id string) (string, error) {
	home, err := v.reader.Record.ObserverHome(id)
	return v.Person(home, id), err
}
