/-
The judge for Lean: `lean --run Judge.lean M` reads M.question and the compiled
module M, and writes M.answer.

M is read as data and never imported, so none of its initializers, extensions or
code runs. Its folder is not on the search path, so all that it imports is the
judge's own.
-/
import Lean.Data.Json
import Lean.Replay
import Lean.Util.FoldConsts
import Lean.Util.Path

open Lean

/-- The part of a compiled module that has every declaration in full. -/
def readModule (name : String) : IO ModuleData := by
  first
  | exact do
      let mut files : Array System.FilePath := #[]
      for suffix in [".olean", ".olean.server", ".olean.private"] do
        let file : System.FilePath := name ++ suffix
        if !(← file.pathExists) then break
        files := files.push file
      let some part := (← readModuleDataParts files).back? | throw (IO.userError "it is empty")
      return part.1
  -- Older versions have one part.
  | exact do return (← readModuleData (name ++ ".olean")).1

def replayModule (data : ModuleData) (imported : Environment) : IO Environment := do
  let mut constants := {}
  for info in data.constants do
    constants := constants.insert info.name info
  imported.replay constants

/-- The axioms and unknown constants that can be reached from a name. -/
def axiomsOf (env : Environment) (root : Name) : Array Name := Id.run do
  let mut seen : NameSet := {}
  let mut todo := #[root]
  let mut axioms := #[]
  while !todo.isEmpty do
    let name := todo[todo.size - 1]!
    todo := todo.pop
    if seen.contains name then continue
    seen := seen.insert name
    let some info := env.constants.find? name | axioms := axioms.push name; continue
    todo := todo ++ info.type.getUsedConstants
    match info with
    | .axiomInfo _ => axioms := axioms.push name
    | .defnInfo v => todo := todo ++ v.value.getUsedConstants
    | .thmInfo v => todo := todo ++ v.value.getUsedConstants
    | .opaqueInfo v => todo := todo ++ v.value.getUsedConstants
    | .inductInfo v => todo := todo ++ v.ctors.toArray
    | _ => pure ()
  return axioms

def nameOf (parts : Array String) : Name := parts.foldl Name.mkStr .anonymous

def answer (key : String) (value : Json) : Json := Json.mkObj [(key, value)]

def judgeTheorem (data : ModuleData) (env : Environment) (type name : Name) : Json :=
  match data.constants.any (·.name == name), env.constants.find? name with
  | true, some (.thmInfo info) =>
    if type.isAnonymous || info.type == mkConst type then
      answer "axioms" (toJson ((axiomsOf env name).map toString))
    else answer "refused" (toJson "it proves something other than the goal")
  | true, _ => answer "refused" (toJson "its file declares that name, but not as a theorem")
  | false, _ => answer "refused" (toJson "its file declares no theorem of that name")

def judge (name : String) (question : Json) : IO Json := do
  let theorems ← IO.ofExcept (question.getObjValAs? (Array (Array String)) "theorems")
  let type ← IO.ofExcept (question.getObjValAs? (Array String) "type")
  let required ← IO.ofExcept (question.getObjValAs? (Array String) "imports")
  let data ← readModule name
  -- With these imported whatever the module says, it cannot declare its own
  -- `propext`, or its own goal.
  let modules := required.map Name.mkSimple ++ data.imports.map (·.module)
  let imported ← importModules (modules.map fun m => { module := m }) {} 0
  match ← (replayModule data imported).toBaseIO with
  | .error e => return answer "rejected" (toJson (toString e))
  | .ok env => return answer "theorems" (toJson (theorems.map fun t => judgeTheorem data env (nameOf type) (nameOf t)))

def main (args : List String) : IO Unit := do
  let name := args.head!
  initSearchPath (← findSysroot)
  let verdict ← judge name (← IO.ofExcept (Json.parse (← IO.FS.readFile (name ++ ".question"))))
  IO.println verdict.compress
  IO.FS.writeFile (name ++ ".answer") verdict.compress
