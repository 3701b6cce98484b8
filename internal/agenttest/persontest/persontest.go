// Package persontest is a person's browser and passkeys, for tests that speak to a node's site
// directly. Its authenticator makes what a real one does, byte for byte.
package persontest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-webauthn/webauthn/protocol/webauthncbor"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/wire"
)

// The flags of authenticator data.
const (
	Present  = 0x01
	Verified = 0x04
	attested = 0x40
)

var encode = base64.RawURLEncoding.EncodeToString

// A Passkey answers for any site that asks.
type Passkey struct {
	// Origin and Flags are what it says; with none, the person's origin, and Present and Verified.
	Origin string
	Flags  byte
	Count  uint32

	key  *ecdsa.PrivateKey
	id   []byte
	user string
}

// NewPasskey returns one that no site knows.
func NewPasskey() *Passkey {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return &Passkey{key: key, id: []byte(rand.Text())}
}

func (k *Passkey) point() (x, y []byte) {
	point, _ := k.key.PublicKey.Bytes()
	return point[1:33], point[33:]
}

// Public returns the key as a log writes it.
func (k *Passkey) Public() string {
	x, y := k.point()
	return wire.PasskeyScheme + hex.EncodeToString(append([]byte{2 + y[31]&1}, x...))
}

// Answer returns what the site's script sends for some options.
func (k *Passkey) Answer(origin string, options wire.Object) string {
	if k.Origin != "" {
		origin = k.Origin
	}
	flags, kind := k.Flags, "webauthn.get"
	if flags == 0 {
		flags = Present | Verified
	}
	if options.Has("user") {
		flags, kind, k.user = flags|attested, "webauthn.create", options.Obj("user").Str("id")
	}
	k.Count++
	site, _ := url.Parse(origin)
	party := sha256.Sum256([]byte(site.Hostname()))
	data := binary.BigEndian.AppendUint32(append(party[:], flags), k.Count)
	client := wire.Canonical(wire.Object{"type": kind, "challenge": options.Str("challenge"), "origin": origin, "crossOrigin": false})
	response := wire.Object{"clientDataJSON": encode(client)}
	if options.Has("user") {
		x, y := k.point()
		cose, _ := webauthncbor.Marshal(map[int]any{1: 2, 3: -7, -1: 1, -2: x, -3: y})
		data = slices.Concat(data, make([]byte, 16), []byte{0, byte(len(k.id))}, k.id, cose)
		attestation, _ := webauthncbor.Marshal(map[string]any{"fmt": "none", "attStmt": map[string]any{}, "authData": data})
		response["attestationObject"] = encode(attestation)
	} else {
		clientHash := sha256.Sum256(client)
		hash := sha256.Sum256(slices.Concat(data, clientHash[:]))
		signature, _ := ecdsa.SignASN1(rand.Reader, k.key, hash[:])
		response["authenticatorData"], response["signature"], response["userHandle"] = encode(data), encode(signature), k.user
	}
	return string(wire.Canonical(wire.Object{"id": encode(k.id), "rawId": encode(k.id), "type": "public-key", "response": response}))
}

// A Person has one browser, with its cookies.
type Person struct {
	Origin  string
	Passkey *Passkey
	// Site is what the browser says of where a form came from.
	Site   string
	Client *http.Client
	// Last is the form that was last sent.
	Last url.Values
}

type direct func() http.Handler

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder, arrived := httptest.NewRecorder(), httptest.NewRequestWithContext(r.Context(), r.Method, r.URL.String(), r.Body)
	arrived.Header = r.Header
	d().ServeHTTP(recorder, arrived)
	return recorder.Result(), nil
}

// New returns a person with a passkey and no account. With a nil site, requests go over the network.
func New(origin string, site func() http.Handler) *Person {
	jar, _ := cookiejar.New(nil)
	p := &Person{Origin: origin, Passkey: NewPasskey(), Site: "same-origin", Client: &http.Client{Jar: jar}}
	if site != nil {
		p.Client.Transport = direct(site)
	}
	return p
}

func (p *Person) send(method, address string, form url.Values) agenttest.Reply {
	if strings.HasPrefix(address, "/") {
		address = p.Origin + address
	}
	request, err := http.NewRequest(method, address, strings.NewReader(form.Encode())) //nolint:noctx // the test's own deadline bounds it
	if err != nil {
		return agenttest.Reply{Body: []byte(err.Error())}
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Sec-Fetch-Site", p.Site)
	response, err := p.Client.Do(request)
	if err != nil {
		return agenttest.Reply{Body: []byte(err.Error())}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	o, _ := wire.ParseObject(body)
	return agenttest.Reply{Object: o, Status: response.StatusCode, Body: body}
}

// Get reads a page, by its path or its URL.
func (p *Person) Get(address string) agenttest.Reply { return p.send(http.MethodGet, address, nil) }

var hidden = regexp.MustCompile(`<input type="hidden" name="([a-z]+)" value="([^"]*)">`)

// Hidden returns the values of a page's hidden fields of one name.
func Hidden(page agenttest.Reply, name string) (values []string) {
	for _, match := range hidden.FindAllSubmatch(page.Body, -1) {
		if string(match[1]) == name {
			values = append(values, string(match[2]))
		}
	}
	return values
}

// form has fields, given as names and values in turn, and the session's proof unless they have one.
func (p *Person) form(fields []string) url.Values {
	form := url.Values{}
	for pair := range slices.Chunk(fields, 2) {
		form.Add(pair[0], pair[1])
	}
	if !form.Has("proof") {
		form["proof"] = Hidden(p.Get("/account"), "proof")
	}
	return form
}

// Post sends a form, and returns the page that it leads to.
func (p *Person) Post(path string, fields ...string) agenttest.Reply {
	p.Last = p.form(fields)
	return p.Again(path)
}

// Again sends the last form once more, as it was.
func (p *Person) Again(path string) agenttest.Reply { return p.send(http.MethodPost, path, p.Last) }

// Sign sends a form that needs the passkey, as the site's script does.
func (p *Person) Sign(path string, fields ...string) agenttest.Reply {
	options := p.Post(path, fields...)
	if !options.Has("publicKey") {
		return options
	}
	p.Last.Set("credential", p.Passkey.Answer(p.Origin, options.Obj("publicKey")))
	return p.Again(path)
}
