package bundle

import "github.com/sjnode/sjnode/internal/wire"

var evidenceMap = wire.Map(wire.Text(MaxPathBytes), wire.DigestText, 0, MaxEvidenceFiles)

// ParseEvidenceMap reads the file that an entry's "evidence" names: its paths, with their
// digests. Its error is a [wire.Issues].
func ParseEvidenceMap(data []byte) (Files, error) {
	o, err := wire.ParseObject(data)
	if err != nil {
		return nil, err
	}
	if issues := append(evidenceMap.Check(o), CheckPortable(o.Names())...); len(issues) > 0 {
		return nil, issues
	}
	paths := Files{}
	for path := range o {
		paths[path] = o.Str(path)
	}
	if paths.Evidence() != wire.DigestBytes(data) {
		return nil, wire.Issues{{Message: "the map is not canonical"}}
	}
	return paths, nil
}
