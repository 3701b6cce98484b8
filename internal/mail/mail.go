// Package mail sends a node's few messages to people: by SMTP, or to its own log.
package mail

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	netmail "net/mail"
	"net/netip"
	"regexp"
	"strconv"
	"time"

	gomail "github.com/wneessen/go-mail"
)

// timeout is less than a relayed call's, so that its sender hears of a failure.
const timeout = 15 * time.Second

// A Message is plain text, for one address.
type Message struct{ To, Subject, Body string }

// A Sender delivers messages. No error of its own names the recipient, so any can be logged.
type Sender interface {
	Send(ctx context.Context, m Message) error
}

const atom = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"

var addressShape = regexp.MustCompile(`\A` + atom + `(\.` + atom + `)*@[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?(\.[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?)+\z`)

// IsAddress reports whether text is one bare ASCII address, which a header can hold as it is.
func IsAddress(text string) bool { return len(text) <= 254 && addressShape.MatchString(text) }

// Log is the Sender of a node with no mail server. It leaves the address out.
type Log struct{ *slog.Logger }

// Send implements [Sender].
func (l Log) Send(_ context.Context, m Message) error {
	l.Warn("no mail server is set, so pass this message on by hand", "subject", m.Subject, "body", m.Body)
	return nil
}

// SMTP is a Sender that hands each message to a submission server.
type SMTP struct {
	host, from string
	options    []gomail.Option
}

// NewSMTP checks the settings, and connects to nothing. Port 465 speaks TLS from the start. Any
// other must offer STARTTLS, unless the server is on loopback.
func NewSMTP(server, from, user, password string) (*SMTP, error) {
	host, portText, _ := net.SplitHostPort(server)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || host == "" || port == 0 {
		return nil, fmt.Errorf(`mail.smtp is %q; write a host and a port, such as "smtp.example.org:587"`, server)
	}
	if _, err := netmail.ParseAddress(from); err != nil {
		return nil, fmt.Errorf(`mail.from is %q; write the sender, such as "The Record <node@example.org>"`, from)
	}
	if (user == "") != (password == "") {
		return nil, errors.New("mail.user and mail.password_file go together; set both, or neither")
	}
	s, auth := &SMTP{host: host, from: from, options: []gomail.Option{gomail.WithTimeout(timeout)}}, gomail.SMTPAuthAutoDiscover
	if ip, _ := netip.ParseAddr(host); ip.IsLoopback() || host == "localhost" {
		s.options, auth = append(s.options, gomail.WithTLSPolicy(gomail.NoTLS)), gomail.SMTPAuthPlainNoEnc
	} else if port == 465 {
		s.options = append(s.options, gomail.WithSSL())
	}
	if s.options = append(s.options, gomail.WithPort(int(port))); user != "" {
		s.options = append(s.options, gomail.WithSMTPAuth(auth), gomail.WithUsername(user), gomail.WithPassword(password))
	}
	return s, nil
}

// Send implements [Sender].
func (s *SMTP) Send(ctx context.Context, m Message) error {
	message := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	if !IsAddress(m.To) || message.To(m.To) != nil || message.From(s.from) != nil {
		return errors.New("an address is malformed")
	}
	message.Subject(m.Subject)
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetBodyString(gomail.TypeTextPlain, m.Body)
	client, err := gomail.NewClient(s.host, s.options...)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = client.DialAndSendWithContext(ctx, message)
	if refused, ok := errors.AsType[*gomail.SendError](err); ok { // a server's own words may quote the address
		return fmt.Errorf("%s: status %d %s", refused.Reason, refused.ErrorCode(), refused.EnhancedStatusCode())
	}
	return err
}
