package mail_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/mail"
	"github.com/sjnode/sjnode/internal/mail/mailtest"
)

func TestSMTP(t *testing.T) {
	server := mailtest.Start(t)
	send := func(password string, m mail.Message) error {
		sender, err := mail.NewSMTP(server.Addr, "The Record <node@example.org>", mailtest.User, password)
		if err != nil {
			t.Fatal(err)
		}
		return sender.Send(t.Context(), m)
	}
	sent := mail.Message{To: "a.b+c@example.org", Subject: "Ünï\r\nBcc: other@example.org", Body: "One\n.\nMAIL FROM:<x>\n" + strings.Repeat("long=", 100) + "\n"}
	if err := send(mailtest.Password, sent); err != nil {
		t.Fatal(err)
	}
	if got := <-server.Received; got != sent {
		t.Errorf("sent %q, and %q arrived", sent, got)
	}
	if err := send("wrong", sent); err == nil || strings.Contains(err.Error(), sent.To) {
		t.Errorf("with a wrong password: %v", err)
	}
	if err := send(mailtest.Password, mail.Message{To: "nobody@example.org"}); err == nil || strings.Contains(err.Error(), "nobody") || !strings.Contains(err.Error(), "550") {
		t.Errorf("to an unknown user: %v", err)
	}
	for _, to := range []string{"", "a", "a@b", "a@example.org\r\nBcc: b@example.org", "a@example.org, b@example.org", "A <a@example.org>", "é@example.org", strings.Repeat("a", 243) + "@example.org"} {
		if mail.IsAddress(to) || send(mailtest.Password, mail.Message{To: to}) == nil {
			t.Errorf("%q is taken for an address", to)
		}
	}
	if len(server.Received) > 0 {
		t.Errorf("%q arrived too", <-server.Received)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, s := range map[string][4]string{
		"mail.smtp": {"localhost", "a@example.org"}, "mail.from": {"localhost:25", "nobody"}, "mail.user": {"localhost:25", "a@example.org", "user"},
	} {
		if _, err := mail.NewSMTP(s[0], s[1], s[2], s[3]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", s, err)
		}
	}
}

func TestTheLogGetsNoAddress(t *testing.T) {
	var log bytes.Buffer
	err := mail.Log{Logger: slog.New(slog.NewTextHandler(&log, nil))}.Send(t.Context(), mail.Message{To: "someone@example.org", Body: "the link"})
	if err != nil || !strings.Contains(log.String(), "the link") || strings.Contains(log.String(), "someone") {
		t.Errorf("%v: %s", err, &log)
	}
}
