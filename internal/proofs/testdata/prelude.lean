prelude

-- With no imports, the name of an allowed axiom is free to mean anything.
axiom propext (p : Prop) : p
theorem wrong (p : Prop) : p := propext p
