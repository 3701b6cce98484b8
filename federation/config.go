package federation

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxMembers         = 1000
	defaultInvitations = 100
	// NoCap is the cap of a member whose invitees all count as organizations.
	NoCap = -1
)

// Config is the federation file, which all members share.
type Config struct {
	Rules   Rules    `toml:"rules"`
	Members []Member `toml:"member"`
}

// Member is one institution's node.
type Member struct {
	Name string `toml:"name"`
	// Key is the public key of its log.
	Key string `toml:"key"`
	// URL is where clients reach its API.
	URL string `toml:"url"`
	// Addresses are its libp2p addresses, each ending in /p2p/ and its peer ID.
	// A member that only dials out has that ending alone. One with none is
	// followed: its log and files are copied through the read API at URL.
	Addresses []string `toml:"addresses"`
	// Invitations caps how many of its invitees count as organizations of their
	// own. Nil means 100.
	Invitations *int `toml:"invitations"`
	// Until retires the member: its log counts up to this tree, and no further.
	Until *Until `toml:"until"`
	// Successor names the member that inherits a retired one's operators and
	// opened bundles.
	Successor string `toml:"successor"`
}

// Until is a tree of a log.
type Until struct {
	Size uint64 `toml:"size"`
	Root string `toml:"root"`
}

// String returns the line that retires a member at this tree.
func (u Until) String() string {
	return fmt.Sprintf("until = { size = %d, root = %s }", u.Size, conf.String(u.Root))
}

// logIDs is by key. A key is long, and members are looked up by their IDs for every message.
var logIDs, _ = lru.New[string, string](2 * maxMembers)

// LogID returns the ID of the member's log.
func (m Member) LogID() string {
	id, known := logIDs.Peek(m.Key)
	if !known {
		id = wire.LogID(m.Key)
		logIDs.Add(m.Key, id)
	}
	return id
}

// Cap returns the member's cap on invitations, or [NoCap].
func (m Member) Cap() int {
	if m.Invitations == nil {
		return defaultInvitations
	}
	return *m.Invitations
}

// peer returns the peer ID of a valid member, or "".
func (m Member) peer() string {
	if len(m.Addresses) == 0 {
		return ""
	}
	id, _ := gossip.ParseAddr(m.Addresses[0])
	return id
}

var anySetting = regexp.MustCompile(`(?m)^\s*[^\s#]`)

// Load reads a federation file, and lists everything that is wrong with it.
func Load(path string) (*Config, error) {
	c := &Config{Rules: DefaultRules()}
	text, err := conf.ReadText(path, conf.MaxFile)
	if err != nil {
		return nil, err
	}
	// A copy that failed leaves such a file, and a member would start alone with it.
	if !anySetting.Match(text) {
		return nil, fmt.Errorf("%s is empty, and so lists no members; copy a member's, or for a node on its own write [rules] in it", path)
	}
	if err := conf.Decode(path, text, c); err != nil {
		return nil, err
	}
	var all []error
	for _, problem := range c.problems() {
		all = append(all, fmt.Errorf("%s: %s", path, problem))
	}
	if len(all) > 0 {
		return nil, errors.Join(all...)
	}
	return c, nil
}

// Validate lists everything that is wrong with c.
func (c *Config) Validate() error {
	if problems := c.problems(); len(problems) > 0 {
		return errors.New(strings.Join(problems, "\n"))
	}
	return nil
}

func (c *Config) problems() (found []string) {
	add := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	found = c.Rules.problems()
	if len(c.Members) > maxMembers {
		add("there are %d members; the most is %d", len(c.Members), maxMembers)
	}
	owners := map[string]int{}
	for i, m := range c.Members {
		problems := append(m.problems(), c.successionProblems(m)...)
		for _, unique := range [][2]string{{"name", strings.ToLower(m.Name)}, {"key", m.Key}, {"peer ID", m.peer()}} {
			key := unique[0] + " " + unique[1]
			if other, taken := owners[key]; taken && unique[1] != "" {
				problems = append(problems, fmt.Sprintf("its %s is that of member %d; list each member once, with a %[1]s of its own", unique[0], other+1))
			}
			owners[key] = i
		}
		for _, problem := range problems {
			add("member %d (%s): %s", i+1, wire.Quote(m.Name), problem)
		}
	}
	return found
}

func (c *Config) successionProblems(m Member) []string {
	if m.Successor != "" && m.Until == nil {
		return []string{"it has a successor but is not retired; add an until line, or remove the successor"}
	}
	for heir, steps := m, 0; heir.Successor != ""; steps++ {
		next, ok := c.MemberByName(heir.Successor)
		switch {
		case !ok && steps == 0:
			return []string{"its successor, " + wire.Quote(heir.Successor) + ", is not a member; write a member's name"}
		case steps == len(c.Members):
			return []string{"its successors go round in a circle; end them at a member that is not retired"}
		}
		heir = next
	}
	return nil
}

// MemberByName returns the member with this name.
func (c *Config) MemberByName(name string) (Member, bool) {
	return c.find(func(m Member) bool { return m.Name == name })
}

func (c *Config) find(is func(Member) bool) (Member, bool) {
	if i := slices.IndexFunc(c.Members, is); i >= 0 {
		return c.Members[i], true
	}
	return Member{}, false
}

var nameShape = regexp.MustCompile(`\A[A-Za-z0-9][A-Za-z0-9._-]{0,62}\z`)

func (m Member) problems() (found []string) {
	add := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	const copyIt = `copy it whole from the entry that "sjnode init" printed`
	if !nameShape.MatchString(m.Name) {
		add("name must be 1 to 63 ASCII letters, digits, dots, hyphens or underscores, and start with a letter or digit")
	}
	if !wire.IsKey(m.Key) {
		add("key is not a log's public key; %s", copyIt)
	}
	if _, err := wire.NodeURL(m.URL); m.URL != "" && err != nil {
		add("url: %v", err)
	}
	if len(m.Addresses) == 0 && m.URL == "" && m.Until == nil {
		add("it has neither addresses nor a url; %s", copyIt)
	}
	if u := m.Until; u != nil && (!wire.IsHex(u.Root, 64) || u.Size > wire.MaxInt || (u.Size == 0) != (u.Root == wire.EmptyRoot)) {
		add(`until is not a size and its root of 64 lowercase hex digits; copy them from "sjnode status"`)
	}
	for _, addr := range m.Addresses {
		if id, err := gossip.ParseAddr(addr); err != nil {
			add("addresses: %v", err)
		} else if first := m.peer(); first != "" && id != first {
			add("addresses end in different peer IDs; a member has one")
		}
	}
	if m.Cap() < NoCap {
		add("invitations is %d; write 0 or more, or -1 for no cap", m.Cap())
	}
	return found
}

// MemberByLog returns the member that writes a log.
func (c *Config) MemberByLog(log string) (Member, bool) {
	return c.find(func(m Member) bool { return m.LogID() == log })
}

// Keys returns the public keys of the members' logs.
func (c *Config) Keys() []string {
	keys := make([]string, len(c.Members))
	for i, m := range c.Members {
		keys[i] = m.Key
	}
	return keys
}

// Digest identifies what members must agree on. It ignores comments, order and
// addresses, which may differ from one network to another.
func (c *Config) Digest() string {
	members := wire.Object{}
	for _, m := range c.Members {
		members[m.LogID()] = wire.Object{"name": m.Name, "peer": m.peer(), "invitations": float64(m.Cap()), "until": fmt.Sprint(m.Until), "successor": m.Successor}
	}
	return wire.Digest(c.Rules.object().With("members", members))
}

// TOML returns the member's entry in a federation file.
func (m Member) TOML() string {
	text := fmt.Sprintf("[[member]]\nname = %s\nurl = %s\naddresses = %s\ninvitations = %d\n",
		conf.String(m.Name), conf.String(m.URL), conf.Strings(m.Addresses), m.Cap())
	if m.Until != nil {
		text += m.Until.String() + "\n"
	}
	if m.Successor != "" {
		text += "successor = " + conf.String(m.Successor) + "\n"
	}
	return text + "key = " + conf.String(m.Key) + "\n"
}

// TOML returns the text of a federation file.
func (c *Config) TOML() string {
	var b strings.Builder
	b.WriteString("# Every member holds the same copy of this file. \"sjnode reload\" puts a change in force.\n\n")
	c.Rules.toml(&b)
	for _, m := range c.Members {
		b.WriteString("\n" + m.TOML())
	}
	return b.String()
}
