package bundle

import "github.com/sjnode/sjnode/internal/bundle/paper"

// The protocol's limits.
const (
	MaxClaims        = 30
	MaxFields        = 5
	MaxSummaryTokens = paper.MaxSummaryTokens
	MaxPaperTokens   = paper.MaxTokens
	MaxReferences    = 1000
	MaxMaterials     = 500
	MaxDeviations    = 200
	MaxInlineFile    = 8_000_000 // larger files are uploaded ahead
	MaxEvidenceFiles = 1000      // of one verdict or challenge
	MaxEvidenceBytes = 10 << 20
	MaxFileBytes     = 5_000_000_000
)

// Limits that the protocol leaves to each node.
const (
	MaxFiles       = 5000 // not counting the signature
	MaxPathBytes   = 512
	MaxInlineBytes = 32 << 20       // all the inline files of a submission, decoded
	MaxUploadBytes = 20_000_000_000 // all that an operator has uploaded ahead and not yet submitted

	// MaxMapBytes bounds [Files.Map]. A path of quotation marks doubles in JSON.
	MaxMapBytes   = 1 + MaxFiles*(2*MaxPathBytes+mapEntryBytes)
	mapEntryBytes = 77 // a digest, four quotation marks, a colon and a comma
)

// Limits on what [Check] reads, in bytes.
const (
	MaxManifestBytes = 64 << 10
	MaxPaperBytes    = paper.MaxBytes
	MaxClaimsBytes   = 1 << 20
	MaxListBytes     = 4 << 20       // references, materials, deviations, external and withheld data
	MaxResultsBytes  = MaxInlineFile // each results file that a claim names; no limit above is larger
	MaxParsedBytes   = 32 << 20      // all of them together

	// MaxDeclaredBytes bounds the canonical JSON of the results that claims
	// name. A value counts once for each claim, since each claim's ID hashes it.
	MaxDeclaredBytes = 8 << 20
)
