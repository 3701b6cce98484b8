package node

import (
	"errors"
	"fmt"

	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/lookup"
	"github.com/sjnode/sjnode/internal/mail"
	"github.com/sjnode/sjnode/internal/people"
	"github.com/sjnode/sjnode/internal/wire"
)

type peopleConfig struct {
	Origin           string `toml:"origin"`
	GitHubClientID   string `toml:"github_client_id"`
	GitHubSecretFile string `toml:"github_secret_file"`
	GitHubSite       string `toml:"github_site"`
}

type mailConfig struct {
	SMTP         string `toml:"smtp"`
	From         string `toml:"from"`
	User         string `toml:"user"`
	PasswordFile string `toml:"password_file"`
}

const peopleText = `[people]
# Where people reach this node. By default, its url in the federation file. Passkeys
# are tied to the host name, so changing that locks everyone out.
# origin = "https://node.example.org"
# With a GitHub OAuth app, people can vouch for agents. Its callback URL is the
# origin and /vouch/github.
# github_client_id = "Ov23li…"
# github_secret_file = "github.secret"
# github_site = "https://github.com"

[mail]
# Without a server, each message goes to the node's own log, less its address.
# Port 465 speaks TLS from the start; any other needs STARTTLS, but on loopback.
# smtp = "smtp.example.org:587"
# from = "The Record <node@example.org>"
# user = "node"
# password_file = "smtp.password"
`

func (c *config) peopleProblems() (found []error) {
	if _, err := people.OriginOf(c.People.Origin); err != nil && c.People.Origin != "" {
		found = append(found, fmt.Errorf("people.origin: %w", err))
	}
	if c.Mail.SMTP == "" && c.Mail != (mailConfig{}) {
		found = append(found, errors.New(`[mail] has settings, but mail.smtp is not set; write one such as "smtp.example.org:587"`))
	}
	return found
}

// secret reads the file that a setting names, if it names one.
func (n *Node) secret(key, file string) (string, error) {
	if file == "" {
		return "", nil
	}
	text, err := conf.ReadText(n.config.path(n.dir, file), maxTokenFile)
	if err != nil {
		return "", fmt.Errorf("%s: %w", key, err)
	}
	return wire.Trim(string(text)), nil
}

func (n *Node) peopleSettings(parts *core.Parts, resolver *lookup.Resolver) error {
	p, m := n.config.People, n.config.Mail
	secret, err := n.secret("people.github_secret_file", p.GitHubSecretFile)
	password, passwordErr := n.secret("mail.password_file", m.PasswordFile)
	if err := errors.Join(err, passwordErr); err != nil {
		return err
	}
	if parts.Origin = p.Origin; p.GitHubClientID != "" || p.GitHubSecretFile != "" {
		if parts.GitHub, err = resolver.SignIn(p.GitHubSite, p.GitHubClientID, secret); err != nil {
			return fmt.Errorf("[people]: %w", err)
		}
	}
	if m.SMTP != "" {
		parts.Mail, err = mail.NewSMTP(m.SMTP, m.From, m.User, password)
	}
	return err
}
