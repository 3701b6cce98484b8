// Package mathml turns the common part of TeX's math into MathML Core. It has no macros,
// and writes no element or attribute that the input chose, so any input is safe to give it.
package mathml

import (
	"html"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxBytes = 4096
	maxDepth = 32
)

var (
	rowGap  = regexp.MustCompile(`^\[-?[\d.]+ ?(pt|em|ex|mm|cm)\]`)
	columns = regexp.MustCompile(`^[lcr|\x{a0}]*$`)
)

// Convert returns a math element, or false if the TeX is malformed, too large, or uses
// something unknown. Half a formula could mislead, so there is no partial result.
func Convert(tex string, display bool) (string, bool) {
	if len(tex) > maxBytes {
		return "", false
	}
	p := &parser{rest: tex}
	rows := p.rows()
	if p.failed || p.rest != "" {
		return "", false
	}
	body := rows[0][0]
	if len(rows) > 1 || len(rows[0]) > 1 {
		body = table(rows, "aligned")
	}
	if p.tag != "" {
		body += `<mspace width="2em"></mspace>` + leaf("mtext", "("+p.tag+")")
	}
	if display {
		return `<math display="block">` + body + "</math>", true
	}
	return "<math>" + body + "</math>", true
}

type parser struct {
	rest, tag, font string
	depth           int
	failed          bool
}

func element(name, inner string) string { return "<" + name + ">" + inner + "</" + name + ">" }

func leaf(name, text string) string { return element(name, html.EscapeString(text)) }

func (p *parser) fail() string {
	p.failed, p.rest = true, ""
	return ""
}

// peek returns the next command or character, or "" at the end.
func (p *parser) peek() string {
	p.rest = strings.TrimLeft(p.rest, " \t\r\n")
	_, n := utf8.DecodeRuneInString(p.rest)
	if strings.HasPrefix(p.rest, `\`) {
		for n < len(p.rest) && 'a' <= p.rest[n]|0x20 && p.rest[n]|0x20 <= 'z' {
			n++
		}
		if n == 1 {
			_, size := utf8.DecodeRuneInString(p.rest[1:])
			n += size
		}
	}
	return p.rest[:n]
}

func (p *parser) next() string {
	token := p.peek()
	p.rest = p.rest[len(token):]
	return token
}

func (p *parser) take(token string) bool { return p.peek() == token && p.next() == token }

func (p *parser) expect(token string) {
	if !p.take(token) {
		p.fail()
	}
}

// raw reads a group in braces as text.
func (p *parser) raw() string {
	p.expect("{")
	for i, open := 0, 1; i < len(p.rest); i++ {
		switch p.rest[i] {
		case '\\':
			// Any other command would be printed by its name, as if that were the text.
			if i++; !strings.HasPrefix(p.rest[i:], "text{") && strings.IndexAny(p.rest[i:], `%&_#${} `) != 0 {
				return p.fail()
			}
		case '$':
			return p.fail()
		case '{':
			open++
		case '}':
			if open--; open == 0 {
				text := p.rest[:i]
				p.rest = p.rest[i+1:]
				return textEscapes.Replace(text)
			}
		}
	}
	return p.fail()
}

// rows reads cells between & and \\.
func (p *parser) rows() [][]string {
	rows := [][]string{{p.row("")}}
	for last := 0; ; last = len(rows) - 1 {
		switch {
		case p.take("&"):
			rows[last] = append(rows[last], p.row(""))
		case !p.take(`\\`):
			return rows
		default:
			if p.rest = p.rest[len(rowGap.FindString(p.rest)):]; p.peek() != `\end` && p.peek() != "" {
				rows = append(rows, []string{p.row("")})
			}
		}
	}
}

func table(rows [][]string, class string) string {
	var b strings.Builder
	for _, cells := range rows {
		b.WriteString("<mtr><mtd>" + strings.Join(cells, "</mtd><mtd>") + "</mtd></mtr>")
	}
	return `<mtable class="` + class + `">` + b.String() + "</mtable>"
}

func (p *parser) row(until string) string {
	var b strings.Builder
	for {
		switch p.peek() {
		case "", until, "}", "&", `\\`, `\right`, `\end`:
			return element("mrow", b.String())
		}
		b.WriteString(p.scripted())
	}
}

func (p *parser) scripted() string {
	token, base := p.peek(), "<mrow></mrow>"
	if token != "^" && token != "_" {
		base = p.atom(true)
	}
	name := strings.TrimPrefix(token, `\`)
	var under, over, primes string
	for more := true; more; {
		switch {
		case under == "" && p.take("_"):
			under = p.atom(false)
		case over == "" && p.take("^"):
			over = p.atom(false)
		case p.take("'"):
			primes += "′"
		default:
			more = p.take(`\limits`) || p.take(`\nolimits`)
		}
	}
	if primes != "" {
		over = element("mrow", leaf("mo", primes)+over)
	}
	if (under != "" || over != "") && (p.peek() == "^" || p.peek() == "_") {
		return p.fail()
	}
	names := [...]string{"msub", "msup", "msubsup"}
	if name != token && (large[name] != "" && !strings.HasSuffix(name, "int") || limits[name]) {
		names = [...]string{"munder", "mover", "munderover"}
	}
	switch {
	case under != "" && over != "":
		base = element(names[2], base+under+over)
	case over != "":
		base = element(names[1], base+over)
	case under != "":
		base = element(names[0], base+under)
	}
	if name != token && (functions[name] || name == "operatorname") {
		if base = space("0.17em") + base; p.peek() != "(" {
			base += space("0.17em")
		}
	}
	return base
}

func space(width string) string { return `<mspace width="` + width + `"></mspace>` }

// atom returns exactly one element. As an argument, a number gives only its first digit.
func (p *parser) atom(whole bool) string {
	if p.depth++; p.depth > maxDepth {
		return p.fail()
	}
	defer func() { p.depth-- }()
	token := p.next()
	r, _ := utf8.DecodeRuneInString(token)
	switch {
	case token == "" || strings.Contains("}&^_#%$", token):
		return p.fail()
	case r == '\\':
		return p.command(token[1:])
	case r == '{':
		inner := p.row("")
		p.expect("}")
		return inner
	case '0' <= r && r <= '9':
		for whole && p.rest != "" && (isDigit(p.rest[0]) || p.rest[0] == '.' && len(p.rest) > 1 && isDigit(p.rest[1])) {
			token, p.rest = token+p.rest[:1], p.rest[1:]
		}
		return leaf("mn", styled(token, p.font))
	case unicode.IsLetter(r):
		return p.letter(token)
	case r == '~':
		return space("0.33em")
	case r == '-':
		return leaf("mo", "−")
	case r == '/':
		return `<mo lspace="0" rspace="0">/</mo>`
	}
	return operator(token)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (p *parser) letter(text string) string {
	if r, _ := utf8.DecodeRuneInString(text); p.font == "mathrm" || unicode.Is(unicode.Greek, r) && unicode.IsUpper(r) {
		return `<mi mathvariant="normal">` + html.EscapeString(text) + "</mi>"
	}
	return leaf("mi", styled(text, p.font))
}

// operator keeps a bracket from growing, as it does not in TeX without \left.
func operator(text string) string {
	if strings.Contains(brackets, text) {
		return `<mo stretchy="false" lspace="0" rspace="0">` + text + "</mo>"
	}
	return leaf("mo", text)
}

func (p *parser) fence() string {
	token := p.next()
	if name, ok := strings.CutPrefix(token, `\`); ok {
		token = operators[name]
	}
	if token == "." {
		return ""
	} else if token == "" || !strings.Contains(brackets, token) {
		return p.fail()
	}
	return leaf("mo", token)
}

func (p *parser) command(name string) string {
	switch name {
	case "frac", "dfrac", "tfrac":
		return element("mfrac", p.atom(false)+p.atom(false))
	case "binom":
		return `<mrow><mo>(</mo><mfrac linethickness="0">` + p.atom(false) + p.atom(false) + "</mfrac><mo>)</mo></mrow>"
	case "sqrt":
		if !p.take("[") {
			return element("msqrt", p.atom(false))
		}
		index := p.row("]")
		p.expect("]")
		return element("mroot", p.atom(false)+index)
	case "overset", "stackrel", "underset":
		script, name := p.atom(false), map[bool]string{true: "munder", false: "mover"}[name == "underset"]
		return element(name, p.atom(false)+script)
	case "underline":
		return `<munder accentunder="true">` + p.atom(false) + "<mo>_</mo></munder>"
	case "text", "textrm", "textit", "textbf", "texttt", "mbox":
		return leaf("mtext", p.raw())
	case "operatorname":
		return `<mi mathvariant="normal">` + html.EscapeString(p.raw()) + "</mi>"
	case "mathrm", "mathit", "mathbf", "boldsymbol", "mathbb", "mathcal", "mathfrak", "mathsf", "mathtt":
		defer func(outer string) { p.font = outer }(p.font)
		p.font = name
		return p.atom(false)
	case "left":
		inner := p.fence() + p.row("")
		p.expect(`\right`)
		return element("mrow", inner+p.fence())
	case "big", "Big", "bigg", "Bigg", "bigl", "bigr", "Bigl", "Bigr":
		return p.atom(false)
	case "begin":
		return p.environment()
	case "pmod":
		return element("mrow", space("0.5em")+operator("(")+"<mi>mod</mi>"+space("0.33em")+p.atom(false)+operator(")"))
	case "tag":
		if p.tag != "" { // only one is shown
			return p.fail()
		}
		p.tag = p.raw()
		return "<mrow></mrow>"
	case "displaystyle", "textstyle", "nonumber", "notag", "!":
		return "<mrow></mrow>"
	}
	switch {
	case letters[name] != "":
		return p.letter(letters[name])
	case operators[name] != "":
		return operator(operators[name])
	case large[name] != "":
		return leaf("mo", large[name])
	case limits[name]:
		return `<mo movablelimits="true" lspace="0.17em" rspace="0.17em">` + name + "</mo>"
	case functions[name]:
		return leaf("mi", name)
	case accents[name] != "":
		return `<mover accent="true">` + p.atom(false) + leaf("mo", accents[name]) + "</mover>"
	case spaces[name] != "":
		return space(spaces[name])
	}
	return p.fail()
}

func (p *parser) environment() string {
	name := p.raw()
	e, known := environments[strings.TrimSuffix(name, "*")]
	if name == "array" && !columns.MatchString(p.raw()) { // which is not shown, so it must hold no words
		return p.fail()
	}
	inner := table(p.rows(), e.class)
	if p.expect(`\end`); !known || p.raw() != name {
		return p.fail()
	}
	if e.open != "" {
		inner = leaf("mo", e.open) + inner
	}
	if e.close != "" {
		inner += leaf("mo", e.close)
	}
	return element("mrow", inner)
}
