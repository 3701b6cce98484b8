package bundle

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/vectors"
	"github.com/sjnode/sjnode/internal/wire"
)

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 47)) }

func anyClaim(string) bool { return true }

// declaring returns a bundle with one results file and the claims C0, C1, …. Each
// is a list of words: "R1.x" is a computation, "R1.x~0.1" one with a tolerance,
// "?R1.x" a measurement and "C0" a dependency.
func declaring(results string, claims ...string) content {
	c := dice().with("results/R1.json", results)
	var list []string
	for i, words := range claims {
		var evidence, dependencies []string
		for word := range strings.FieldsSeq(words) {
			if IsLocalID(word) {
				dependencies = append(dependencies, strconv.Quote(word))
				continue
			}
			word, measured := strings.CutPrefix(word, "?")
			name, tolerance, _ := strings.Cut(word, "~")
			item := `"produced_by":"code/run"`
			if measured {
				item = `"measured":"data/rolls.csv"`
				c[manifestFile] = dice().edit(manifestFile, `"fields"`, `"replication":{"needs":[{"kind":"lab","hours":1}],"days":1},"fields"`)[manifestFile]
			}
			if tolerance != "" {
				item += `,"tolerance":` + tolerance
			}
			evidence = append(evidence, fmt.Sprintf(`{"result":%q,%s}`, name, item))
		}
		list = append(list, fmt.Sprintf(`{"local_id":"C%d","type":"theoretical","core":true,"statement":"S%[1]d","evidence":[%s],"depends_on":[%s],"confidence":1}`,
			i, strings.Join(evidence, ","), strings.Join(dependencies, ",")))
	}
	return c.with(claimsFile, "["+strings.Join(list, ",")+"]")
}

// twinOf makes a twin, in which the claims of the given indexes are not eligible, and
// holds it to all that MakeTwin promises. It also returns the moved number's text.
func twinOf(t *testing.T, c content, seed int, fixed ...int) (*Twin, string) {
	t.Helper()
	b, issues := c.check(t)
	wantIssues(t, issues)
	twin, err := MakeTwin(b, c.read, func(id string) bool {
		return !slices.ContainsFunc(fixed, func(i int) bool { return b.Claims[i].ID == id })
	}, seeded(seed))
	must(t, err)
	if twin == nil {
		return nil, ""
	}
	before, after := c[twin.Path], string(twin.Data)
	again, issues := maps.Clone(c).with(twin.Path, after).check(t)
	wantIssues(t, issues)
	if again.Hash != twin.Bundle.Hash || again.Hash == b.Hash || twin.Bundle.Files.has(signatureFile) || !maps.Equal(b.Files, c.digests()) {
		t.Errorf("the twin's files are %v, and the source's %v", twin.Bundle.Files, b.Files)
	}

	start := 0
	for before[start] == after[start] {
		start++
	}
	const numeric = "0123456789+-.eE"
	start = len(strings.TrimRight(before[:start], numeric))
	rest := strings.TrimLeft(before[start:], numeric)
	text, ok := strings.CutSuffix(after[start:], rest)
	if !ok || parse(t, text) != twin.To || pointedAt(parse(t, before), twin.Pointer) != twin.From || pointedAt(parse(t, after), twin.Pointer) != twin.To {
		t.Fatalf("%q became %q, with %s from %v to %v", before, after, twin.Pointer, twin.From, twin.To)
	}

	var moved []int
	for i, claim := range b.Claims {
		other, computed := twin.Bundle.Claims[i], false
		for _, item := range each[wire.Object](claim.Value.List("evidence")) {
			name := item.Str("result")
			tolerance, _ := item["tolerance"].(float64)
			if from, to := claim.Results[name], other.Results[name]; !Agrees(from, to, 0) {
				computed = computed || item.Has("produced_by")
				if Agrees(from, to, tolerance) || Agrees(twin.From, twin.To, tolerance) {
					t.Errorf("%v and %v agree within %v", from, to, tolerance)
				}
			}
		}
		if computed {
			moved = append(moved, i)
		}
		if same := other.ID == claim.ID; other.ID != again.Claims[i].ID || computed && same || slices.Contains(fixed, i) && !same {
			t.Errorf("%s went from %s to %s", claim.LocalID, claim.ID, other.ID)
		}
	}
	if len(moved) == 0 || !slices.Equal(twin.Moved, moved) {
		t.Errorf("Moved is %v, want %v", twin.Moved, moved)
	}
	return twin, text
}

func pointedAt(v any, pointer string) any {
	for _, step := range strings.Split(pointer, "/")[1:] {
		if o, ok := v.(wire.Object); ok {
			v = o[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)]
		} else {
			i, _ := strconv.Atoi(step)
			v = v.([]any)[i]
		}
	}
	return v
}

func TestATwinKeepsTheNumbersManner(t *testing.T) {
	for _, c := range []struct{ number, tolerance, want string }{
		{"23", "0", `19|2\d`},
		{"9", "0", `[5-8]`},
		{"0", "0", `1`},
		{"1", "0", `0`},
		{"-1", "0", `-[2-5]`},
		{"-0", "0", `1`},
		{"-0.0", "0", `0\.[1-4]`},
		{"0.000", "0", `0\.00[1-4]`},
		{"1.0", "0", `0\.[6-9]`},
		{"100.0", "0", `[6-9]0\.0`},
		{"10000", "0", `1[1-4]000`},
		{"12.0", "0", `1\d\.0`},
		{"3.50", "0.1", `[2-4]\.\d0`},
		{"0.507297", "0", `0\.50\d{3}[1-9]`},
		{"0.99", "0.01", `0\.9[1-6]`},
		{"-0.99", "0.01", `-0\.9[1-6]`},
		{"0.01", "0.02", `0\.[01][1-9]`},
		{"0.5", "0.3", `0\.[19]`}, // only just inside its range
		{"0.5", "0.6", `[1-5]\.[1-9]`},
		{"7", "1e6", `\d{7}`},
		{"5.689702042843692e-10", "1e-13", `5\.\d{14}[1-9]e-10`},
		{"2.2e-16", "1e-12", `[2-8]\.[1-9]e-12`},
		{"9.9e-10", "1e-9", `\d\.[1-9]e-09`},
		{"2.5e-7", "1e-6", `\d\.[1-9]e-6`},
		{"1.50E+003", "0", `1\.\d0E\+003`},
		{"0.125E+03", "0", `0\.12[1-9]E\+03`},
		{"12.5e3", "0", `12\.[1-9]e3`},
		{"0.00e+00", "0", `[1-4]\.\d\de-02`},
		{"1e308", "0", `[1-9]e30\d`},
		{"1.7976931348623157e308", "0", `1\.79\d{14}e308`},
		{"5e-324", "0", `\de-323`},
		{"9007199254740992", "0", `[89]\d{15}`},
		{"9007199254740993", "1", `9007199\d{9}`},
		{"1.9999823893054558", "0.001", `[12]\.\d{15}[1-9]`},
		{"0.10000000000000001", "0", `0\.\d{17}`},
		{"3.14159265358979323846264338327", "1e-25", `3\.141592\d{23}`},
		{"1" + strings.Repeat("0", 30), "0", `1[1-4]0{29}`},

		{"1e308", "1.7e308", ""},
		{"1", "1.7976931348623157e308", ""},
		{"0e999999999", "0", ""},
		{"1e-99999999999999999999", "0", ""},
		{"0." + strings.Repeat("3", maxNumeralBytes), "0", ""},
	} {
		want := regexp.MustCompile(`\A(` + c.want + `)\z`)
		for seed := range 30 {
			if _, got := twinOf(t, declaring(`{"x":`+c.number+`}`, "R1.x~"+c.tolerance), seed); !want.MatchString(got) {
				t.Errorf("%.40s within %s became %q, want %s", c.number, c.tolerance, got, c.want)
				break
			}
		}
	}
}

func TestWhichNumberATwinMoves(t *testing.T) {
	const two, nested = `{"a":25,"b":35}`, `{"t":{"a":25,"b":[35,"45",null]},"z":55}`
	for name, c := range map[string]struct {
		content
		fixed []int
		want  string // every pointer that comes up, each with its moved claims
	}{
		"any result":             {declaring(two, "R1.a", "R1.b R1.a"), nil, "/a[0 1] /b[1]"},
		"no evidence":            {declaring(two, ""), nil, ""},
		"no number":              {declaring(`{"a":"1","b":[true,{}],"c":25}`, "R1.a R1.b"), nil, ""},
		"not a measurement":      {declaring(two, "?R1.a R1.b"), nil, "/b[0]"},
		"a measurement's reach":  {declaring(two, "R1.a", "?R1.a~9"), nil, "/a[0]"},
		"the loosest tolerance":  {declaring(two, "R1.a~1", "R1.a~9 R1.a"), nil, "/a[0 1]"},
		"none eligible":          {declaring(two, "R1.a"), []int{0}, ""},
		"shared with a fixed":    {declaring(two, "R1.a R1.b", "R1.a"), []int{1}, "/b[0]"},
		"measured by a fixed":    {declaring(two, "R1.a R1.b", "?R1.a"), []int{1}, "/b[0]"},
		"beneath a fixed":        {declaring(two, "C1", "C2", "R1.a", "R1.a R1.b"), []int{0}, "/b[3]"},
		"above a fixed":          {declaring(two, "R1.a", "R1.b C0"), []int{0}, "/b[1]"},
		"a dependent is unmoved": {declaring(two, "R1.a", "C0"), nil, "/a[0]"},
		"inside an object":       {declaring(nested, "R1.t"), nil, "/t/a[0] /t/b/0[0]"},
		"named inside and out":   {declaring(nested, "R1.t", "R1.t.b.0~9"), nil, "/t/a[0] /t/b/0[0 1]"},
		"a fixed inner number":   {declaring(nested, "R1.t", "R1.t.a"), []int{1}, "/t/b/0[0]"},
		"a fixed parent":         {declaring(nested, "R1.t", "R1.t.a R1.z"), []int{0}, "/z[1]"},
		"a dot in a member":      {declaring(`{"t":{"a.b":25,"a":{"b":35}}}`, "R1.t", "R1.t.a.b"), []int{1}, "/t/a.b[0]"},
		"escaped names":          {declaring(`{"\u0074":{"a\/~":25,"":35}}`, "R1.t"), nil, "/t/[0] /t/a~1~0[0]"},
		"an array on top":        {declaring(`[25,35]`, "R1.1"), nil, "/1[0]"},
		"Windows text":           {declaring("\ufeff{\r\n\t\"s\" : \"25\\\"\" ,\r\n\t\"a\" :\t25 \r\n}\r\n", "R1.a"), nil, "/a[0]"},
		"two files":              {declaring(two, "R1.a", "R2.c").with("results/R2.json", `{"c":45}`), nil, "/a[0] /c[1]"},
		"in range first":         {declaring(`{"a":0.5,"b":0.5}`, "R1.a~0.6 R1.b~0.3"), nil, "/b[0]"},
		"two tolerances first":   {declaring(`{"a":0.5,"b":0.5}`, "R1.a~0.3 R1.b~0.1"), nil, "/b[0]"},
		"the same length first":  {declaring(`{"a":5,"b":5}`, "R1.a~3 R1.b"), nil, "/b[0]"},
		"over a limit if moved":  {declaring(`{"a":5}`+strings.Repeat(" ", MaxResultsBytes-7), "R1.a~9"), nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			seen := map[string]bool{}
			for seed := range 30 {
				twin, _ := twinOf(t, c.content, seed, c.fixed...)
				if twin == nil {
					seen[""] = true
					break
				}
				seen[fmt.Sprint(twin.Pointer, twin.Moved)] = true
			}
			if got := strings.Join(slices.Sorted(maps.Keys(seen)), " "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestTwinsAreSpreadEvenly(t *testing.T) {
	c := declaring(`{"a":25,"t":[`+strings.Repeat("25,", 99)+`25]}`, "R1.a R1.t")
	headline, late, up := 0, 0, 0
	for seed := range 200 {
		twin, _ := twinOf(t, c, seed)
		if i, err := strconv.Atoi(strings.TrimPrefix(twin.Pointer, "/t/")); err != nil {
			headline++
		} else if i >= 50 {
			late++
		}
		if twin.To > twin.From {
			up++
		}
	}
	if headline < 70 || headline > 130 || late < 30 || late > 70 || up < 70 || up > 130 {
		t.Errorf("of 200, %d moved the lone figure, %d the table's second half, and %d went up", headline, late, up)
	}
}

func TestTwinsOfRandomNumbers(t *testing.T) {
	r := seeded(0)
	for seed := range 2000 {
		format := []struct {
			verb      byte
			precision int
		}{{'f', 0}, {'f', r.IntN(25)}, {'e', r.IntN(25)}, {'E', r.IntN(4)}, {'e', -1}, {'f', -1}}[r.IntN(6)]
		scale := math.Pow10(r.IntN(24) - 8)
		if format.verb != 'f' && r.IntN(4) == 0 {
			scale = math.Pow10(r.IntN(600) - 300)
		}
		number := strconv.FormatFloat(r.NormFloat64()*scale, format.verb, format.precision, 64)
		tolerance := float64(r.IntN(3)) * scale * math.Pow10(2-r.IntN(20))
		twin, text := twinOf(t, declaring(`{"y": `+number+`, "x": [`+number+" ]}\r\n", fmt.Sprint("R1.x.0~", tolerance), "R1.x", "C0", "R1.y"), seed, 3)
		if twin == nil {
			t.Errorf("%s within %v was not moved", number, tolerance)
			continue
		}
		from, to := numeralParts.FindStringSubmatch(number), numeralParts.FindStringSubmatch(text)
		if len(from[2]) != len(to[2]) || (from[3] == "") != (to[3] == "") || (twin.From < 0) != (twin.To < 0) {
			t.Errorf("%s became %s", number, text)
		}
		// A writer of shortest digits would change the decimal places with the magnitude.
		shifted := format.precision < 0 && tolerance > math.Abs(twin.From)/100
		if again := strconv.FormatFloat(twin.To, format.verb, format.precision, 64); again != text && !shifted {
			t.Errorf("%s became %s, which its writer would give as %s", number, text, again)
		}
		if tolerance < math.Abs(twin.From)/100 && Agrees(twin.From, twin.To, 2*tolerance) {
			t.Errorf("%s within %v became %s, which an honest run could match", number, tolerance, text)
		}
	}
}

func TestTwinsOfWholeBundles(t *testing.T) {
	run := func(t *testing.T, dir string) {
		folder, b, _ := checkFolder(t, dir)
		c := content{}
		for path := range b.Files {
			data, err := folder.Read(path, MaxInlineFile)
			must(t, err)
			c[path] = string(data)
		}
		for seed := range 20 {
			twin, text := twinOf(t, c, seed)
			if twin == nil || len(twin.Data) != len(c[twin.Path]) {
				t.Fatalf("got %+v", twin)
			}
			t.Logf("%s %s: %v to %s", twin.Path, twin.Pointer, twin.From, text)
		}
	}
	t.Run("example", func(t *testing.T) { run(t, "../../examples/birthday-collisions") })
	for _, name := range []string{"prime-counts", "pendulum-fit", "quadrature-chain"} {
		t.Run(name, func(t *testing.T) { run(t, vectors.Path(t, "bundles/"+name)) })
	}
}

func TestATwinOfANodesOwnFamily(t *testing.T) {
	c := dice().edit(manifestFile, `"written_by":"person"`, `"model_families":["local"],"models":["m"]`)
	b, issues, err := Check(c.digests(), c.read, Options{Families: []string{"local"}})
	must(t, err)
	wantIssues(t, issues)
	if twin, err := MakeTwin(b, c.read, anyClaim, seeded(0)); twin == nil {
		t.Errorf("no twin: %v", err)
	}
}

func TestNoTwinFromABadRead(t *testing.T) {
	c, failure := dice(), errors.New("no disk")
	b, _ := c.check(t)
	for failing := 1; ; failing++ {
		reads := 0
		twin, err := MakeTwin(b, func(path string, limit int64) ([]byte, error) {
			if reads++; reads == failing {
				return nil, failure
			}
			return c.read(path, limit)
		}, anyClaim, seeded(0))
		if reads < failing {
			break
		}
		if twin != nil || !errors.Is(err, failure) {
			t.Errorf("read %d failed: got %v, %v", failing, twin, err)
		}
	}
	if twin, err := MakeTwin(b, c.edit("results/R1.json", "3.50", "3.60").read, anyClaim, seeded(0)); twin != nil || err == nil {
		t.Errorf("another file: got %v, %v", twin, err)
	}
}
