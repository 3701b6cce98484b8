package sim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

// A remembered is what a plain model, with no logs, holds of a revision or an annotation.
type remembered struct {
	id, under, base, state, text string
	host                         *machine
}

// Random writes and decisions, among partitions and restarts, must be answered as the model says,
// and leave every member with the model's states and texts.
func TestMemorySeeds(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			inMemory(t, func(s commons) {
				random := rand.New(rand.NewPCG(seed, 11))
				items, pointers := map[string]*remembered{}, map[string]string{}
				var all, revisions []*remembered
				for step := range 70 {
					m, text := s.machines[random.IntN(3)], fmt.Sprintf("text%dx", step)
					var made, about *remembered
					if len(all) > 0 {
						about = revisions[random.IntN(len(revisions))]
					}
					switch choice := random.IntN(12); {
					case choice == 0 || about == nil:
						made = &remembered{host: m}
						made.under, made.id = s.writer[m].creates(finding(text))
					case choice <= 3:
						body := proposal(text, nil)
						base := []string{pointers[about.under], pointers[about.under], about.id}[random.IntN(3)]
						if base != "" {
							body["base_revision_id"] = base
						}
						switch reply, _ := s.writer[m].call("/records/"+about.under+"/revisions", body); {
						case reply.Status == 201 && base == pointers[about.under]:
							made = &remembered{id: reply.Obj("revision").Str("id"), under: about.under, base: base, host: about.host}
						case reply.Status == 409 && base != pointers[about.under], m != about.host && (reply.Status == 404 || reply.Status == 503):
						default:
							t.Fatalf("step %d, a proposal: %v", step, reply)
						}
					case choice <= 5:
						if reply, _ := s.writer[m].call("/revisions/"+about.id+"/annotations", outcome("worked").With("conditions", wire.Object{"at": text})); reply.Status == 201 {
							made = &remembered{id: reply.Obj("annotation").Str("id"), under: about.id, host: m}
						} else if reply.Status != 404 || m == about.host && about.state != "quarantined" {
							t.Fatalf("step %d, a report: %v", step, reply)
						}
					case choice <= 9:
						s.decidesAtRandom(random, all[len(all)-1-random.IntN(min(5, len(all)))], pointers)
					case choice == 10:
						s.split(s.machines[random.IntN(3):][:random.IntN(2)]...)
					default:
						s.stop(m)
						s.start(m)
					}
					if made != nil {
						made.state, made.text, items[made.id], all = "candidate", text, made, append(all, made)
						if wire.IsULID("rev", made.id) {
							revisions = append(revisions, made)
						}
					}
					s.pass(time.Duration(random.IntN(3)) * time.Second)
					m.get(v1 + "/search?q=summary") // so that each index is read at other moments
				}
				s.split()

				paths, searchable, reports := []string{v1 + "/search?q=summary&limit=50&include=candidate"}, map[string]bool{}, map[string]int{}
				for _, r := range revisions {
					if paths = append(paths, v1+"/revisions/"+r.id); r.state != "quarantined" {
						paths = append(paths, v1+"/revisions/"+r.id+"/annotations")
					}
				}
				s.checkRebuild(s.machines[seed%3], s.agree(paths, func() string {
					for _, item := range all {
						gone := item.state == "quarantined" || items[item.under] != nil && items[item.under].state == "quarantined"
						if got := s.disks([]byte(item.text)); got != map[bool]string{false: "abc"}[gone] {
							return fmt.Sprintf("%+v is at %q", item, got)
						}
					}
					return ""
				}))
				for _, item := range all {
					if item.state == "reviewed" {
						reports[item.under]++
					}
				}
				for _, r := range revisions {
					got := s.c.get(v1 + "/revisions/" + r.id).Obj("revision")
					s.is(r.id, []any{got["review_state"], got["is_current_published"]}, []any{r.state, pointers[r.under] == r.id})
					if r.state != "quarantined" {
						s.is("the reports on "+r.id, s.b.get(v1 + "/revisions/" + r.id + "/report-history").Obj("this_revision")["reports"], reports[r.id])
					}
					if r.state == "candidate" || r.state == "reviewed" && pointers[r.under] == r.id {
						searchable[r.id] = true
					}
				}
				s.is("the search", slices.Sorted(strings.FieldsSeq(listed(s.a.get(paths[0]).List("items"), "revision_id"))), slices.Sorted(maps.Keys(searchable)))
			})
		})
	}
}

func (s commons) decidesAtRandom(random *rand.Rand, item *remembered, pointers map[string]string) {
	verb, noun := []string{"publish", "publish", "publish", "publish", "reject", "hold", "supersede", "quarantine"}[random.IntN(8)], "revision"
	state := map[string]string{"publish": "reviewed", "reject": "rejected", "hold": "candidate", "supersede": "superseded", "quarantine": "quarantined"}[verb]
	if wire.IsULID("ann", item.id) {
		if noun = "annotation"; verb == "publish" || verb == "supersede" {
			verb, state = "approve", "reviewed"
		}
	}
	want, stale := "", item.base != pointers[item.under]
	switch {
	case item.state == "quarantined" || item.state != "candidate" && verb != "quarantine":
		want = "not_candidate"
	case verb == "publish" && stale:
		want = "stale_base"
	case verb == "supersede" && !stale:
		want = "base_is_current"
	case verb == "approve" && item.host.get(v1+"/revisions/"+item.under).Obj("revision").Str("review_state") == "quarantined":
		want = "conflict"
	}
	reply, _ := s.stewards[item.host].call("/admin/moderation-events", ruling(verb+"_"+noun, item.id))
	if s.is(fmt.Sprintf("the refusal of %s for %+v", verb, item), reply.Obj("error").Str("code"), want); reply.Status == 201 {
		if item.state = state; verb == "publish" {
			pointers[item.under] = item.id
		}
	}
}
