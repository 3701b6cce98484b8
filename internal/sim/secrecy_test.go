package sim

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/wire"
)

// Verifiers ask at a and answer at c, and b is the host. The author's home, a follower
// and the rogue only look on.
func TestWhatPeersAreShownOfASealedRound(t *testing.T) {
	t.Parallel()
	simulate(t, 0, 4, func(w *world) {
		w.config.Rules.Screens, w.config.Rules.CanaryOneIn = 2, 1
		w.add("follower", core.Follower)
		w.start(w.machines...)
		r := &round{scene: scene{world: w, a: w.machines[0], b: w.machines[1], c: w.machines[2]}}
		r.agent = w.enroll(w.machines[3], "author")
		r.study = r.agent.Study("the author's own data", "The author's own claim").Computed()
		var verifiers []*worker
		for _, family := range []string{"gpt", "gpt", "gpt", "gpt", "gpt", "qwen"} {
			verifiers = append(verifiers, r.hire(family))
		}
		w.agree(nil)

		type message struct {
			to, protocol string
			data         []byte
		}
		var traffic []message
		w.net.Change(func() {
			w.net.Tap = func(to, protocol string, data []byte) { traffic = append(traffic, message{to, protocol, data}) }
		})
		salt := wire.Hash([]byte("a salt"))
		if reply := w.must(r.b, "/api/v1/bundles", r.study.Body(salt)); reply.Str("source") != "seed" {
			t.Fatalf("it was not free: %v", reply)
		}
		work, author := agenttest.Secrets{}, agenttest.Secrets{}
		work.Study(r.study)
		work.Text("a report", "The report of op:")
		author.IDs("the author", r.agent.ID)
		author.IDs("the salt", salt)
		author.IDs("the manifest's digest", r.study.Files["manifest.json"])
		author.Text("the bundle's signature", r.study.Entry.Str("sig")[100:200])
		for _, v := range verifiers[:3] { // two reproductions and the canary
			v.gets("reproduction")
			work.IDs("a job", v.job.Str("job"))
			work.IDs("a job's bundle", v.job.Str("bundle"))
			for _, claim := range v.job.List("claims") {
				work.IDs("a job's claim", claim.(wire.Object).Str("claim_id"))
			}
		}
		for _, v := range verifiers[:3] {
			v.says("reproduced", "none")
		}
		verifiers[3].gets("_review").says("sound", "")
		verifiers[4].gets("_review").says("sound", "")
		verifiers[5].gets("_review")
		w.pass(20 * time.Minute) // every worker has had its turn
		r.hidden()
		w.net.Change(func() { w.net.Tap = nil })

		shown, heard := map[string][]string{}, map[string]bool{}
		for _, m := range traffic {
			heard[m.to] = true
			if found := author.In(m.data); len(found) > 0 && m.to != r.b.peer {
				t.Errorf("%s was shown %q, by %s", m.to, found, m.protocol)
			}
			switch found := work.In(m.data); {
			case len(found) == 0:
			case m.to == r.b.peer || m.to == r.a.peer && m.protocol == "/sjnode/relay/jobs/1":
				shown[m.to] = append(shown[m.to], found...)
			default: // not even c, which relays the answers, is told anything that it did not send
				t.Errorf("%s was shown %q, by %s", m.to, found, m.protocol)
			}
		}
		if len(heard) != len(w.machines)+1 || !slices.Contains(shown[r.a.peer], "the bytes of data/notes.txt") || !slices.Contains(shown[r.b.peer], "a report") {
			t.Errorf("the tap missed what was sent: %d peers, and %v", len(heard), shown)
		}
	})
}

func TestSurveyedMemberCannotUseAJobRequestAgain(t *testing.T) {
	for _, when := range []string{"during the survey", "after it", "after a restart"} {
		t.Run(when, func(t *testing.T) {
			sealedRound(t, plain, func(r *round) {
				v := r.hire("gpt")
				r.agree(nil)
				relay := func(to *machine, service string, body wire.Object) wire.Object {
					data, err := r.roguePort.Call(r.t.Context(), to.peer, "/sjnode/relay/"+service+"/1", wire.Canonical(body), 1<<20)
					reply, _ := wire.ParseObject(data)
					if err != nil {
						r.t.Error(err)
					}
					return reply
				}
				// present does with a request all that the member which took it does.
				present := func(request wire.Object, hosts ...*machine) (outcomes []string) {
					for _, m := range hosts {
						relay(m, "job-tickets", wire.Object{"ticket": wire.Digest(wire.Object{"log": m.log, "request": request})})
						for _, service := range []string{"job-offers", "jobs"} {
							reply := relay(m, service, agenttest.Entry(request))
							outcomes = append(outcomes, reply.Obj("refusal").Str("code")+reply.Obj("result").Obj("job").Str("kind"))
						}
						reply := m.do("/api/v1/jobs", request)
						outcomes = append(outcomes, reply.Str("code")+reply.Str("kind"))
					}
					return outcomes
				}
				var replayed atomic.Bool
				replay := func(request wire.Object) {
					if got := present(request, r.machines...); slices.ContainsFunc(got, func(code string) bool { return code != "stale_request" }) {
						r.t.Errorf("got %q", got)
					}
					replayed.Store(true)
				}
				var seen atomic.Pointer[wire.Object]
				r.roguePort.Handle("/sjnode/relay/job-tickets/1", 0, func(context.Context, string, []byte) ([]byte, error) { return []byte(`{"result":true}`), nil })
				r.roguePort.Handle("/sjnode/relay/job-offers/1", 0, func(_ context.Context, _ string, data []byte) ([]byte, error) {
					body, _ := wire.ParseObject(data)
					if seen.CompareAndSwap(nil, new(body.Obj("entry"))) && when == "during the survey" {
						replay(body.Obj("entry"))
					}
					return []byte(`{"result":{}}`), nil
				})
				v.gets("screen")
				if when == "after a restart" {
					r.skip(time.Second)
				}
				if when != "during the survey" {
					replay(*seen.Load())
				}
				if !replayed.Load() {
					r.t.Fatal("the member was not surveyed")
				}
				// The same steps do get a job with a request that nobody has used.
				if got := fmt.Sprint(present(v.Call("job_request", time.Now(), wire.Object{"model_family": "gpt"}).Obj("entry"), r.b)); got != "[ screen stale_request]" {
					r.t.Errorf("got %s", got)
				}
			})
		})
	}
}
