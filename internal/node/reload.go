package node

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/sjnode/sjnode/federation"
)

// Reloaded is what a node made of its federation file.
type Reloaded struct {
	Members int    `json:"members"`
	Digest  string `json:"digest"`
	// Changes say, for people, how it differs from the file that was in force.
	Changes []string `json:"changes"`
	// Certificate says whether the node has one of its own, which it then reads again
	// too. If CertificateError is set, it goes on with the old one.
	Certificate      bool   `json:"certificate"`
	CertificateError string `json:"certificate_error,omitempty"`
	// Warnings are about changes to node.toml, which a reload does not put in force.
	Warnings []string `json:"warnings,omitempty"`
}

// Reload has the node that runs in dir do [Node.Reload]. A faulty file is a
// [*client.Error] that lists the faults.
func Reload(ctx context.Context, dir string) (*Reloaded, error) {
	return control[Reloaded](ctx, dir, "reload", nil)
}

// Reload reads the federation file and the certificate again. If either is faulty,
// the node goes on with the one that it has.
func (n *Node) Reload() error {
	r, err := n.reload()
	if err == nil && r.CertificateError != "" {
		return errors.New(r.CertificateError)
	}
	return err
}

// reload fails only for the federation file, so that a bad certificate does not make
// a change of members seem to have failed.
func (n *Node) reload() (*Reloaded, error) {
	n.reloading.Lock()
	defer n.reloading.Unlock()
	r, err := n.reloadFederation()
	certErr := n.reloadCertificate()
	if err != nil {
		return nil, errors.Join(err, certErr)
	}
	if r.Certificate = n.certificate != nil; certErr != nil {
		r.CertificateError = certErr.Error()
	}
	r.Warnings = n.awaitingRestart()
	return r, nil
}

// catchEdit puts in force an edit made during the start, whose maker found no socket to ask for a
// reload on. The socket must be open by now, so that any later one does.
func (n *Node) catchEdit() {
	if file, err := n.loadFederation(true); err == nil && len(changes(n.core.Federation.Config(), file)) > 0 {
		_, _ = n.reloadFederation() // which logs a failure
	}
}

func (n *Node) reloadFederation() (*Reloaded, error) {
	old := n.core.Federation.Config()
	c, err := n.loadFederation(len(old.Members) == 1)
	if err == nil {
		err = n.core.Reload(c)
	}
	if err != nil {
		n.logger.Error("keeping the old federation file", "error", err)
		return nil, err
	}
	r := &Reloaded{Members: len(c.Members), Digest: c.Digest(), Changes: changes(old, c)}
	n.logger.Info("reloaded the federation file", "members", r.Members, "changes", r.Changes)
	return r, nil
}

func changes(old, next *federation.Config) []string {
	found := []string{}
	add := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	for _, d := range old.Rules.Differences(&next.Rules) {
		add("the rule %s changed from %s to %s", d.Key, d.Ours, d.Theirs)
	}
	before := map[string]federation.Member{}
	for _, m := range old.Members {
		before[m.Key] = m
	}
	for _, m := range next.Members {
		switch was, known := before[m.Key]; {
		case !known:
			add("%s joined", m.Name)
		case m.Until != nil && !reflect.DeepEqual(m.Until, was.Until):
			add("%s is retired at size %d", m.Name, m.Until.Size)
		case m.Until == nil && was.Until != nil:
			add("%s is no longer retired", m.Name)
		case m.TOML() != was.TOML():
			add("the entry of %s changed", m.Name)
		}
		delete(before, m.Key)
	}
	for _, m := range old.Members {
		if _, gone := before[m.Key]; gone {
			add("%s is gone, and nothing in its log counts any more; to keep its work, put its entry back and retire it", m.Name)
		}
	}
	return found
}
