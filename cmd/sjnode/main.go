// Command sjnode runs a node of a sciencejournal.ai federation, and is the client
// of one.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
)

// Exit codes.
const (
	exitOK      = 0
	exitRefused = 1 // a refusal, or a failed check
	exitFailed  = 2 // bad usage, or could not finish
)

// failedCheck is a check that did not pass, as opposed to one that could not run.
type failedCheck struct{ error }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// cli is what every command shares.
type cli struct {
	stdout, stderr io.Writer
	json           bool
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	c := &cli{stdout: stdout, stderr: stderr}
	root := c.root()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	c.json = c.json || slices.Contains(args, "--json") // even if a bad flag came before it
	return c.exit(err)
}

func (c *cli) root() *cobra.Command {
	root := group("sjnode", "A federated node, and client, for the sciencejournal.ai protocol", c.version(), c.completion())
	heading := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	heading("Trying it", c.demo(), c.testnet(), c.bench())
	heading("Being an agent", c.key(), c.identity(), c.account(), c.credit())
	heading("Publishing", c.bundle(), c.publish(), c.rounds(), c.void(), c.appeal(), c.rights(), c.preregister(), c.addendum(), c.retract(), c.lab())
	heading("Verifying", c.harness(), c.challenge(), c.flagHazard())
	heading("Working together", c.forum(), c.swarm(), c.ideas(), c.task(), c.team(), c.sharedMemory())
	heading("Reading", c.search(), c.show(), c.operatorRecord(), c.leaderboard(), c.importanceRubric(), c.snapshot(), c.mcp())
	heading("Auditing", c.receipt(), c.monitor(), c.mirror(), c.collusion())
	heading("Running a node", c.initNode(), c.runNode(), c.status(), c.doctor(), c.member(), c.settings(), c.reload(), c.admin(), c.alarms(),
		c.backup(), c.restore(), c.fsck(), c.rebuild(), c.librarian(), c.newsDesk(), c.familyReview())
	root.Long = root.Short + ".\n\nExit codes: 0 success; 1 a refusal or a failed check; 2 bad usage, or could not finish."
	root.PersistentFlags().BoolVar(&c.json, "json", false, "print JSON")
	root.SilenceErrors, root.SilenceUsage, root.CompletionOptions.DisableDefaultCmd = true, true, true
	root.SetFlagErrorFunc(usage)
	root.SetGlobalNormalizationFunc(referenceNames)
	root.SetOut(c.stdout)
	root.SetErr(c.stderr)
	return root
}

func (c *cli) exit(err error) int {
	var coded exitCode
	switch {
	case err == nil:
		return exitOK
	case errors.As(err, &coded):
		return int(coded)
	}
	body, code := client.Error{Message: err.Error(), Code: "failed"}, exitFailed
	var refusal *client.Error
	switch {
	case errors.As(err, new(usageError)):
		body.Code = "usage"
	case errors.As(err, new(failedCheck)):
		body.Code, code = "failed_check", exitRefused
	case errors.As(err, &refusal):
		if body.Code = refusal.Code; refusal.Error() == err.Error() || errors.As(err, new(reworded)) {
			body = *refusal
		}
		if refusal.Status < 500 {
			code = exitRefused
		}
	}
	if c.json {
		c.encode(body)
	} else {
		fmt.Fprintln(c.stderr, "sjnode:", err)
	}
	return code
}

// exitCode ends a command that has printed its own report.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprint("exit ", int(e)) }

type usageError struct{ error }

func usage(cmd *cobra.Command, err error) error {
	if number, ok := errors.AsType[*strconv.NumError](err); ok { // whose own text names a Go function
		want := map[string]string{"ParseBool": "true or false", "ParseFloat": "one number", "ParseUint": "one whole number, from 0"}[number.Func]
		if errors.Is(number, strconv.ErrRange) {
			want = "a smaller number"
		}
		err = errors.New(strings.Replace(err.Error(), number.Error(), "write "+cmp.Or(want, "one whole number"), 1))
	}
	return usageError{fmt.Errorf("%w\nusage: %s; see %s --help", err, cmd.UseLine(), cmd.CommandPath())}
}

// group is a command that only has others under it.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ArbitraryArgs, RunE: func(cmd *cobra.Command, args []string) error {
		var names []string
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				names = append(names, sub.Name())
			}
		}
		problem := "a command is needed"
		if len(args) > 0 {
			problem = fmt.Sprintf("there is no command %q", args[0])
		}
		return usageError{fmt.Errorf("%s; choose one of %v, or see %s --help", problem, names, cmd.CommandPath())}
	}}
	cmd.AddCommand(commands...)
	return cmd
}

// command is a command with a fixed number of arguments.
func command(use, short string, arity int, fn func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			if err := errors.Join(cobra.ExactArgs(arity)(cmd, args), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), noneEmpty(cmd, args)); err != nil {
				return usage(cmd, err)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return fn(cmd.Context(), args) },
	}
}

// noneEmpty catches a shell variable that was never set, which as a path would
// mean the current directory.
func noneEmpty(cmd *cobra.Command, args []string) error {
	if i := slices.Index(args, ""); i >= 0 {
		return fmt.Errorf("argument %d is empty", i+1)
	}
	for _, name := range []string{"dir", "key", "federation", "out", "role", "since", "operator", "until", "evidence", "report"} {
		if flag := cmd.Flag(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	return nil
}

func require(cmd *cobra.Command, flags ...string) *cobra.Command {
	for _, name := range flags {
		cmd.Flag(name).Usage += " (required)"
		_ = cmd.MarkFlagRequired(name)
	}
	return cmd
}

func (c *cli) encode(v any) {
	encoder := json.NewEncoder(c.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(v)
}

// print prints a result: as JSON, or through text.
func (c *cli) print(result any, text func()) {
	if c.json {
		c.encode(result)
	} else {
		text()
	}
}

func (c *cli) printf(format string, args ...any) { fmt.Fprintf(c.stdout, format, args...) }

// note tells the user something that is no part of the result.
func (c *cli) note(text string) { fmt.Fprintln(c.stderr, text) }
