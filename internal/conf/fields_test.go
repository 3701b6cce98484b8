package conf_test

import (
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/conf"
)

type everyKind struct {
	Name  string `toml:"name"`
	Inner struct {
		On    bool          `toml:"on"`
		Small uint8         `toml:"small"`
		Rate  float64       `toml:"rate"`
		Wait  conf.Duration `toml:"wait_time"`
	} `toml:"inner"`
	Cap    *int           `toml:"cap"`
	List   []string       `toml:"list"`
	Nets   []netip.Prefix `toml:"nets"`
	Pay    map[string]int `toml:"pay"`
	Tables []struct {
		URL string `toml:"url"`
	} `toml:"table"`
	Untagged int
}

func byKey(v *everyKind) map[string]conf.Field {
	fields := map[string]conf.Field{}
	for _, f := range conf.Fields(v) {
		fields[f.Key] = f
	}
	return fields
}

func TestEveryKindOfFieldIsSetAndPrintedAsTheFileHasIt(t *testing.T) {
	set := everyKind{List: []string{"old", "older", "oldest"}}
	fields, file := byKey(&set), ""
	cases := [][3]string{
		{"name", `a "b", \c`, `"a \u0022b\u0022, \u005Cc"`},
		{"inner.on", "true", "true"},
		{"inner.small", "255", "255"},
		{"inner.rate", "0.5", "0.5"},
		{"inner.wait_time", "90s", `"1m30s"`},
		{"cap", "-1", "-1"},
		{"list", "a, b", `["a", "b"]`},
		{"nets", `["10.0.0.0/8"]`, `["10.0.0.0/8"]`},
		{"pay", `{"a b" = 1, c = 2}`, `{"a b" = 1, c = 2}`},
		{"table", `[{url = "u"}]`, `[{url = "u"}]`},
	}
	if len(fields) != len(cases) || fields["inner.wait_time"].Variable() != "SJNODE_INNER_WAIT_TIME" || fields["cap"].Value() != nil {
		t.Fatalf("the fields are %v", fields)
	}
	for _, c := range cases {
		f := fields[c[0]]
		if err := f.Set(c[1]); err != nil || conf.Literal(f.Value()) != c[2] {
			t.Errorf("%s is %s, want %s: %v", f.Key, conf.Literal(f.Value()), c[2], err)
		}
		file += f.Key + " = " + conf.Literal(f.Value()) + "\n"
	}
	var read everyKind
	if err := conf.Decode("printed", []byte(file), &read); err != nil || !reflect.DeepEqual(read, set) {
		t.Errorf("read %+v, want %+v: %v", read, set, err)
	}
}

func TestABadValueIsExplainedAndChangesNothing(t *testing.T) {
	var v everyKind
	for _, c := range [][3]string{
		{"name", `"quoted"`, "leave them out"},
		{"name", "\xff", "not UTF-8"},
		{"inner.on", "yes", "true or false"},
		{"inner.on", "true\nname = 'x'", "true or false"},
		{"inner.small", "256", "whole number"},
		{"inner.rate", "1,5", "a number"},
		{"inner.wait_time", "2", "not a duration"},
		{"list", "", "[] for none"},
		{"list", "a,,b", "a list"},
		{"nets", "10.0.0.0/99", "a list"},
		{"table", `[{uri = "u"}]`, `such as [{url = ""}]`},
	} {
		if err := byKey(&v)[c[0]].Set(c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s=%q: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
	if !reflect.DeepEqual(v, everyKind{}) {
		t.Errorf("it became %+v", v)
	}
}
