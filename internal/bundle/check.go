package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/bundle/paper"
	"github.com/sjnode/sjnode/internal/wire"
)

// Options are what differs from one node to another.
type Options struct {
	Families []string // the model families that new work may name; nil means [Families]
}

// Bundle is what [Check] could work out.
type Bundle struct {
	Hash, VerificationInputs string // "" if the paths are refused
	Files                    Files

	Manifest  wire.Object
	KeyDigest string
	Fields    []string
	Replaces  string

	Claims     []Claim  // in file order
	References []string // their IDs, in file order
	// Supports has the local IDs of the claims for which each goal is cited.
	Supports map[string][]string
	Title    string

	MissingSections, MissingFiles []string // flags, which refuse nothing; never nil
}

// readLimits has every file that Check reads, other than results.
var readLimits = map[string]int64{
	manifestFile:   MaxManifestBytes,
	paperFile:      MaxPaperBytes,
	claimsFile:     MaxClaimsBytes,
	referencesFile: MaxListBytes,
	materialsFile:  MaxListBytes,
	deviationsFile: MaxListBytes,
	externalFile:   MaxListBytes,
	withheldFile:   MaxListBytes,
}

// Parsed reports whether [Check] may read the file at path.
func Parsed(path string) bool {
	name := strings.TrimPrefix(path, "results/") // "R1.json" has the shape of a result's name
	return readLimits[path] > 0 || isResultName(name) && ResultsFile(name) == path
}

// Check applies every rule of acceptance that needs no ledger and no key, and
// lists all the problems that it finds. The Bundle is never nil.
//
// read is called at most once for a path, only for those of files that are
// [Parsed], and need not return more than limit+1 bytes. The error is read's
// own, and never a verdict: when there is one, there are no issues.
func Check(files Files, read func(path string, limit int64) ([]byte, error), opts Options) (*Bundle, wire.Issues, error) {
	c := checker{files: files, read: read}
	return c.run(opts)
}

type checker struct {
	files Files
	read  func(path string, limit int64) ([]byte, error)
	// refused are paths that a folder has already given a reason to leave out;
	// one that ends in a slash stands for all that it holds.
	refused map[string]bool

	parsed  int64 // bytes read so far
	err     error
	reports []wire.Issues
}

func (c *checker) run(opts Options) (*Bundle, wire.Issues, error) {
	b := &Bundle{Files: c.files, MissingSections: []string{}, MissingFiles: []string{}}
	if issues := c.files.check(); len(issues) > 0 {
		c.report("", issues)
	} else if len(c.refused) == 0 {
		b.Hash, b.VerificationInputs = c.files.Hash(), c.files.VerificationInputs()
	}
	c.checkRequired()
	// Results come last, so that they cannot use up MaxParsedBytes before the rest is read.
	claims := &claimSet{}
	if v, ok := c.loadJSON(claimsFile); ok {
		claims = newClaimSet(v)
	}
	c.checkManifest(b, claims, opts)
	c.checkPaper(b)
	c.checkOptional(b, claims)
	claims.checkFiles(c.lacks)
	claims.bindResults(c.lacks, c.loadJSON)
	claims.identify(b.VerificationInputs)
	claims.refuseTwins()
	c.report(claimsFile, claims.issues)
	for _, claim := range claims.claims {
		b.Claims = append(b.Claims, claim.Claim)
	}
	if c.err != nil {
		return b, nil, c.err
	}
	return b, merge(c.reports), nil
}

func (c *checker) report(file string, issues wire.Issues) {
	if len(issues) > 0 {
		c.reports = append(c.reports, issues.In(file))
	}
}

func (c *checker) refuse(file, message, remedy string) {
	c.report(file, wire.Issues{fileIssue(file, message, remedy)})
}

// merge joins reports. When they do not all fit, each gets an equal share, so
// that one ruined file does not crowd out the others.
func merge(reports []wire.Issues) wire.Issues {
	var shown, rest wire.Issues
	shares, room := make([]int, len(reports)), wire.MaxIssues
	for round := range wire.MaxIssues {
		for i, report := range reports {
			if round < len(report) && room > 0 {
				shares[i]++
				room--
			}
		}
	}
	for i, report := range reports {
		shown.Append(report[:shares[i]]...)
		rest.Append(report[shares[i]:]...)
	}
	shown.Append(rest...) // says that there are more
	return shown
}

// lacks reports whether a file is absent for no reason already given.
func (c *checker) lacks(path string) bool {
	if c.files.has(path) || c.refused[path] {
		return false
	}
	for i := range min(len(path), MaxPathBytes) {
		if path[i] == '/' && c.refused[path[:i+1]] {
			return false
		}
	}
	return true
}

func (c *checker) checkRequired() {
	for _, required := range [][2]string{
		{manifestFile, "the author's key, the fields, the licence and the compute needed"},
		{paperFile, "the paper in Markdown"},
		{claimsFile, "an array of the claims"},
	} {
		if c.lacks(required[0]) {
			c.refuse(required[0], "this required file is missing", "add it at the top of the bundle, with "+required[1])
		}
	}
}

// load returns a file's bytes, unless it is absent, unreadable or too large.
func (c *checker) load(path string) ([]byte, bool) {
	if c.err != nil || !c.files.has(path) {
		return nil, false
	}
	limit, remedy := readLimits[path], "shorten it"
	switch {
	case limit == 0:
		limit, remedy = MaxResultsBytes, "move the figures that claims name to a small results file of their own"
	case path == paperFile:
		remedy = fmt.Sprintf("shorten it to %d tokens of at most four bytes each, and keep tables and images in files of their own", MaxPaperTokens)
	}
	room := MaxParsedBytes - c.parsed
	if room < 0 {
		return nil, false // said when it ran out
	}
	data, err := c.read(path, min(limit, room))
	if err != nil {
		c.err = fmt.Errorf("reading %s: %w", wire.Quote(path), err)
		return nil, false
	}
	size := int64(len(data))
	c.parsed += min(size, limit+1)
	switch {
	case c.parsed > MaxParsedBytes:
		c.refuse(path, fmt.Sprintf("with this file, those that must be parsed come to more than %d bytes", MaxParsedBytes), remedy)
	case isUTF16(data):
		c.refuse(path, "the text is UTF-16 or UTF-32", "save it as UTF-8")
	case size > limit:
		c.refuse(path, fmt.Sprintf("the file is over its limit of %d bytes", limit), remedy)
	default:
		return data, true
	}
	return nil, false
}

// isUTF16 also knows it without a byte order mark, when its zero bytes would
// pass for UTF-8.
func isUTF16(data []byte) bool {
	return bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) ||
		bytes.Count(data, []byte{0}) > len(data)/3
}

func (c *checker) loadJSON(path string) (any, bool) {
	data, ok := c.load(path)
	if !ok {
		return nil, false
	}
	v, err := wire.Parse(data)
	if err != nil {
		c.report(path, issuesOf(err))
	}
	return v, err == nil
}

// issuesOf unpacks an error of wire.Parse.
func issuesOf(err error) wire.Issues {
	var issues wire.Issues
	if !errors.As(err, &issues) {
		issues.Add(root, "not valid JSON: "+wire.Printable(err.Error()), "fix the JSON")
	}
	return issues
}

func (c *checker) checkManifest(b *Bundle, claims *claimSet, opts Options) {
	v, ok := c.loadJSON(manifestFile)
	if !ok {
		return
	}
	issues := manifestSchema.Check(v)
	if m, ok := v.(wire.Object); ok {
		b.Manifest, b.KeyDigest, b.Fields, b.Replaces = m, m.Str(authorMember), m.Strs("fields"), m.Str("replaces")
		if opts.Families == nil {
			opts.Families = Families
		}
		checkModels(m, opts.Families, &issues)
		checkReplication(m, claims, &issues)
	}
	c.report(manifestFile, issues)
}

func (c *checker) checkPaper(b *Bundle) {
	data, ok := c.load(paperFile)
	if !ok {
		return
	}
	var issues wire.Issues
	if !utf8.Valid(data) {
		line := 1 + slices.IndexFunc(bytes.Split(data, []byte("\n")), func(line []byte) bool { return !utf8.Valid(line) })
		issues.Add(root, fmt.Sprintf("line %d is not UTF-8; the file may be Latin-1 or Windows-1252", line), "save it as UTF-8")
	}
	p := paper.Parse(data)
	if p.Root != nil {
		b.Title, b.MissingSections = p.Title, p.MissingSections()
	}
	for _, over := range p.OverLimits() {
		issues.Add(root, fmt.Sprintf("%s has %d tokens, and the limit is %d", over.Part, over.Tokens, over.Limit),
			"shorten it; each word and each sign is a token, and there is at least one for every four bytes")
	}
	c.report(paperFile, issues)
}

// Title returns the title of a paper, or "" if it has none or is too large.
func Title(text []byte) string { return paper.Parse(text).Title }

func (c *checker) checkOptional(b *Bundle, claims *claimSet) {
	known := map[string]bool{"claim": claims.wellFormed, "prereg": c.lacks(referencesFile)}
	if v, ok := c.loadJSON(referencesFile); ok {
		issues, references := referencesSchema.Check(v), examined(v, MaxReferences)
		known["prereg"] = references != nil
		checkLocalIDs(references, claims, &issues)
		c.report(referencesFile, issues)
		for _, reference := range each[wire.Object](references) {
			if id := reference.Str("id"); id != "" {
				b.References = append(b.References, id)
			}
			if id := reference.Str("id"); wire.IsID("goal", id) || wire.IsID("swarm", id) {
				if b.Supports == nil {
					b.Supports = map[string][]string{}
				}
				b.Supports[id] = reference.Strs("claims")
			}
		}
	}
	followed := claims.followed(b.References)
	if v, ok := c.loadJSON(deviationsFile); ok {
		issues, deviations := deviationsSchema.Check(v), examined(v, MaxDeviations)
		checkLocalIDs(deviations, claims, &issues)
		checkFollowed(deviations, followed, known, &issues)
		c.report(deviationsFile, issues)
	}
	if v, ok := c.loadJSON(materialsFile); ok {
		c.report(materialsFile, materialsSchema.Check(v))
	}
	if v, ok := c.loadJSON(externalFile); ok {
		c.report(externalFile, checkExternal(v, c.files))
	}
	if v, ok := c.loadJSON(withheldFile); ok {
		c.report(withheldFile, withheldSchema.Check(v))
	}
	if claims.measured() && !c.files.has(materialsFile) {
		b.MissingFiles = append(b.MissingFiles, materialsFile)
	}
	if len(followed) > 0 && !c.files.has(deviationsFile) {
		b.MissingFiles = append(b.MissingFiles, deviationsFile)
	}
}
