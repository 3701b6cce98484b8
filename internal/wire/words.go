package wire

// The most characters in a retraction's notice, and in an addendum.
const (
	MaxNotice   = 4000
	MaxAddendum = 10_000
)

// RetractionReasons are what a retraction can give as its reason.
var RetractionReasons = []string{"error", "rights", "ethics", "misconduct", "duplicate", "other"}

// Words is the schema of a text that an entry names by digest. The nonce keeps anyone from
// confirming a guess at it once it has been removed.
func Words(most int) Schema {
	return Closed(Members{"text": Trimmed(most), "nonce": Nonce})
}

// Nonce keeps words that were removed from being guessed from their digest.
var Nonce = Value("32 random lowercase hex digits", func(s string) bool { return IsHex(s, 32) })
