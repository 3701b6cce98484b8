package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/internal/edge"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/mirror"
)

// mirrorGrace is how long requests may go on once a mirror is told to stop.
const mirrorGrace = 5 * time.Second

func (c *cli) mirror() *cobra.Command {
	return group("mirror", "Keep an audited copy of a log and its files, and serve it", c.mirrorSync(), c.mirrorServe())
}

func (c *cli) mirrorSync() *cobra.Command {
	var maxEntries, maxFileBytes limit
	cmd := command("sync URL DIR", "Bring the copy in a folder up to date with a node or another mirror", 2, func(ctx context.Context, args []string) error {
		r := mirror.Sync(ctx, args[0], args[1], mirror.Options{MaxEntries: maxEntries.n, MaxFileBytes: maxFileBytes.n, Progress: c.progress})
		return c.report(r, &r.Outcome, func() {
			if c.printAudit(r.Report); r.Head != nil {
				c.printf("  files: %d fetched (%d bytes), %d erased\n  serving size %d\n", r.Files.Fetched, r.Files.Bytes, r.Files.Erased, r.Serving)
			}
		})
	})
	cmd.Flags().Var(&maxEntries, "max-entries", "copy at most `n` new entries")
	cmd.Flags().Var(&maxFileBytes, "max-file-bytes", "leave files of over `n` bytes for a later sync")
	return c.reporting(cmd)
}

func (c *cli) mirrorServe() *cobra.Command {
	var host string
	var port uint16
	var rate uint32
	var proxies, exempt []string
	cmd := command("serve DIR", "Serve a mirror's folder through the read API, until interrupted", 1, func(ctx context.Context, args []string) error {
		limits, err := mirrorLimits(rate, proxies, exempt)
		if err != nil {
			return usageError{err}
		}
		if info, err := os.Stat(args[0]); err == nil && !info.IsDir() {
			return fmt.Errorf(`%s is not a folder; give the one that "mirror sync" fills`, args[0])
		} else if err != nil {
			c.note(fmt.Sprintf(`There is no mirror in %s yet. Every route answers 503 until "mirror sync" has filled it.`, args[0]))
		}
		listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(int(port))))
		if err != nil {
			return fmt.Errorf("%w; choose another --host or --port", err)
		}
		logger := slog.New(slog.NewTextHandler(c.stderr, nil))
		server := httpjson.Server(mirror.Handler(args[0], logger), logger)
		limits.Logger = logger
		edge.Guard(server, limits)
		url := "http://" + listener.Addr().String()
		c.print(map[string]string{"url": url, "dir": args[0]}, func() { c.printf("Serving %s at %s\n", args[0], url) })

		failed := make(chan error, 1)
		go func() { failed <- server.Serve(listener) }()
		select {
		case err := <-failed:
			return err
		case <-ctx.Done():
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), mirrorGrace)
		defer cancel()
		if errors.Is(server.Shutdown(ctx), context.DeadlineExceeded) {
			return server.Close()
		}
		return nil
	})
	cmd.Flags().StringVar(&host, "host", "127.0.0.1", "the `address` to listen on")
	cmd.Flags().Uint16Var(&port, "port", 8080, "the `port` to listen on; 0 picks a free one")
	cmd.Flags().Uint32Var(&rate, "requests-per-minute", 6000, "take `n` from each address; 0 is no limit")
	cmd.Flags().StringSliceVar(&proxies, "trusted-proxies", nil, "believe X-Forwarded-For from these `addresses` or ranges")
	cmd.Flags().StringSliceVar(&exempt, "exempt", []string{"127.0.0.0/8", "::1"}, "put no limit on these `addresses` or ranges")
	return c.reporting(cmd)
}

// mirrorLimits allows as many connections as a node does by default.
func mirrorLimits(rate uint32, proxies, exempt []string) (c edge.Config, err error) {
	c = edge.Config{Requests: int(min(rate, math.MaxInt32)), Connections: 4096, AddressConnections: 128}
	if c.Proxies, err = edge.ParseNetworks(proxies); err != nil {
		return c, fmt.Errorf("--trusted-proxies: %w", err)
	} else if slices.ContainsFunc(c.Proxies, func(p netip.Prefix) bool { return p.Bits() == 0 }) {
		return c, errors.New("--trusted-proxies has every address, so any client could say who it is; list only your proxies")
	}
	if c.Exempt, err = edge.ParseNetworks(exempt); err != nil {
		return c, fmt.Errorf("--exempt: %w", err)
	}
	return c, nil
}
