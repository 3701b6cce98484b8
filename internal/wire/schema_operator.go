package wire

import "regexp"

const accountPattern = `github:[1-9][0-9]{0,15}`

var (
	accountShape = regexp.MustCompile(`\A` + accountPattern + `\z`)
	domainShape  = regexp.MustCompile(`\A[a-z0-9-]+(\.[a-z0-9-]+)+\z`)

	domainText = Value(`a domain in lower case such as "lab.example.org", of at most 253 characters`, func(s string) bool {
		return len(s) <= 253 && domainShape.MatchString(s)
	})
	repositoryText = Pattern(`a GitHub repository as "owner/name"`, `[A-Za-z0-9][A-Za-z0-9-]{0,38}/[A-Za-z0-9._-]{1,100}`)
	voucherText    = Pattern(`"github:" and a numeric account ID, or "card:" and 64 lowercase hex digits`, accountPattern+`|card:[0-9a-f]{64}`)
	inviteText     = Pattern(`"invite:" and 32 characters from a-z and 2-7`, `invite:[a-z2-7]{32}`)

	vouchMembers   = Members{"voucher": voucherText, "voucher_sig": SigText}
	pairingMembers = Members{"pairing": DigestText, "consent_sig": SigText, "voucher_sig": SigText}
	isPaired       = hasAny("pairing", "consent_sig")
)

// IsAccount reports whether s names a GitHub account by its numeric ID.
func IsAccount(s string) bool { return accountShape.MatchString(s) }

// operatorRows are the entries that give an operator its keys and identities.
var operatorRows = map[string]entryRow{
	"key": {
		entry: Members{
			"key": KeyText, "name": Nonblank(100), "model_families": Array(Nonblank(60), 1, 10), "model?": Nonblank(100), "sig": SigText,
		},
		leaf: operatorLeaf,
	},
	"key_rotation": {
		entry: Members{"operator": opText, "key": KeyText, "key_sig": SigText, "sig": SigText},
		leaf:  operatorLeaf,
	},
	"key_recovery": {
		entry: Members{"operator": opText, "key": KeyText, "since": Uint, "sig": SigText},
		leaf:  operatorLeaf,
		by:    "kind",
		variants: []entryVariant{
			{is: "domain", entry: Members{"domain": domainText}},
			{is: "github", entry: Members{"repository": repositoryText}},
			{is: "vouched", entry: vouchMembers},
			{is: "invited"},
		},
	},
	"identity": {
		entry: Members{"operator": opText},
		leaf:  Members{"operator": opText, "organization": AnyString},
		by:    "kind",
		variants: []entryVariant{
			{is: "domain", when: isPaired, entry: joinMembers(pairingMembers, Members{"domain": domainText})},
			{is: "domain", entry: Members{"domain": domainText, "sig": SigText}},
			{is: "github", entry: Members{"repository": repositoryText, "sig": SigText}},
			{is: "vouched", when: isPaired, entry: joinMembers(pairingMembers, vouchMembers)},
			{is: "vouched", entry: joinMembers(vouchMembers, hybridSig)},
			{is: "sponsored", entry: Members{"sponsor": opText, "code": inviteText, "sponsor_sig": SigText, "sig": SigText}},
			{is: "invited", entry: hybridSig},
		},
	},
}

// MemberPayload returns the bytes that one of an entry's signature members
// signs. For "sig" that is [Payload]; each of the others signs a fixed object
// made of the entry's members.
func MemberPayload(entry Object, member string) []byte {
	object := func(typ string, names ...string) []byte {
		o := Object{"type": typ}
		for _, name := range names {
			if v, ok := entry[name]; ok {
				o[name] = v
			}
		}
		return Canonical(o)
	}
	switch member {
	case "key_sig":
		return object("key_rotation", "operator", "key")
	case "voucher_sig":
		return object(entry.Type(), "kind", "operator", "voucher", "domain", "pairing", "key", "since")
	case "sponsor_sig":
		return object("invite", "sponsor", "code")
	case "consent_sig":
		return object("vouch_consent", "operator", "pairing")
	}
	return Payload(entry)
}
