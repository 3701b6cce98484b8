package recovery

import (
	"net/http"
	"strings"

	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/ledger"
)

const prefix = "/admin/restore/"

// Withhold answers 503 while the node waits: its files may have been withdrawn, and a reader could
// take its old head for a rollback. Only the list of members is served, for clients to fail over.
func (d *Desk) Withhold(rest http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if d.Ledger.Restored() != nil && r.URL.Path != "/api/v1/federation" {
			httpjson.Refuse(w, r, ledger.ErrRestored)
		} else {
			rest.ServeHTTP(w, r)
		}
	})
}

// Local is [Desk.Withhold] for the local socket, with the routes of the choice.
func (d *Desk) Local(rest http.Handler) http.Handler {
	choose := func(retire bool) httpjson.Handler {
		return func(_ http.ResponseWriter, r *http.Request) (any, error) {
			return d.Choose(r.Context(), retire, r.URL.Query().Get("force") == "true")
		}
	}
	own, rest := httpjson.Mux(httpjson.Routes{
		"POST " + prefix + "status": func(_ http.ResponseWriter, r *http.Request) (any, error) { return d.Standing(r.Context()), nil },
		"POST " + prefix + "resume": choose(false),
		"POST " + prefix + "retire": choose(true),
	}, d.Logger), d.Withhold(rest)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, prefix) {
			own.ServeHTTP(w, r)
		} else {
			rest.ServeHTTP(w, r)
		}
	})
}
