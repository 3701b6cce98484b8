package lookup

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"

	"github.com/sjnode/sjnode/internal/wire"
)

// maxName is the most characters in a DNS name.
const maxName = 253

var (
	// The protocol's forms, less what DNS cannot carry.
	domainShape     = regexp.MustCompile(`\A[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)+\z`)
	repositoryShape = regexp.MustCompile(`\A[A-Za-z0-9][A-Za-z0-9-]{0,38}/[A-Za-z0-9._-]{1,100}\z`)

	githubAddress = regexp.MustCompile(`\A(?i:(?:(?:https?|ssh|git)://)?(?:git@|www\.)?github\.com)[/:]([^/?#]+/[^/?#]+)(?:[/?#].*)?\z`)

	// As browsers do, this allows hyphens in a label's third and fourth places.
	toASCII = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.CheckHyphens(false))
)

// Organization returns the registrable domain that a domain counts as. Only the
// ICANN part of the Public Suffix List is used, so the subdomains that one
// service hands out are one organization: alice.github.io is github.io.
func Organization(domain string) (string, error) {
	if err := checkDomain(domain); err != nil {
		return "", err
	}
	suffix := icannSuffix(domain)
	switch suffix {
	case "":
		return "", unproven("%s does not end in a public top-level domain; give a domain that is registered on the internet", domain)
	case domain:
		return "", unproven("%s is a public suffix, under which anyone can register; give your own domain, such as example.%[1]s", domain)
	}
	owned := strings.TrimSuffix(domain, "."+suffix)
	return domain[strings.LastIndexByte(owned, '.')+1:], nil
}

// icannSuffix returns "" for an unknown top-level domain. It walks down from
// the top and stops at the first private rule, since publicsuffix reports some
// names at or below such a rule as ICANN's. A label that no rule names gets the
// true answer for the rule above it.
func icannSuffix(domain string) (suffix string) {
	labels := strings.Split(domain, ".")
	for i := len(labels) - 1; i >= 0; i-- {
		name := strings.Join(labels[i:], ".")
		if _, icann := publicsuffix.PublicSuffix("_." + name); !icann {
			break
		}
		suffix, _ = publicsuffix.PublicSuffix(name)
	}
	return suffix
}

func checkDomain(domain string) error {
	if _, err := netip.ParseAddr(strings.Trim(domain, "[]")); err == nil {
		return unproven(`%s is an IP address; give a domain such as "lab.example.org"`, wire.Quote(domain))
	}
	if len(domain) > maxName || !domainShape.MatchString(domain) {
		return unproven(`%s is not a domain; write it like "lab.example.org", in at most %d characters`, wire.Quote(domain), maxName)
	}
	return nil
}

// NormalizeDomain returns the protocol's form of a domain as a person might
// type it: in any case or script, with a final dot, or as part of a URL.
func NormalizeDomain(typed string) (string, error) {
	domain := strings.TrimSpace(typed)
	address := domain
	if !strings.Contains(address, "://") {
		address = "//" + address
	}
	// An email address is not taken for its domain, which is seldom the sender's.
	if u, err := url.Parse(address); err == nil && u.User == nil {
		if ascii, err := toASCII.ToASCII(u.Hostname()); err == nil && ascii != "" {
			domain = strings.TrimSuffix(ascii, ".")
		}
	}
	if err := checkDomain(domain); err != nil {
		return "", err
	}
	return domain, nil
}

// NormalizeRepository returns "owner/name", given that or any address of the
// repository on github.com. It keeps the case, which GitHub ignores.
func NormalizeRepository(typed string) (string, error) {
	repository := strings.TrimSpace(typed)
	if match := githubAddress.FindStringSubmatch(repository); match != nil {
		repository = match[1]
	}
	repository = strings.TrimSuffix(strings.TrimSuffix(repository, "/"), ".git")
	if !isRepository(repository) {
		return "", notRepository(typed)
	}
	return repository, nil
}

// isRepository also refuses "." and "..", which the protocol's form allows but
// which would name another route of GitHub's API.
func isRepository(s string) bool {
	return repositoryShape.MatchString(s) && !strings.HasSuffix(s, "/.") && !strings.HasSuffix(s, "/..")
}

func notRepository(s string) error {
	return unproven(`%s is not a repository on github.com; write it like "owner/name"`, wire.Quote(s))
}
