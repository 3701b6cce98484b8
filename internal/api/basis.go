package api

import (
	"fmt"
	"net/http"
	"strings"
)

// basisHeader says which logs an answer reflects, and how much of each, so that a reader can
// tell when a fork has been settled against the history that it was shown.
const basisHeader = "Sjnode-Record"

// maxBasis keeps the header within what proxies take. A larger federation has none.
const maxBasis = 48

// withBasis has routes of the record give the header. A refusal has none, so that it stays the
// same for sealed work as for none.
func (s *server) withBasis(routes []route) []route {
	for i := range routes {
		read := routes[i].handler
		routes[i].handler = func(w http.ResponseWriter, r *http.Request) (any, error) {
			basis := s.filed() // first, since the answer has at least this
			answer, err := read(w, r)
			if err == nil && basis != "" {
				w.Header().Set(basisHeader, basis)
			}
			return answer, err
		}
	}
	return routes
}

func (s *server) filed() string {
	logs := s.Ledger.Logs()
	if len(logs) > maxBasis {
		return ""
	}
	parts := make([]string, len(logs))
	for i, log := range logs {
		size, root, err := s.Record.Filed(log)
		if err != nil {
			return ""
		}
		parts[i] = fmt.Sprintf("%.20s/%d/%.16s", log.ID(), size, root)
	}
	return strings.Join(parts, ", ")
}
