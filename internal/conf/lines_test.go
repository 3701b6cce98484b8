package conf

import "testing"

func TestLinesFindsEveryKey(t *testing.T) {
	lines := LinesOf([]byte(`# a comment
Days = 3
nodes = [
  "a",
  "b",
]
inline = [
  { x = 1 },
  { x = 2, y.z = 3 },
]
[rules]
pay.screen = 1
[[agents]]
name = "one"
[[agents]]
"name" = "two"
[agents.options]
greed = 1
[[sweep.vary]]
setting = "days"
`))
	for key, want := range map[string]int{
		"days": 2, "nodes": 3, "nodes.2": 5, "inline.2.y.z": 9, "inline.1.x": 8, "rules.pay.screen": 12, "agents.1.name": 14, "agents.2.name": 16,
		"agents.2.options.greed": 18, "sweep.vary.1.setting": 20, "agents.2.count": 15, "rules.screens": 11, "absent": 1,
	} {
		if got := lines.Near(key); got != want {
			t.Errorf("%s is on line %d, not %d", key, want, got)
		}
	}
}
