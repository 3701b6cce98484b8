package bundle

import (
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

const doiPattern = `10\.[0-9]{4,9}/[^` + wire.SpaceClass + `]+`

var (
	ledgerKinds = []string{"claim", "task", "idea", "prereg", "thread", "post", "swarm", "goal"}

	ledgerReference = wire.Closed(wire.Members{"id": wire.ID(ledgerKinds...), "claims?": list(localID, 0, MaxClaims)})

	externalID = wire.Pattern(`an ID such as "doi:10.1000/182", "arxiv:2401.01234" or "pmid:12345", or one from the ledger; not a URL`,
		`doi:`+doiPattern+`|arxiv:([0-9]{4}\.[0-9]{4,5}|[a-z-]+(\.[A-Z]{2})?/[0-9]{7})(v[1-9][0-9]*)?|pmid:[1-9][0-9]{0,9}`)

	externalReference = wire.Closed(wire.Members{
		"id":      externalID,
		"title":   wire.Text(500),
		"authors": list(wire.Text(200), 1, 100),
		"year":    wire.Int(1, 9999),
		"claims?": list(localID, 0, MaxClaims),
	})

	referencesSchema = keyed("id", referenceSchema, 0, MaxReferences)

	materialsSchema = list(wire.Closed(wire.Members{
		"kind": wire.Enum("antibody", "cell_line", "organism", "sample", "chemical", "kit",
			"oligonucleotide", "plasmid", "instrument", "software", "other"),
		"name":     wire.Text(300),
		"source?":  wire.Text(200),
		"catalog?": wire.Text(100),
		"lot?":     wire.Text(100),
		"rrid?":    wire.Pattern(`an RRID with its prefix, such as "RRID:SCR_008394"`, `RRID:[A-Za-z][A-Za-z0-9_:.()-]{1,99}`),
		"details?": wire.Text(1000),
	}), 0, MaxMaterials)

	deviationsSchema = list(wire.Closed(wire.Members{
		"from":    wire.ID("claim", "prereg"),
		"kind":    wire.Enum("changed", "unstated"),
		"detail":  wire.Text(2000),
		"claims?": list(localID, 1, MaxClaims),
	}), 0, MaxDeviations)
)

// IsReference reports whether a text is an ID that a bundle can cite.
func IsReference(id string) bool {
	return len(externalID.Check(id)) == 0 || len(wire.ID(ledgerKinds...).Check(id)) == 0
}

func referenceSchema(v any, at wire.Pointer, issues *wire.Issues) {
	reference, _ := v.(wire.Object)
	kind, _, _ := strings.Cut(reference.Str("id"), ":")
	if !slices.Contains(ledgerKinds, kind) {
		externalReference(v, at, issues)
		return
	}
	ledgerReference(v, at, issues)
	if claims := reference.List("claims"); claims != nil && len(claims) == 0 && kind != "claim" {
		issues.Add(at.Member("claims"), "only a claim or an outside source can be cited just for comparison",
			"list the claims that it supports, or remove this member")
	}
}

// checkLocalIDs refuses a reference or deviation that is about no claim of the bundle.
func checkLocalIDs(items []any, claims *claimSet, issues *wire.Issues) {
	if len(claims.byLocalID) == 0 {
		return // claims.json is at fault, not these
	}
	for i, item := range each[wire.Object](items) {
		for j, name := range each[string](examined(item["claims"], MaxClaims)) {
			if IsLocalID(name) && claims.byLocalID[name] == nil {
				issues.Add(root.Index(i).Member("claims").Index(j), wire.Quote(name)+" is no claim's local_id", "write a local_id from "+claimsFile)
			}
		}
	}
}

// checkFollowed refuses a deviation from work that the bundle does not follow.
// known says, for claims and for plans, whether followed is complete.
func checkFollowed(deviations []any, followed, known map[string]bool, issues *wire.Issues) {
	for i, deviation := range each[wire.Object](deviations) {
		from := deviation.Str("from")
		if kind, _, _ := strings.Cut(from, ":"); known[kind] && wire.IsID(kind, from) && !followed[from] {
			issues.Add(root.Index(i).Member("from"), "the bundle does not follow "+from,
				`name a claim from the depends_on of a "replication" claim, or a pre-registration listed in `+referencesFile)
		}
	}
}
