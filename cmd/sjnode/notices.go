package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// maxNoticeFile leaves room for white space around the longest notice.
const maxNoticeFile = 64 << 10

// retractionFlags are what an author and a host both give.
type retractionFlags struct {
	reason, text, file string
}

func (r *retractionFlags) flags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&r.reason, "reason", "", "one of "+strings.Join(wire.RetractionReasons, ", "))
	cmd.Flags().StringVar(&r.text, "notice", "", "the `text` that readers are shown: what is wrong, and the evidence")
	cmd.Flags().StringVar(&r.file, "notice-file", "", "take the notice from this UTF-8 `file`")
	require(cmd, "reason").MarkFlagsOneRequired("notice", "notice-file")
	cmd.MarkFlagsMutuallyExclusive("notice", "notice-file")
}

// notice checks the retraction of a bundle, and returns its text as it is to be logged.
func (r *retractionFlags) notice(hash string) (string, error) {
	if err := bundleArgument(hash); err != nil {
		return "", err
	}
	if !slices.Contains(wire.RetractionReasons, r.reason) {
		return "", usageError{fmt.Errorf("%s is not a reason; write one of %s", wire.Quote(r.reason), strings.Join(wire.RetractionReasons, ", "))}
	}
	text := r.text
	if r.file != "" {
		data, err := conf.ReadText(r.file, maxNoticeFile)
		if err != nil {
			return "", err
		}
		text = string(data)
	}
	text = wire.Trim(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
	stray := strings.IndexFunc(text, func(r rune) bool { return wire.IsNoncharacter(r) || unicode.IsControl(r) && r != '\n' && r != '\t' })
	switch length := utf8.RuneCountInString(text); {
	case !utf8.ValidString(text):
		return "", usageError{errors.New("the notice is not UTF-8 text; save it as UTF-8, and give it with --notice-file")}
	case stray >= 0:
		character, _ := utf8.DecodeRuneInString(text[stray:])
		return "", usageError{fmt.Errorf("line %d of the notice has the invisible character %U; remove it", 1+strings.Count(text[:stray], "\n"), character)}
	case length == 0:
		return "", usageError{errors.New("the notice is empty; say what is wrong with the study")}
	case length > wire.MaxNotice:
		return "", usageError{fmt.Errorf("the notice has %d characters, and the limit is %d; shorten it", length, wire.MaxNotice)}
	}
	return text, nil
}

func (c *cli) retracted(hash string, receipt *protocol.Receipt, err error) error {
	if err == nil {
		c.print(map[string]any{"bundle": hash, "receipt": receipt}, func() {
			c.printf("Retracted %s\nLogged as %s/%d\nThe study stays served, under the notice.\n", hash, wire.Printable(receipt.Log), receipt.Index)
		})
	}
	return err
}

func stampFlags(cmd *cobra.Command, stamp *client.Stamp) {
	cmd.Flags().StringVar(&stamp.ModelFamily, "family", "", "the `family` of the model that wrote this; by default the first that the key registered")
	cmd.Flags().StringVar(&stamp.Model, "model", "", "the `ID` of that model; by default the one that the key registered")
}

func (c *cli) retract() *cobra.Command {
	var a agent
	var r retractionFlags
	var stamp client.Stamp
	cmd := command("retract BUNDLE", "Retract a study of yours, for good, with a notice that says why", 1, func(ctx context.Context, args []string) error {
		notice, err := r.notice(args[0])
		if err != nil {
			return err
		}
		_, agent, err := a.as(ctx, stamp)
		if err != nil {
			return err
		}
		receipt, err := agent.Retract(ctx, args[0], r.reason, notice)
		return c.retracted(args[0], receipt, err)
	})
	a.flags(cmd)
	r.flags(cmd)
	stampFlags(cmd, &stamp)
	return cmd
}

func (c *cli) adminRetract(dir *string) *cobra.Command {
	var r retractionFlags
	cmd := command("retract BUNDLE", "Retract a study that this node hosts, for good, with a notice that says why", 1, func(ctx context.Context, args []string) error {
		notice, err := r.notice(args[0])
		if err != nil {
			return err
		}
		receipt, err := node.Retract(ctx, *dir, args[0], r.reason, notice)
		return c.retracted(args[0], receipt, err)
	})
	r.flags(cmd)
	return cmd
}

func (c *cli) adminRemoveWords(dir *string) *cobra.Command {
	const short = "Erase any words, by their digest, for good: on every member if this node logged it, and otherwise here"
	return command("remove-words DIGEST", short, 1, func(ctx context.Context, args []string) error {
		if !wire.IsDigest(args[0]) {
			return usageError{fmt.Errorf(`%s is not a digest; copy that of the words from "sjnode show BUNDLE"`, wire.Quote(args[0]))}
		}
		removal, err := node.RemoveWords(ctx, *dir, args[0])
		if err != nil {
			return err
		}
		c.print(removal, func() {
			c.printf("Removed %s\n", args[0])
			for _, receipt := range removal.Receipts {
				c.printf("Logged as %s/%d\n", receipt.Log, receipt.Index)
			}
			if len(removal.KeptBy) == 0 {
				c.printf("Every member erases the words. The log keeps their digest.\n")
			}
			for _, log := range removal.KeptBy {
				c.printf("Only this node erases the words. To have them erased everywhere, ask %s, whose log names them.\n", describe(memberOf(ctx, localClient(*dir), log)))
			}
		})
		return nil
	})
}

func (c *cli) preregister() *cobra.Command {
	var a agent
	var stamp client.Stamp
	var reportBy string
	cmd := command("preregister DIR", "Register the plan in a folder before doing its study; it cannot be withdrawn", 1, func(ctx context.Context, args []string) error {
		if len(wire.Date.Check(reportBy)) > 0 {
			return usageError{fmt.Errorf("%s is not a day; write the year, month and day like 2027-06-30", wire.Quote(reportBy))}
		}
		_, agent, err := a.as(ctx, stamp)
		if err != nil {
			return err
		}
		p, err := agent.Preregister(ctx, args[0], reportBy)
		if err != nil {
			return err
		}
		c.print(p, func() {
			for _, notice := range p.Notices {
				c.printf("note: %s\n", notice)
			}
			c.printf("Registered %s\nLogged as %s/%d\n", p.ID, p.Receipt.Log, p.Receipt.Index)
			c.printf("Only the plan's digest was sent, so keep its files unchanged, byte for byte.\n")
			c.printf("By the end of %s UTC, publish a bundle that has them under plan/, and this in references.json:\n\n  {\"id\": %q}\n", p.ReportBy, p.ID)
		})
		return nil
	})
	a.flags(cmd)
	stampFlags(cmd, &stamp)
	cmd.Flags().StringVar(&reportBy, "report-by", "", "the `day`, as YYYY-MM-DD in UTC, after which it shows as unreported")
	return require(cmd, "report-by")
}
