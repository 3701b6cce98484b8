package outside

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"
)

func TestOnlyPublicAddressesAreAllowed(t *testing.T) { // nothing is dialled
	for want, addresses := range map[bool]string{
		true: "1.1.1.1 100.128.0.1 172.32.0.1 2606:4700::1 ::ffff:1.1.1.1",
		false: "0.0.0.0 0.1.2.3 127.0.0.2 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 " +
			":: ::1 ::ffff:10.0.0.1 ::10.0.0.1 fe80::1 fe80::1%lo fc00::1 fec0::1 ff02::1 64:ff9b::a00:1 2002:a00:1:: 2001::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isPublic(netip.AddrPortFrom(netip.MustParseAddr(address), 443)) != want {
				t.Errorf("%s is public: %v", address, !want)
			}
		}
	}
}

func TestFetch(t *testing.T) {
	const data = "1,2,3\n"
	var reached atomic.Int32
	private := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reached.Add(1)
		_, _ = io.WriteString(w, data)
	}))
	defer private.Close()
	public := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch hops, _ := strconv.Atoi(r.URL.Path[1:]); {
		case r.URL.Query().Has("to"):
			http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusTemporaryRedirect)
		case hops > 0:
			http.Redirect(w, r, fmt.Sprint("/", hops-1), http.StatusFound)
		case r.URL.Path == "/endless":
			for _, err := io.WriteString(w, data); err == nil; _, err = io.WriteString(w, data) {
			}
		case r.URL.Path == "/gone":
			http.NotFound(w, r)
		default:
			_, _ = io.WriteString(w, map[string]string{"/0": data, "/short": "1", "/other": "1,2,4\n"}[r.URL.Path])
		}
	}))
	defer public.Close()
	trusting := Fetcher{tls: public.Client().Transport.(*http.Transport).TLSClientConfig}
	f := Fetcher{tls: trusting.tls, allow: func(a netip.AddrPort) bool { return a.String() == public.Listener.Addr().String() }}
	pointer := func(url string) Pointer {
		return Pointer{"data/a", url, wire.DigestBytes([]byte(data)), int64(len(data))}
	}
	for url, want := range map[string]string{
		public.URL + "/10": "", public.URL + "/11": "more than 10 times", public.URL + "/endless": "more than the 6 bytes", public.URL + "/short": "it has 1 bytes",
		public.URL + "/other": "digest", public.URL + "/gone": "404", public.URL + "/?to=" + private.URL: "private address",
		public.URL + "/?to=" + strings.Replace(public.URL, "https", "http", 1): "not https", strings.Replace(public.URL, "https", "http", 1): "only https",
	} {
		dir := t.TempDir()
		_, err := f.Fetch(t.Context(), pointer(url), dir)
		if kept, _ := os.ReadDir(dir); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) || (len(kept) == 1) != (want == "") {
			t.Errorf("%s: got %v and %v, want %q", url, err, kept, want)
		}
	}
	for _, host := range []string{"127.0.0.1", "localhost", "0x7f.1"} {
		if _, err := trusting.Fetch(t.Context(), pointer(strings.Replace(private.URL, "127.0.0.1", host, 1)), t.TempDir()); !strings.Contains(fmt.Sprint(err), "private address") {
			t.Errorf("%s: %v", host, err)
		}
	}
	for held, usable := range map[string]bool{data: true, "wrong\n": false} {
		dir, p := t.TempDir(), pointer(private.URL)
		_ = os.WriteFile(filepath.Join(dir, wire.Hex(p.Digest)), []byte(held), 0o600)
		if _, err := f.Fetch(t.Context(), p, dir); (err == nil) != usable {
			t.Errorf("%q at hand: %v", held, err)
		}
	}
	if reached.Load() > 0 {
		t.Error("the private server was reached")
	}
}

func catalogue(t *testing.T, replies map[string]string) Catalogue {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch reply, ok := replies[r.URL.Path]; {
		case r.URL.RawQuery != "api_key=secret" || reply == "busy":
			w.WriteHeader(http.StatusTooManyRequests)
		case !ok:
			http.NotFound(w, r)
		default:
			_, _ = io.WriteString(w, reply)
		}
	}))
	t.Cleanup(server.Close)
	return Catalogue(server.URL + "/?api_key=secret")
}

func TestMaterials(t *testing.T) {
	c := catalogue(t, map[string]string{
		"/RRID:CVCL_1.json": `{"hits":{"hits":[{"_source":{"item":{"name":"Other"},"rrid":{"curie":"RRID:CVCL_9"}}},{"_source":{"item":{"name":"HeLa"},
			"rrid":{"curie":"rrid:cvcl_1","properCitation":"(RRID:CVCL_1)"},"issues":{"global":[{"issue":"Problematic","comments":"Contaminated."}],"indirect":[{"issue":"Discontinued"}]}}}]}}`,
		"/RRID:AB_2.json": `{"hits":{"hits":[]}}`, "/RRID:AB_4.json": "busy", "/RRID:AB_5.json": "<html>",
	})
	got := c.Materials(t.Context(), []string{"RRID:CVCL_1", "RRID:AB_2", "RRID:AB_3", "RRID:AB_4", "RRID:AB_5"})
	if want := (Record{ID: "RRID:CVCL_1", Status: "found", Name: "HeLa", Citation: "(RRID:CVCL_1)", Problems: []string{"Contaminated."}, Notes: []string{"Discontinued"}}); !reflect.DeepEqual(got[0], want) {
		t.Errorf("got %+v", got[0])
	}
	if statuses := fmt.Sprint(got[1].Status, got[2].Status, got[3].Status, got[4].Status); statuses != "unknownunknownunreachableunreachable" {
		t.Errorf("got %+v", got)
	}
	if many := c.Materials(t.Context(), make([]string, maxLookups+1)); many[maxLookups-1].Status != "unknown" || many[maxLookups].Status != "skipped" {
		t.Errorf("got %+v", many[maxLookups-1:])
	}
}

func TestWorks(t *testing.T) {
	const work = `{"id":"W1","title":"On Things: a Study","publication_year":2020,"is_retracted":%v,"authorships":[{"author":{"display_name":"A. Author"}}],
		"abstract_inverted_index":{"are":[1],"Things":[0],"things":[2,99999999]},"open_access":{"oa_url":null}}`
	c := catalogue(t, map[string]string{
		"/works/doi:10.1000/a?b#c": fmt.Sprintf(work, false), "/works/doi:10.48550/arXiv.2101.00001": fmt.Sprintf(work, true), "/works/pmid:7": "{}",
	})
	got := c.Works(t.Context(), []Work{{"doi:10.1000/a?b#c", "On things - a study", 2021}, {"arxiv:2101.00001v2", "Else", 2010}, {"pmid:7", "", 1}, {"pmid:8", "", 1}})
	if r := got[0]; r.Status != "found" || r.Abstract != "Things are things" || len(r.Problems) > 0 || r.Authors[0] != "A. Author" {
		t.Errorf("got %+v", r)
	}
	if len(got[1].Problems) != 3 || got[2].Status != "unreachable" || got[3].Status != "unknown" || Catalogue(Off).Works(t.Context(), []Work{{}})[0].Status != "skipped" {
		t.Errorf("got %+v", got[1:])
	}
}
