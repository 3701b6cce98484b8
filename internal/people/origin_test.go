package people

import "testing"

func TestOriginOf(t *testing.T) {
	for address, want := range map[string]string{
		"https://Node.Example.org:443/": "https://node.example.org", "https://node.example.org:8443": "https://node.example.org:8443",
		"http://127.0.0.1:7447": "http://localhost:7447", "http://[::]:7447": "http://localhost:7447", "http://a.localhost:80": "http://a.localhost",
		"": "", "http://node.example.org": "", "https://192.0.2.1": "", "https://example.org/node": "", "ftp://localhost": "", "https://a;b.example": "",
	} {
		if got, err := OriginOf(address); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q, %v; want %q", address, got, err, want)
		}
	}
}
