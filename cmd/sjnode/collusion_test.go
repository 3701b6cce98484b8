//go:build unix

package main_test

import "testing"

func TestCollusionAuditListsWhoCheckedWhom(t *testing.T) {
	c := newCrew(t, 0, "a")
	c.run("a")
	author := c.invite("author", "a")
	c.publishShell("author", "study", map[string]string{"code/mark": "mark"})
	if audit := c.json(0, "collusion"); audit.Uint("pairs_tested") != 0 || audit.List("pairs") == nil {
		t.Errorf("got %v", audit)
	}
	c.take(c.hire()).pass()
	audit := c.json(0, "collusion", "--all", "--host", "a")
	if pairs := objects(audit, "pairs"); audit.Str("host_name") != "a" || len(pairs) != 1 || pairs[0].Str("checked") != author || pairs[0].Uint("for") != 1 {
		t.Errorf("got %v", audit)
	}
	c.says(c.text(0, "collusion", "--all"), "PAIRS TESTED", author, "1-0", "accuses nobody")
	c.fails(1, "not_found", "no member", "collusion", "--host", "nobody")
}
