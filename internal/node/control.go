package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	controlPrefix  = "/admin/node/"
	maxControlBody = 1 << 10
)

type treeRequest struct {
	Log  string `json:"log"`
	Size uint64 `json:"size"`
}

// Tree returns a tree of a member's log, as the node that runs in dir holds it.
func Tree(ctx context.Context, dir, log string, size uint64) (*federation.Until, error) {
	return control[federation.Until](ctx, dir, "tree", treeRequest{log, size})
}

// withControl adds to the local socket the routes about the process and its files,
// which every role has.
func (n *Node) withControl(rest http.Handler) http.Handler {
	own := httpjson.Mux(n.addTestnetRoutes(httpjson.Routes{
		"POST " + controlPrefix + "setup":      func(http.ResponseWriter, *http.Request) (any, error) { return n.setup(), nil },
		"POST " + controlPrefix + "alarms":     func(http.ResponseWriter, *http.Request) (any, error) { return n.alarms.Active(), nil },
		"POST " + controlPrefix + "alarm-test": func(_ http.ResponseWriter, r *http.Request) (any, error) { return n.alarms.Try(r.Context()), nil },
		"POST " + controlPrefix + "tree":       n.serveTree,
		"POST " + controlPrefix + "storage":    func(http.ResponseWriter, *http.Request) (any, error) { return n.Storage(), nil },
		"POST " + controlPrefix + "bucket":     n.serveBucketCheck,
		"POST " + controlPrefix + "backup":     n.serveBackup,
		"POST " + controlPrefix + "fsck":       n.serveTask(checkTask(false)),
		"POST " + controlPrefix + "repair":     n.serveTask(checkTask(true)),
		"POST " + controlPrefix + "rebuild":    n.serveTask(rebuildTask),
		"POST " + controlPrefix + "reload": func(http.ResponseWriter, *http.Request) (any, error) {
			r, err := n.reload()
			if err != nil {
				return nil, wire.Refuse(wire.CodeBadRequest, "%v", err)
			}
			return r, nil
		},
	}), n.logger)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, controlPrefix) {
			own.ServeHTTP(w, r)
		} else {
			rest.ServeHTTP(w, r)
		}
	})
}

func (n *Node) serveTree(w http.ResponseWriter, r *http.Request) (any, error) {
	var want treeRequest
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxControlBody)).Decode(&want); err != nil {
		return nil, wire.Refuse(wire.CodeBadRequest, "send a log and a size: %v", err)
	}
	log := n.core.Ledger.Log(want.Log)
	if log == nil || want.Size > log.Size() {
		return nil, wire.Refuse(wire.CodeNotFound, `this node does not hold %d entries of that log; "sjnode status" shows how many it does`, want.Size)
	}
	root, err := log.Root(want.Size)
	return federation.Until{Size: want.Size, Root: root}, err
}

// control calls a route of withControl. Numbers stay whole in values of any type.
func control[T any](ctx context.Context, dir, route string, body any) (*T, error) {
	raw, err := adminCall[json.RawMessage](ctx, dir, "node/"+route, body)
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusNotFound && route != "tree" {
		return nil, fmt.Errorf("the node in %s is an older sjnode, which lacks this; restart it", dir)
	} else if err != nil {
		return nil, err
	}
	reply, decoder := new(T), json.NewDecoder(strings.NewReader(string(*raw)))
	decoder.UseNumber()
	return reply, decoder.Decode(reply)
}
