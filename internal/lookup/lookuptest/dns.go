// Package lookuptest runs, on loopback, the outside services that package
// lookup asks: a real DNS server, and a stand-in for GitHub's REST API.
package lookuptest

import (
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/miekg/dns"
)

const (
	// maxString is the most bytes in one string of a TXT record.
	maxString = 255
	// maxBinds is how many ports are tried for one that is free for UDP and TCP.
	maxBinds = 20
)

// A DNSServer answers for every name, over UDP and TCP. It is safe for
// concurrent use.
type DNSServer struct {
	Addr string // host:port

	mu    sync.Mutex
	names map[string]answer
	asked []string
}

type answer struct {
	code    int
	records [][]string
}

// DNS starts a server that has no names, and stops it when the test ends.
func DNS(t testing.TB) *DNSServer {
	t.Helper()
	udp, tcp := listen(t)
	s := &DNSServer{Addr: tcp.Addr().String(), names: map[string]answer{}}
	for _, server := range []*dns.Server{{PacketConn: udp}, {Listener: tcp}} {
		started := make(chan error, 2)
		server.Handler, server.NotifyStartedFunc = dns.HandlerFunc(s.serve), func() { started <- nil }
		go func() { started <- server.ActivateAndServe() }()
		if err := <-started; err != nil {
			t.Fatalf("starting the DNS server: %v", err)
		}
		t.Cleanup(func() { _ = server.Shutdown() })
	}
	return s
}

func listen(t testing.TB) (net.PacketConn, net.Listener) {
	t.Helper()
	for tries := 1; ; tries++ {
		tcp, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		udp, err := net.ListenPacket("udp", tcp.Addr().String())
		if err == nil {
			return udp, tcp
		}
		if tcp.Close(); tries == maxBinds {
			t.Fatal(err)
		}
	}
}

// Set gives a name one TXT record for each value, in place of those that it
// had. With no values the name exists but has no TXT record.
func (s *DNSServer) Set(name string, txt ...string) {
	var records [][]string
	for _, value := range txt {
		var parts []string
		for ; len(value) > maxString; value = value[maxString:] {
			parts = append(parts, value[:maxString])
		}
		records = append(records, append(parts, value))
	}
	s.set(name, answer{records: records})
}

// SetSplit gives a name one TXT record, made of these strings.
func (s *DNSServer) SetSplit(name string, parts ...string) {
	s.set(name, answer{records: [][]string{parts}})
}

// Fail answers SERVFAIL for a name until it is set again.
func (s *DNSServer) Fail(name string) { s.set(name, answer{code: dns.RcodeServerFailure}) }

// Asked returns the name in each query so far, with its final dot.
func (s *DNSServer) Asked() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.asked)
}

func (s *DNSServer) set(name string, a answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.names[dns.CanonicalName(name)] = a
}

func (s *DNSServer) serve(w dns.ResponseWriter, query *dns.Msg) {
	question := query.Question[0] // the server refuses queries without exactly one
	s.mu.Lock()
	s.asked = append(s.asked, question.Name)
	a, ok := s.names[dns.CanonicalName(question.Name)]
	s.mu.Unlock()
	if !ok {
		a.code = dns.RcodeNameError
	}
	reply := new(dns.Msg).SetRcode(query, a.code)
	reply.Authoritative, reply.RecursionAvailable = true, true
	if question.Qtype == dns.TypeTXT {
		for _, parts := range a.records {
			record := &dns.TXT{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeTXT, Class: dns.ClassINET}}
			for _, part := range parts {
				record.Txt = append(record.Txt, strings.ReplaceAll(part, `\`, `\\`)) // the library reads zone file escapes
			}
			reply.Answer = append(reply.Answer, record)
		}
	}
	if w.LocalAddr().Network() == "udp" {
		reply.Truncate(dns.MinMsgSize)
	}
	_ = w.WriteMsg(reply)
}
