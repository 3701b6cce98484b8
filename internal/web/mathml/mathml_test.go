package mathml

import (
	"encoding/xml"
	"errors"
	"io"
	"strings"
	"testing"
)

var converted = map[string]string{
	`x_i^2`:                                `<msubsup><mi>x</mi><mi>i</mi><mn>2</mn></msubsup>`,
	`x^23.5`:                               `<msup><mi>x</mi><mn>2</mn></msup><mn>3.5</mn>`,
	`\frac12`:                              `<mfrac><mn>1</mn><mn>2</mn></mfrac>`,
	`\sqrt[3]x`:                            `<mroot><mi>x</mi><mrow><mn>3</mn></mrow></mroot>`,
	`\sum_a^b`:                             `<munderover><mo>∑</mo><mi>a</mi><mi>b</mi></munderover>`,
	`\int_a`:                               `<msub><mo>∫</mo><mi>a</mi></msub>`,
	`f'`:                                   `<msup><mi>f</mi><mrow><mo>′</mo></mrow></msup>`,
	`a<\alpha`:                             `<mi>a</mi><mo>&lt;</mo><mi>α</mi>`,
	`\mathbb{RA}x`:                         `<mi>ℝ</mi><mi>𝔸</mi></mrow><mi>x</mi>`,
	`\left\{x\right.`:                      `<mrow><mo>{</mo><mrow><mi>x</mi></mrow></mrow>`,
	`\text{<b>5\%}`:                        `<mtext>&lt;b&gt;5%</mtext>`,
	`\text{a {\text{1e-7}}}`:               "<mtext>a\u00a01e-7</mtext>",
	`a\\[2pt]b`:                            `<mtr><mtd><mrow><mi>b</mi></mrow></mtd></mtr>`,
	`a\\ [2,3]`:                            `<mn>2</mn>`,
	`\begin{array}{l|r}a&b\end{array}`:     `<mi>b</mi>`,
	`x\tag{1}`:                             `<mtext>(1)</mtext></math>`,
	`\begin{pmatrix}1&2\\3\\\end{pmatrix}`: `<mtr><mtd><mrow><mn>3</mn></mrow></mtd></mtr></mtable><mo>)</mo>`,
}

func TestConvert(t *testing.T) {
	for tex, want := range converted {
		if got, _ := Convert(tex, false); !strings.Contains(got, want) {
			t.Errorf("%s gives %s", tex, got)
		}
	}
	for _, tex := range []string{
		`{x`, `x}`, `x^`, `x^1^2`, `\frac1`, `\`, `\href{a}{b}`, `\def\a{\a}\a`, `\left(x`, `\left<x\right>`, `x % hidden`, `\text{x`,
		`a\tag{hidden}\\b\tag{2}`, `\begin{array}{hidden}x\end{array}`, `\text{5 \textmu m}`, `\text{if $x^2$}`,
		`\begin{cases}x\end{matrix}`, `\begin{"x}\end{"x}`, strings.Repeat("{", 40) + strings.Repeat("}", 40), strings.Repeat("x", maxBytes+1),
	} {
		if got, ok := Convert(tex, false); ok {
			t.Errorf("%.40s gives %.100s", tex, got)
		}
	}
}

func FuzzOnlyMathComesOut(f *testing.F) {
	for tex := range converted {
		f.Add(tex)
	}
	elements := set("math mrow mi mn mo mtext mspace mfrac msqrt mroot msub msup msubsup munder mover munderover mtable mtr mtd")
	f.Fuzz(func(t *testing.T, tex string) {
		if strings.ContainsFunc(tex, func(r rune) bool { return r < ' ' || r >= 0xFFFD }) {
			return // XML has no such characters
		}
		got, _ := Convert(tex, true)
		for decoder := xml.NewDecoder(strings.NewReader(got)); ; {
			token, err := decoder.Token()
			if errors.Is(err, io.EOF) {
				return
			}
			if start, ok := token.(xml.StartElement); err != nil || ok && !elements[start.Name.Local] {
				t.Fatalf("%q gives %s: %v", tex, got, err)
			}
		}
	})
}
