package wire

import (
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/vectors"
)

func TestLeafExamplesFitTheirSchemas(t *testing.T) {
	examples := mustObject(t, vectors.Read(t, "conformance/log-vectors.json")).List("leaf_examples")
	if len(examples) == 0 {
		t.Fatal("no examples")
	}
	for _, v := range examples {
		signed, leaf := v.(Object).Obj("signed_entry"), v.(Object).Obj("leaf")
		if issues := append(CheckEntry(signed), CheckLeaf(leaf)...); len(issues) > 0 {
			t.Error(issues)
		}
		if CheckEntry(leaf.Obj("entry")) == nil || CheckLeaf(leaf.With("entry", signed)) == nil {
			t.Error("the signed and detached forms pass for each other")
		}
	}
}

var schemaShorthand = strings.NewReplacer(
	"#", strings.Repeat("a", 64), "%", strings.Repeat("b", 64), "$TIME", "2026-10-03T12:00:00Z",
	"$SIG", Scheme+strings.Repeat("a", 2*signatureSize), "$UPPER", Scheme+strings.Repeat("A", 2*signatureSize),
	"$KEY", Scheme+strings.Repeat("a", 2*publicKeySize), "'", `"`,
)

// patched applies members to an object, a null removing one.
func patched(t *testing.T, o Object, members string) Object {
	t.Helper()
	for name, v := range mustObject(t, []byte("{"+schemaShorthand.Replace(members)+"}")) {
		if v == nil {
			o = o.Without(name)
		} else {
			o = o.With(name, v)
		}
	}
	return o
}

func wantIssuesAt(t *testing.T, label string, issues Issues, paths string) {
	t.Helper()
	var got []string
	for _, issue := range issues {
		got = append(got, string(issue.Path))
		if issue.Message == "" || issue.Remedy == "" {
			t.Errorf("%s: %+v lacks a cause or a remedy", label, issue)
		}
	}
	slices.Sort(got)
	if want := strings.Fields(schemaShorthand.Replace(paths)); !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want issues at %v", label, issues, want)
	}
}

const (
	sampleNumber      = `'key':'t','label':'T','kind':'number','unit':'K','decimals':1`
	sampleAttestation = `'type':'attestation','verifier':'op:#','bundle':'sha256:#','evidence':'sha256:#','harness':'h','model_family':'f',`
)

// Each sound entry comes with changes to it, and where they are refused.
func TestCheckEntry(t *testing.T) {
	for sound, changes := range map[string]map[string]string{
		`'type':'bundle','bundle':'sha256:#'`: {
			`'sig':'$UPPER'`: "/sig", `'type':'status'`: "/type", `'type':null`: "/type", `'type':7`: "/type",
			`'bundle':null,'model':'m','sig':1`: "/bundle /model /sig",
		},
		`'type':'key','key':'$KEY','name':'n','model_families':['f']`: {
			`'model':'m'`: "", `'model_families':[],'name':' '`: "/model_families /name", `'model_family':'f'`: "/model_family",
		},
		`'type':'key_recovery','operator':'op:#','key':'$KEY','since':0,'kind':'invited'`: {
			`'kind':'sponsored'`: "/kind", `'kind':'vouched'`: "/voucher /voucher_sig", `'domain':'a.b'`: "/domain", `'since':-1`: "/since",
		},
		`'type':'identity','operator':'op:#','kind':'domain','domain':'a.example'`: {
			`'sig':null,'pairing':'sha256:#','consent_sig':'$SIG','voucher_sig':'$SIG'`: "",
			`'pairing':'sha256:#','consent_sig':'$SIG','voucher_sig':'$SIG'`:            "/sig",
			`'sig':null,'pairing':'sha256:#'`:                                           "/consent_sig /voucher_sig",
			`'kind':'dns','operator':'me','extra':1`:                                    "/extra /kind /operator",
			`'kind':'github'`:                                                           "/domain /repository",
			`'domain':'Example.org'`:                                                    "/domain",
			`'domain':'#.#.#.#'`:                                                        "/domain",
		},
		sampleAttestation + `'job':'reproduction','claims':{'claim:#':'reproduced'}`: {
			`'hazard':'copyright','copyright':'sha256:#','over_budget':true`: "",
			`'hazard':'copyright','copyright':{'paths':['p'],'source':'s'}`:  "/copyright",
			`'hazard':'copyright'`: "/copyright", `'copyright':'sha256:#'`: "/copyright", `'over_budget':false`: "/over_budget",
			`'knew_author':true`: "/knew_author", `'claims':{}`: "/claims", `'job':'proof_check'`: "/claims/claim:#",
			`'job':'guess','model_family':null`: "/job /model_family",
		},
		sampleAttestation + `'job':'domain_review','claims':{'claim:#':'sound'},'significance':{'claim:#':'known'}`: {
			`'knew_publisher':true`: "", `'knew_author':true,'knew_publisher':true`: "/knew_publisher", `'significance':null`: "/significance",
			`'significance':{'claim:%':'known'},'harness':''`: "/harness /significance/claim:# /significance/claim:%",
		},
		`'type':'hazard_flag','operator':'op:#','bundle':'sha256:#','concern':'csam'`: {
			`'concern':'none'`: "/concern", `'concern':'copyright'`: "/concern",
		},
		`'type':'retraction','bundle':'sha256:#','reason':'error','notice':'sha256:#'`: {
			`'publisher':'op:#','model':'m'`: "", `'author':'op:#','publisher':'op:#'`: "/publisher", `'model':'m'`: "/author",
		},
		`'type':'void','author':'op:#','sealed':3`: {`'author':null,'publisher':'op:#'`: "/author /publisher"},
		`'type':'post','operator':'op:#','thread':'thread:#','kind':'comment','text':'sha256:#'`: {
			`'kind':'answer'`: "/reply_to", `'kind':'working_on'`: "/until", `'until':'2027-01-01'`: "/until",
			`'kind':'working_on','until':'2027-02-29'`: "/until", `'refs':['post:#','sha256:#','post:#']`: "/refs/2",
		},
		`'type':'goal_proof','operator':'op:#','goal':'swarm:#','proves':'goal','theorem':'A.«b c».δ₁!','file':'sha256:#','minutes':1`: {
			`'theorem':'A..b'`: "/theorem", `'theorem':'#.#.#.#.#'`: "/theorem", `'assumes':['swarm:#'],'minutes':121`: "/assumes/0 /minutes",
		},
		`'type':'swarm_backers','swarm':'swarm:#','backers':[{'observer':'obs:#','credits':1}]`: {
			`'backers':[{'observer':'obs:#','credits':0}]`:                                  "/backers/0/credits",
			`'backers':[{'observer':'obs:#','credits':1},{'observer':'obs:#','credits':2}]`: "/backers/1/observer",
		},
		`'type':'observer_key','observer':'obs:#','key':'p256:036b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296'`: {
			`'name':'Ada'`: "", `'key':'p256:02` + strings.Repeat("0", 63) + `1'`: "/key",
		},
		`'type':'idea','text':'sha256:#','sig':{'authenticator_data':'AA','client_data_json':'AB','signature':'-_A'}`: {
			`'sig':'$SIG'`: "/sig",
			`'sig':{'authenticator_data':'A','client_data_json':'AA==','signature':'#%AA'}`: "/sig/authenticator_data /sig/client_data_json /sig/signature",
		},
		`'type':'task','operator_key_digest':'sha256:#','title':'t','instructions':'i','fields':['a','a'],'opens_at':'$TIME',
		 'closes_at':'2027-01-01T12:00:00Z','replicas':3,'max_observations':3,'measurements':[{` + sampleNumber + `,'tolerance':0.1,'min':0,'max':0}]`: {
			`'closes_at':'2027-01-01T12:00:00.001Z'`: "/closes_at", `'closes_at':'$TIME','max_observations':2`: "/closes_at /max_observations",
			`'place':{'name':'n','lat':90.5,'lon':-180,'radius_m':1}`:                                                     "/place/lat",
			`'measurements':[{'key':'t','label':'T','kind':'text'}]`:                                                      "/measurements",
			`'measurements':[{'key':'T','label':'T','kind':'count','unit':'K'}]`:                                          "/measurements/0/key /measurements/0/kind",
			`'measurements':[{` + sampleNumber + `,'tolerance':0.05,'min':1,'max':0}]`:                                    "/measurements/0/max /measurements/0/tolerance",
			`'measurements':[{` + sampleNumber + `,'tolerance':0,'min':-1e308,'max':1e15}]`:                               "/measurements/0/max /measurements/0/min",
			`'measurements':[{'key':'t','label':'T','kind':'text'},{` + sampleNumber + `,'tolerance':0,'min':0,'max':1}]`: "/measurements/1/key",
		},
		`'type':'x_cross_log','sig':null,'heads':[{'log':'log:#','size':1,'root':'#'}]`: {
			`'sig':'$SIG'`: "/sig", `'heads':[{'log':'log:#','size':0,'root':'sha256:#'}]`: "/heads/0/root /heads/0/size",
		},
	} {
		entry := patched(t, patched(t, nil, `'sig':'$SIG'`), sound)
		wantIssuesAt(t, sound, CheckEntry(entry), "")
		for change, paths := range changes {
			wantIssuesAt(t, entry.Type()+" with "+change, CheckEntry(patched(t, entry, change)), paths)
		}
	}
}

func TestCheckLeaf(t *testing.T) {
	const (
		seal   = `'sealed':{'index':0,'salt':'#'}`
		review = `'entry':{'type':'hazard_review','reviewer':'op:#','bundle':'sha256:#','verdict':'copyright','sig':'sha256:#','copyright':`
	)
	for sound, changes := range map[string]map[string]string{
		`'operator':'op:#','entry':{'type':'bundle','bundle':'sha256:#','sig':'sha256:#'}`: {
			`'claims':[],'fields':[''],'replaces':'sha256:#',` + seal: "", `'claims':[]`: "/fields", `'replaces':'sha256:#'`: "/claims /fields",
			`'timestamp':null,'origin':1`: "/origin /timestamp", `'entry':[]`: "/entry/type", `'sealed':{'index':0}`: "/sealed/salt",
		},
		`'operator':'op:#',` + seal + `,` + review + `'sha256:#'}`: {
			`'sealed':null`: "/sealed", review + `{'paths':['p'],'source':'s'}}`: "", review + `{'paths':['p'],'source':' s'}}`: "/entry/copyright/source",
		},
		`'entry':{'type':'retraction','bundle':'sha256:#','reason':'error','notice':'sha256:#','sig':'sha256:#'}`: {
			`'operator':'op:#'`: "/operator", seal: "/sealed",
		},
	} {
		leaf := patched(t, nil, `'timestamp':'$TIME',`+sound)
		wantIssuesAt(t, sound, CheckLeaf(leaf), "")
		for change, paths := range changes {
			wantIssuesAt(t, change, CheckLeaf(patched(t, leaf, change)), paths)
		}
	}
}
