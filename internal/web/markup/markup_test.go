package markup

import (
	"strings"
	"testing"
)

var study = Study{
	Result: func(name string) (string, bool) {
		value, ok := map[string]string{"R.a_b": "-1.5", "R.text": `*<b>}\`, "R.long": strings.Repeat("<", 200)}[name]
		return value, ok
	},
	File:   func(path string) string { return map[string]string{"a.svg": "/files/a.svg"}[path] },
	Figure: func(path string) string { return map[string]string{"a.png": "/figures/a.png"}[path] },
}

func TestPaper(t *testing.T) {
	for source, want := range map[string]string{
		"{{ R.a_b }}":                    `>-1.5</span>`,
		"`{{R.a_b}} &amp;`":              `>-1.5</span> &amp;amp;</code>`,
		"{{R.text}}":                     `>*&lt;b&gt;}\</span>`,
		"{{R.none}}":                     `<p>{{R.none}}</p>`,
		"$x^{{R.a_b}}$":                  `<msup><mi>x</mi><mrow><mo>−</mo><mn>1.5</mn></mrow></msup>`,
		"${{R.text}}$":                   `<mtext>*&lt;b&gt;}∖</mtext>`,
		`$\text{is {{R.text}}}$`:         "<mtext>is\u00a0*&lt;b&gt;}∖</mtext>",
		`$\unknown<$`:                    `<code class="tex">$\unknown&lt;$</code>`,
		"[a](doi:10.1000/x?y#z)":         `href="https://doi.org/10.1000/x%3Fy%23z">a</a>`,
		"[a](arxiv:2401.00001)":          `href="https://arxiv.org/abs/2401.00001"`,
		`[a](https://a.example/?"x "b")`: `href="https://a.example/?&#34;x">a</a> <code class="raw">b</code>`,
		"[a](https://a@b.example)":       `<p>a <code class="raw">https://a@b.example</code></p>`,
		"[a](/admin)":                    `<p>a <code class="raw">/admin</code></p>`,
		"![A](./a.png)":                  `src="/figures/a.png" alt="A"><figcaption>A</figcaption>`,
		"![A](a.svg)":                    `Image not shown: A <a href="/files/a.svg">`,
		"[unused]: hidden":               `<code>[unused]: hidden`,
		"a[^1]\n\n[^1]: b\n\nc":          `<p>c</p><div class="notes"><div id="note-1"><sup>1</sup><p>b</p>`,
		"[^unused]: b":                   `<sup>*</sup><p>b</p>`,
		"|a|\n|-:|\n|b|":                 `<td class="right">b</td>`,
		"## T\n### Methods\n#### Sub":    `<h2 id="section-1">Methods</h2><h3>Sub</h3>`,
	} {
		if got, _ := Paper([]byte(source), study); !strings.Contains(string(got), want) {
			t.Errorf("%q gives %s", source, got)
		}
	}
}

func TestOutputIsBounded(t *testing.T) {
	for _, source := range []string{
		"[a]: x" + strings.Repeat("x", 20_000) + "\n\n" + strings.Repeat("[a] ", 4000),
		strings.Repeat("{{R.long}}", 3000),
	} {
		if got, _ := Paper([]byte(source), study); len(got) > 2*growth*len(source) || !strings.Contains(string(got), "too large to show") {
			t.Errorf("%d bytes of %.20q give %d", len(source), source, len(got))
		}
	}
}

func TestTitle(t *testing.T) {
	if got := Title(`<b> $x$ $\no<$ $5`); got != `&lt;b&gt; <math><mrow><mi>x</mi></mrow></math> $\no&lt;$ $5` {
		t.Error(got)
	}
}

func TestPricesInATitleAreNotMath(t *testing.T) {
	for title, want := range map[string]string{
		"From $5 to $10":    "From $5 to $10",
		"A $5-$10 fee":      "A $5-$10 fee",
		"In US$ and in HK$": "In US$ and in HK$",
		"$5 for each $x$":   "$5 for each <math><mrow><mi>x</mi></mrow></math>",
	} {
		if got := Title(title); string(got) != want {
			t.Errorf("%q gives %s", title, got)
		}
	}
}

func TestATitleHidesNothing(t *testing.T) {
	for title, shown := range map[string]bool{
		"A *plain* `title` with $x$":        false,
		"A <!-- hidden -->":                 true,
		"*[A](hidden)*":                     true,
		"![A](hidden)":                      true,
		strings.Repeat("A", 300) + "hidden": true,
	} {
		got, _ := Paper([]byte("# "+title+"\n## Methods\n"), study)
		if strings.Contains(string(got), "hidden") != shown || !shown && strings.Contains(string(got), "plain") {
			t.Errorf("%.40q gives %s", title, got)
		}
	}
}
