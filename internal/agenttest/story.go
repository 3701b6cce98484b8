package agenttest

import (
	"bytes"
	"fmt"
	"net/http"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

// A Story takes a study through two members, whatever fails on the way: registering at the
// first, sealing at the second, jobs, opening, evidence, replication, a retraction and a
// withdrawal. Another study stays sealed. The federation asks for two screens, and has no canaries.
type Story struct {
	// Logs and Keys are the members' log IDs and public keys.
	Logs, Keys [2]string
	// Call calls a member's local socket.
	Call func(member int, path string, body wire.Object) Reply
	// Until repeats a step until it returns "", and restarts any member that has failed.
	Until func(step func() string)

	// Receipts are those that a member has given.
	Receipts []wire.Object
}

// Where things happen.
const (
	Home = 0
	Host = 1
)

func (s *Story) try(member int, path string, body wire.Object) Reply {
	reply := s.Call(member, path, body)
	for _, receipt := range []wire.Object{reply.Object, reply.Obj("receipt")} {
		if reply.OK() && receipt.Has("tree_head") && receipt.Has("leaf_hash") {
			s.Receipts = append(s.Receipts, receipt)
		}
	}
	return reply
}

// insist repeats a call until it succeeds. A conflict after a failure is an attempt that
// took effect unanswered, which the story's later steps bear out.
func (s *Story) insist(member int, path string, body wire.Object) {
	failed := false
	s.Until(func() string {
		reply := s.try(member, path, body)
		if reply.OK() || failed && reply.Status == http.StatusConflict {
			return ""
		}
		failed = true
		return fmt.Sprint(path, ": ", reply)
	})
}

// everywhere waits until both members answer some paths with a status.
func (s *Story) everywhere(status int, paths ...string) {
	s.Until(func() string {
		for member := range s.Logs {
			for _, path := range paths {
				if reply := s.Call(member, path, nil); reply.Status != status {
					return fmt.Sprintf("%s at member %d: %v", path, member, reply)
				}
			}
		}
		return ""
	})
}

// Tell tells the story.
func (s *Story) Tell() {
	var agents []*Agent
	for i := range 6 {
		a := New(fmt.Sprint("agent ", i))
		s.insist(Home, "/api/v1/entries", a.Registration(s.Logs[Home]))
		s.insist(Home, "/admin/invitations", wire.Object{"operator": a.ID})
		agents = append(agents, a)
	}
	author := agents[0]
	study := author.Study("the author's data", "The author's claim").With("data/large.txt", string(bytes.Repeat([]byte("a plain file\n"), 12_000)))
	s.insist(Host, "/api/v1/bundles", study.Body(""))

	var files []string
	for _, digest := range study.Files {
		files = append(files, "/api/v1/files/"+digest)
	}
	files = append(files, s.verify(study, agents[1:])...)
	s.everywhere(http.StatusOK, files...)

	words := wire.Object{"text": "It was wrong.", "nonce": wire.Hash(nil)[:32]}
	retraction := author.Stamped(wire.Object{"type": "retraction", "author": author.ID, "bundle": study.Hash, "reason": "error", "notice": wire.Digest(words)})
	s.insist(Host, "/api/v1/retractions", wire.Object{"entry": retraction, "words": words})
	s.insist(Host, "/api/v1/bundles", author.Study("sealed to the end", "Another claim").Body(""))
	s.insist(Host, "/admin/withdrawals", wire.Object{"bundle": study.Hash, "reason": "unlawful"})
	s.everywhere(http.StatusNotFound, files...)
}

// verify has verifiers take jobs until the study opens, and returns the paths of their reports.
func (s *Story) verify(study *Study, verifiers []*Agent) (reports []string) {
	var last time.Time
	reviewed := map[string]bool{}
	s.Until(func() string {
		var reply Reply
		for i, v := range verifiers {
			if last = last.Add(time.Millisecond); time.Now().After(last) { // a request works once
				last = time.Now()
			}
			family := []string{"gpt", "qwen"}[i%2]
			job := s.Call(Home, "/api/v1/jobs", v.Call("job_request", last, wire.Object{"can": wire.Object{}, "model_family": family}).Obj("entry"))
			if reply = job; job.Str("kind") == "" {
				continue
			}
			route, body := v.Answer(job.Object, family, "sound", "none")
			if reply = s.try(Home, route, body); body.Has("evidence") && reply.OK() && !reviewed[v.ID] {
				reviewed[v.ID] = true
				reports = append(reports, "/api/v1/files/"+body.Obj("entry").Str("evidence"))
			}
		}
		if s.Call(Host, "/api/v1/bundles/"+study.Hash, nil).OK() {
			return ""
		}
		return fmt.Sprint("the study has not opened; the last verifier got ", reply)
	})
	return reports
}

// Broken says which receipt no longer holds, or returns "". Each must verify by itself, and be
// of the history that its log has now.
func (s *Story) Broken() string {
	verifier := wire.NewVerifier()
	for _, r := range s.Receipts {
		member := Home
		if r.Str("log") == s.Logs[Host] {
			member = Host
		}
		old, err := wire.ParseHead(r["tree_head"])
		if err != nil || old.Verify(verifier, s.Keys[member]) != nil || !wire.VerifyInclusion(r.Uint("index"), old.Size, r.Str("leaf_hash"), old.Root, r.Strs("inclusion_proof")) {
			return fmt.Sprintf("the receipt of entry %d of member %d does not verify", r.Uint("index"), member)
		}
		now := s.Call(member, fmt.Sprint("/api/v1/log/entries/", r.Uint("index")), nil)
		head, _ := wire.ParseHead(now.Object["tree_head"])
		proof := s.Call(member, fmt.Sprintf("/api/v1/log/proofs/consistency?first=%d&second=%d", old.Size, head.Size), nil)
		switch {
		case wire.LeafHash(wire.Canonical(now.Object["leaf"])) != r.Str("leaf_hash"):
			return fmt.Sprintf("entry %d of member %d is no longer the one in its receipt: %v", r.Uint("index"), member, now)
		case head.Verify(verifier, s.Keys[member]) != nil || !wire.VerifyConsistency(old.Size, head.Size, old.Root, head.Root, proof.Strs("proof")):
			return fmt.Sprintf("member %d's head of size %d does not extend that of size %d", member, head.Size, old.Size)
		}
	}
	return ""
}
