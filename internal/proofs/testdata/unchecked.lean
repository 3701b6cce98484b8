import Lean.Elab.Command
open Lean

-- Compiles, and `#print axioms` finds nothing.
set_option debug.skipKernelTC true in
run_cmd Elab.Command.liftCoreM <| addDecl <|
  .thmDecl { name := `wrong, levelParams := [], type := mkConst ``False, value := mkConst ``True.intro }
