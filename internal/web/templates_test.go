package web

import "testing"

func TestEveryPageParses(t *testing.T) {
	for name, parse := range templates {
		if parse().Lookup("layout") == nil {
			t.Errorf("%s has no layout", name)
		}
	}
	if templates["home"] == nil {
		t.Error("there are no pages")
	}
}
