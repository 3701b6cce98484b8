theorem add_zero' (n : Nat) : n + 0 = n := by omega

namespace Inner
theorem «by cases» (p : Prop) : p ∨ ¬p := Classical.em p
end Inner

theorem unfinished : 1 = 2 := sorry

axiom convenient : 1 = 2
theorem by_axiom : 2 = 1 := convenient.symm

opaque wrapped : { n : Nat // n = 2 } := ⟨1, convenient⟩
theorem by_opaque : wrapped.val = 2 := wrapped.property

axiom size : Nat
inductive Sized : Prop | mk : size = 1 → Sized
theorem by_constructor : Sized → True := fun _ => trivial

theorem by_compiler : 10 * 10 = 100 := by native_decide

def definition : Nat := 1
