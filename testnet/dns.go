package testnet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/lookup"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxDomains = 1000
	maxValues  = 32
	// maxValue is the most bytes in one string of a TXT record.
	maxValue = 255
	// maxBinds is how many ports are tried for one that is free for both UDP and TCP.
	maxBinds = 20
)

// serveDNS answers on loopback until the testnet ends, at its last address if that is free.
func (s *supervisor) serveDNS() error {
	c := s.current()
	udp, tcp, err := listenDNS(c.DNS)
	for tries := 0; err != nil && tries < maxBinds; tries++ {
		var ports []int
		if ports, err = freePorts(1); err == nil && !s.uses(ports[0]) {
			udp, tcp, err = listenDNS(fmt.Sprint("127.0.0.1:", ports[0]))
		} else if err == nil {
			err = errors.New("found no port that is not a node's")
		}
	}
	if err != nil {
		return err
	}
	for _, server := range []*dns.Server{{PacketConn: udp}, {Listener: tcp}} {
		server.Handler = dns.HandlerFunc(s.answerDNS)
		ended := make(chan struct{})
		server.NotifyStartedFunc = func() {
			s.workers.Go(func() {
				select {
				case <-s.life.Done():
					_ = server.Shutdown()
				case <-ended:
				}
			})
		}
		s.workers.Go(func() {
			defer close(ended)
			_ = server.ActivateAndServe()
		})
	}
	s.DNS = tcp.Addr().String()
	if c.DNS == s.DNS {
		return nil
	}
	c.DNS = s.DNS
	return s.keep(c)
}

// uses reports whether a port may be that of a node, which looks free until the node starts.
func (t *Testnet) uses(port int) bool {
	return strings.Contains(t.Federation.TOML(), fmt.Sprint(port))
}

func listenDNS(address string) (net.PacketConn, net.Listener, error) {
	if at, err := netip.ParseAddrPort(address); err != nil || !at.Addr().IsLoopback() {
		return nil, nil, fmt.Errorf("%s is not on loopback", wire.Quote(address))
	}
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return nil, nil, err
	}
	udp, err := net.ListenPacket("udp", tcp.Addr().String())
	if err != nil {
		return nil, nil, errors.Join(err, tcp.Close())
	}
	return udp, tcp, nil
}

// answerDNS is the authority for every name, and asks nobody else.
func (s *supervisor) answerDNS(w dns.ResponseWriter, query *dns.Msg) {
	reply := new(dns.Msg).SetReply(query)
	defer func() { _ = w.WriteMsg(reply) }()
	if len(query.Question) != 1 { // its header said one
		reply.Rcode = dns.RcodeFormatError
		return
	}
	question := query.Question[0]
	domain, proves := strings.CutPrefix(strings.TrimSuffix(dns.CanonicalName(question.Name), "."), lookup.RecordName(""))
	values := s.current().Records[domain]
	reply.Authoritative = true
	if !proves || values == nil {
		reply.Rcode = dns.RcodeNameError
	} else if question.Qtype == dns.TypeTXT {
		for _, value := range values {
			reply.Answer = append(reply.Answer, &dns.TXT{
				Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeTXT, Class: dns.ClassINET},
				Txt: []string{strings.ReplaceAll(value, `\`, `\\`)}, // the library reads zone file escapes
			})
		}
	}
	if w.LocalAddr().Network() == "udp" {
		reply.Truncate(dns.MinMsgSize)
	}
}

// domainOf takes a domain as it is typed, or the name of its record. It refuses one that no node would look up.
func domainOf(typed string) (string, error) {
	domain, err := lookup.NormalizeDomain(strings.TrimPrefix(typed, lookup.RecordName("")))
	if err == nil {
		_, err = lookup.Organization(domain)
	}
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok {
		return "", fmt.Errorf("%s (on a testnet, any name under a real suffix will do, such as lab-one.org)", refusal.Message)
	}
	if _, fits := dns.IsDomainName(lookup.RecordName(domain)); err == nil && !fits {
		err = fmt.Errorf("%s is longer than DNS allows; use a shorter domain", lookup.RecordName(domain))
	}
	return domain, err
}

func (s *supervisor) setDNS(ctx context.Context, o order) error {
	domain, err := domainOf(o.Domain)
	c := s.current()
	switch {
	case err != nil:
		return err
	case len(o.Values) < 1 || len(o.Values) > maxValues:
		return fmt.Errorf("a domain takes 1 to %d values, not %d", maxValues, len(o.Values))
	case c.Records[domain] == nil && len(c.Records) >= maxDomains:
		return fmt.Errorf("a testnet has records for %d domains at most; remove one whose identities are proved", maxDomains)
	}
	var texts []string
	for _, value := range o.Values {
		if text, err := s.textOf(ctx, value); err != nil {
			return err
		} else if !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	records := map[string][]string{}
	maps.Copy(records, c.Records)
	records[domain], c.Records = texts, records
	return s.keep(c)
}

// textOf returns the record that a value stands for.
func (s *supervisor) textOf(ctx context.Context, value string) (string, error) {
	switch {
	case wire.IsDigest(value):
		return lookup.Line(value), nil
	case wire.IsID("op", value):
		for _, n := range s.Nodes { // in a partition, only some know it
			if o := n.operator(ctx, value); o != nil {
				return lookup.Line(o.KeyDigest), nil
			}
		}
		return "", fmt.Errorf(`no running node knows %s; register it first, or give the text that "sjnode identity domain --print" shows`, value)
	case strings.HasPrefix(value, "op:"), strings.HasPrefix(value, "sha256:"):
		return "", fmt.Errorf("%s is no operator ID or key digest, which has 64 hex digits; copy it again", wire.Quote(value))
	case value == "" || len(value) > maxValue || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }):
		return "", fmt.Errorf("%s cannot be a record; write 1 to %d printable ASCII characters", wire.Quote(value), maxValue)
	}
	return value, nil
}

// operator returns nil unless the node answers that it knows one.
func (n Node) operator(ctx context.Context, id string) *client.Operator {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	if c, err := n.Client(); err == nil {
		if o, err := c.Operator(ctx, id); err == nil {
			return o
		}
	}
	return nil
}

func (s *supervisor) removeDNS(_ context.Context, o order) error {
	domain, err := domainOf(o.Domain)
	if err != nil {
		return err
	}
	c := s.current()
	if len(c.Records) == 0 {
		return fmt.Errorf("%s has no record, and nor has any other domain", domain)
	} else if c.Records[domain] == nil {
		return fmt.Errorf("%s has no record; choose one of %s", domain, strings.Join(slices.Sorted(maps.Keys(c.Records)), ", "))
	}
	c.Records = maps.Clone(c.Records)
	delete(c.Records, domain)
	return s.keep(c)
}
