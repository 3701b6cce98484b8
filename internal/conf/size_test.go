package conf

import "testing"

func TestSizes(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0", "500GB": "500GB", " 500 gb": "500GB", "1.5TiB": "1536GiB", "1000MB": "1GB", "7B": "7B",
		"500": "", "500G": "", "1,5GB": "", "-1GB": "", "": "", "1e3GB": "", "99999999TB": "",
	} {
		var s Size
		if err := s.UnmarshalText([]byte(text)); (err != nil) != (want == "") || err == nil && s.String() != want {
			t.Errorf("%q gives %v, %v", text, s, err)
		}
	}
}
