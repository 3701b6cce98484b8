package lab

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	withheld = "[withheld]"
	// A shorter key is a placeholder for a local server, and may be an ordinary word.
	minSecret = 12
)

// A censor takes out of a text what would name the lab's operator to a verifier. It works as the
// text is recorded, because nothing can be changed afterwards.
type censor struct {
	anywhere *regexp.Regexp
	names    *regexp.Regexp // which count only as whole words; nil if there are none
}

func (p *Project) censor() *censor {
	// Any operator's ID, since a host refuses a bundle that names a colleague, and no node lists those.
	anywhere := []string{`op:[0-9a-f]{64}`}
	for _, path := range p.homePaths() {
		anywhere = append(anywhere, regexp.QuoteMeta(path))
	}
	if user := usersHome(); user != "" {
		anywhere = append(anywhere, regexp.QuoteMeta(user)+`\b`)
	}
	for _, key := range p.providersKeys() {
		anywhere = append(anywhere, regexp.QuoteMeta(key))
	}
	var names []string
	for _, name := range p.identifiers() {
		if digits := wire.Hex(name); wire.IsHex(digits, 64) {
			anywhere = append(anywhere, digits)
		} else {
			names = append(names, regexp.QuoteMeta(name))
		}
	}
	compile := func(choices []string) *regexp.Regexp {
		pattern := regexp.MustCompile("(?i)" + wire.Clean(strings.Join(choices, "|")))
		pattern.Longest()
		return pattern
	}
	c := &censor{anywhere: compile(anywhere)}
	if len(names) > 0 {
		c.names = compile(names)
	}
	return c
}

// homePaths are the home's path and its tails, since a list of mounts gives it from the top of its
// own disk, as /kim/primes/home.
func (p *Project) homePaths() []string {
	paths := []string{p.home()}
	for folders := strings.Split(filepath.ToSlash(p.home()), "/"); len(folders) > 3; folders = folders[1:] {
		paths = append(paths, "/"+strings.Join(folders[1:], "/"))
	}
	return paths
}

// usersHome can be on a sandbox's PATH. One like /root names nobody, and is given as "".
func usersHome() string {
	if user, _ := os.UserHomeDir(); strings.Count(filepath.ToSlash(filepath.Clean(user)), "/") > 1 {
		return filepath.Clean(user)
	}
	return ""
}

func (p *Project) providersKeys() (keys []string) {
	for _, variable := range []string{p.Settings.Author.KeyEnv, p.Settings.Reviewer.KeyEnv} {
		if key := strings.TrimSpace(os.Getenv(variable)); len(key) >= minSecret {
			keys = append(keys, key)
		}
	}
	return keys
}

func (p *Project) identifiers() (all []string) {
	for _, name := range slices.Concat(p.state.Identifiers, p.Settings.Withhold) {
		if name = strings.TrimSpace(name); name != "" {
			all = append(all, name)
		}
	}
	return all
}

// apply also makes the text valid, and returns how many identifiers it took out.
func (c *censor) apply(text string) (_ string, count int) {
	text = c.anywhere.ReplaceAllStringFunc(wire.Clean(text), func(string) string { count++; return withheld })
	if c.names == nil {
		return text, count
	}
	var out strings.Builder
	kept := 0
	for _, at := range c.names.FindAllStringIndex(text, -1) {
		// After a backslash, a letter is an escape: a command's "\nexample.org" names the domain.
		escaped := at[0] > 1 && text[at[0]-2] == '\\'
		if (escaped || !alphanumericAt(text, at[0]-1)) && !alphanumericAt(text, at[1]) {
			out.WriteString(text[kept:at[0]] + withheld)
			kept, count = at[1], count+1
		}
	}
	return out.String() + text[kept:], count
}

func alphanumericAt(text string, i int) bool {
	return i >= 0 && i < len(text) && ('0' <= text[i] && text[i] <= '9' || 'a' <= text[i]|0x20 && text[i]|0x20 <= 'z')
}

// identify signs in, and keeps what must be withheld for the runs that find no node.
func (p *Project) identify(ctx context.Context, o Operator) (*client.Agent, error) {
	agent, err := o.API.Agent(ctx, o.Key, client.Stamp{ModelFamily: p.Settings.Family, Model: p.Settings.Author.Name})
	if err != nil {
		return nil, err
	}
	operator, err := o.API.Operator(ctx, agent.OperatorID())
	switch {
	case err != nil:
		return nil, err
	case p.Settings.Family == "" && len(operator.ModelFamilies) > 1:
		return nil, &client.Error{Code: string(wire.CodeInvalidEntry), Message: fmt.Sprintf(
			"this key registered several model families; set family in %s to the author's: %s", settingsFile, strings.Join(operator.ModelFamilies, ", "))}
	case len(operator.Identities) == 0:
		return nil, &client.Error{Code: string(wire.CodeNoIdentity), Message: `this key has no identity yet, so no member would log its runs; prove one with "sjnode identity"`}
	}
	names := append(p.state.Identifiers, operator.ID)
	for _, key := range operator.Keys {
		names = append(names, key.KeyDigest)
	}
	for _, identity := range operator.Identities {
		switch owner, _, _ := strings.Cut(identity.Proof, "/"); identity.Kind {
		case "domain":
			names = append(names, identity.Proof, identity.Organization)
		case "github":
			names = append(names, owner)
		}
	}
	slices.Sort(names)
	p.state.Identifiers, p.state.Family = slices.Compact(names), cmp.Or(agent.Stamp().ModelFamily, p.state.Family)
	return agent, p.save()
}
