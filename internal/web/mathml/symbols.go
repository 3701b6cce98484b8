package mathml

import "strings"

const brackets = "()[]{}|‖⟨⟩⌊⌋⌈⌉"

var (
	letters = pairs(`alpha α beta β gamma γ delta δ epsilon ϵ varepsilon ε zeta ζ eta η theta θ vartheta ϑ iota ι kappa κ
		lambda λ mu μ nu ν xi ξ pi π rho ρ sigma σ tau τ upsilon υ phi ϕ varphi φ chi χ psi ψ omega ω Gamma Γ Delta Δ Theta Θ
		Lambda Λ Xi Ξ Pi Π Sigma Σ Upsilon Υ Phi Φ Psi Ψ Omega Ω infty ∞ partial ∂ nabla ∇ ell ℓ hbar ℏ emptyset ∅ varnothing ∅
		aleph ℵ Re ℜ Im ℑ top ⊤ bot ⊥ % % $ $ # # _ _ ldots … dots … cdots ⋯ vdots ⋮ ddots ⋱`)
	operators = pairs(`pm ± mp ∓ times × div ÷ cdot ⋅ ast ∗ star ⋆ circ ∘ bullet ∙ oplus ⊕ otimes ⊗ le ≤ leq ≤ ge ≥ geq ≥ ne ≠ neq ≠
		ll ≪ gg ≫ lt < gt > lesssim ≲ gtrsim ≳ approx ≈ sim ∼ simeq ≃ cong ≅ equiv ≡ propto ∝ in ∈ notin ∉ ni ∋ subset ⊂ subseteq ⊆
		supset ⊃ supseteq ⊇ cup ∪ cap ∩ setminus ∖ land ∧ wedge ∧ lor ∨ vee ∨ neg ¬ lnot ¬ forall ∀ exists ∃ to → rightarrow →
		leftarrow ← gets ← leftrightarrow ↔ Rightarrow ⇒ Leftarrow ⇐ Leftrightarrow ⇔ implies ⟹ iff ⟺ mapsto ↦ uparrow ↑ downarrow ↓
		rightleftharpoons ⇌ mid ∣ nmid ∤ parallel ∥ perp ⟂ angle ∠ prime ′ dagger † colon : bmod mod & & { { } } lbrace { rbrace }
		| ‖ vert | lvert | rvert | Vert ‖ lVert ‖ rVert ‖ langle ⟨ rangle ⟩ lfloor ⌊ rfloor ⌋ lceil ⌈ rceil ⌉`)
	large     = pairs(`sum ∑ prod ∏ coprod ∐ bigcup ⋃ bigcap ⋂ bigoplus ⨁ bigotimes ⨂ int ∫ iint ∬ iiint ∭ oint ∮`)
	accents   = pairs(`hat ^ widehat ^ bar ¯ overline ‾ tilde ~ widetilde ~ vec → dot ˙ ddot ¨`)
	limits    = set(`lim limsup liminf max min sup inf`)
	functions = set(`sin cos tan cot sec csc arcsin arccos arctan sinh cosh tanh coth exp log ln lg det dim ker deg gcd arg Pr`)
	spaces    = map[string]string{",": "0.17em", ":": "0.22em", ";": "0.28em", " ": "0.33em", "quad": "1em", "qquad": "2em"}

	environments = map[string]struct{ open, close, class string }{
		"matrix": {}, "array": {}, "gathered": {}, "gather": {}, "equation": {},
		"pmatrix": {"(", ")", ""}, "bmatrix": {"[", "]", ""}, "vmatrix": {"|", "|", ""}, "cases": {"{", "", "cases"},
		"aligned": {class: "aligned"}, "align": {class: "aligned"}, "split": {class: "aligned"},
	}

	// A browser would trim the spaces at a text's ends.
	textEscapes = strings.NewReplacer(`\text{`, "", `\ `, "\u00a0", " ", "\u00a0", "~", "\u00a0", `\%`, "%", `\&`, "&", `\_`, "_", `\#`, "#", `\$`, "$", `\{`, "{", `\}`, "}", "{", "", "}", "")

	// alphabets has the first capital, small letter and digit of each font in Unicode.
	alphabets = map[string][3]rune{
		"mathbf": {0x1D400, 0x1D41A, 0x1D7CE}, "boldsymbol": {0x1D468, 0x1D482, 0x1D7CE}, "mathcal": {0x1D49C, 0x1D4B6, '0'},
		"mathfrak": {0x1D504, 0x1D51E, '0'}, "mathbb": {0x1D538, 0x1D552, 0x1D7D8}, "mathsf": {0x1D5A0, 0x1D5BA, 0x1D7E2},
		"mathtt": {0x1D670, 0x1D68A, 0x1D7F6},
	}
	// strays are the letters that Unicode had before those alphabets, and left out of them.
	strays = pairs(`mathbbC ℂ mathbbH ℍ mathbbN ℕ mathbbP ℙ mathbbQ ℚ mathbbR ℝ mathbbZ ℤ mathcalB ℬ mathcalE ℰ mathcalF ℱ mathcalH ℋ
		mathcalI ℐ mathcalL ℒ mathcalM ℳ mathcalR ℛ mathcale ℯ mathcalg ℊ mathcalo ℴ mathfrakC ℭ mathfrakH ℌ mathfrakI ℑ mathfrakR ℜ mathfrakZ ℨ`)
)

func pairs(list string) map[string]string {
	m, fields := map[string]string{}, strings.Fields(list)
	for i := 0; i < len(fields); i += 2 {
		m[fields[i]] = fields[i+1]
	}
	return m
}

func set(list string) map[string]bool {
	m := map[string]bool{}
	for name := range strings.FieldsSeq(list) {
		m[name] = true
	}
	return m
}

// styled sets text in a font, for which MathML Core has no attribute.
func styled(text, font string) string {
	first, ok := alphabets[font]
	if !ok {
		return text
	} else if stray := strays[font+text]; stray != "" {
		return stray
	}
	return strings.Map(func(r rune) rune {
		for i, span := range [][2]rune{{'A', 'Z'}, {'a', 'z'}, {'0', '9'}} {
			if span[0] <= r && r <= span[1] {
				return first[i] + r - span[0]
			}
		}
		return r
	}, text)
}
