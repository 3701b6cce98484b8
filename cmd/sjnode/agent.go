package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wire"
)

const reportName = "report.md"

// modelAgent is the flags of a command whose model goes on the record.
type modelAgent struct {
	agent
	model client.Stamp
}

func (m *modelAgent) flags(cmd *cobra.Command) {
	m.agent.flags(cmd)
	cmd.Flags().StringVar(&m.model.ModelFamily, "family", "", "the model `family` that does this; needed if the key registered several")
	cmd.Flags().StringVar(&m.model.Model, "model", "", "the `ID` of the model that does this; by default the one that the key registered")
}

// signIn does not guess among several families: the family decides which jobs an agent
// may have, and stays on the log.
func (m *modelAgent) signIn(ctx context.Context) (*client.Client, *client.Agent, error) {
	api, a, err := m.as(ctx, m.model)
	if err != nil || m.model.ModelFamily != "" {
		return api, a, err
	}
	o, err := api.Operator(ctx, a.OperatorID())
	if err == nil && len(o.ModelFamilies) > 1 {
		err = usageError{fmt.Errorf("this key registered several model families; give --family with one of %s", wire.Printable(strings.Join(o.ModelFamilies, ", ")))}
	}
	return api, a, err
}

func (a *agent) as(ctx context.Context, model client.Stamp) (*client.Client, *client.Agent, error) {
	api, key, err := a.open()
	if err != nil {
		return nil, nil, err
	}
	signer, err := api.Agent(ctx, key, model)
	return api, signer, err
}

// idArgument refuses an argument that is not an ID with this prefix.
func idArgument(prefix, what, text string) error {
	if wire.IsID(prefix, text) {
		return nil
	}
	return usageError{fmt.Errorf(`%s is not a %s; write "%s:" and 64 lowercase hex digits`, wire.Quote(text), what, prefix)}
}

func bundleArgument(text string) error { return idArgument("sha256", "bundle hash", text) }

// orNoArgument lets a command of one argument go without it.
func orNoArgument(cmd *cobra.Command) *cobra.Command {
	exactly := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			args = []string{"none"}
		}
		return exactly(cmd, args)
	}
	return cmd
}

// readProse reads a file that a person or a model wrote.
func readProse(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("%w; give a file of UTF-8 text", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, bundle.MaxEvidenceBytes+1))
	if err != nil {
		return "", fmt.Errorf("%w; give a file of UTF-8 text", err)
	}
	if len(data) > bundle.MaxEvidenceBytes {
		return "", failedCheck{fmt.Errorf("%s is over %d bytes; shorten it", path, bundle.MaxEvidenceBytes)}
	}
	return cleanProse(path, data)
}

func cleanProse(name string, data []byte) (string, error) {
	text, err := bundle.CleanProse(name, data)
	if err != nil {
		return "", failedCheck{err}
	}
	return text, nil
}

// readEvidence reads a folder, and a report from elsewhere; either may be "". Only the
// report is prose: every other file goes as it is stored.
func (c *cli) readEvidence(dir, report string) (files map[string][]byte, err error) {
	files = map[string][]byte{}
	if dir != "" {
		var notices []string
		var issues wire.Issues
		if files, notices, issues, err = bundle.LoadEvidence(dir); err != nil {
			return nil, err
		}
		if len(issues) > 0 {
			return nil, failedCheck{fmt.Errorf("the evidence in %s cannot be sent:\n%w", dir, issues)}
		}
		for _, notice := range notices {
			c.note("note: " + notice)
		}
	}
	var text string
	switch data, held := files[reportName]; {
	case held && report != "" && !sameFile(report, dir+"/"+reportName):
		return nil, usageError{fmt.Errorf("%s already has a %s; remove it, or leave --report out", dir, reportName)}
	case held:
		text, err = cleanProse(dir+"/"+reportName, data)
	case report != "":
		text, err = readProse(report)
	default:
		return files, nil
	}
	files[reportName] = bundle.EndReport(text)
	return files, err
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}
