module

-- The proofs of these are in the compiled module's private part.
public theorem in_parts : 2 + 2 = 4 := by decide
public theorem unfinished : 1 = 2 := sorry
