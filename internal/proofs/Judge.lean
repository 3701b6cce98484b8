/-
The judge for Lean: `lean --run Judge.lean M` reads M.question and the compiled
module M, and writes M.answer.

M is read as data and never imported, so none of its initializers, extensions or
code runs. Its folder is not on the search path, so all that it imports is the
judge's own.
-/
import Lean.Data.Json
import Lean.PrivateName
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

/-- Whether a term of the module `own` says what one of the goal's does. Their modules give
different names to private and auxiliary definitions, so those are compared by what they are.
The state has the pairs of names that are being compared, or have been. -/
partial def same (own goal : Name → Option ConstantInfo) (a b : Expr) : StateM (List (Name × Name)) Bool :=
  let all (pairs : List (Expr × Expr)) := pairs.allM fun (a, b) => same own goal a b
  let names (m n : List Name) := pure (m.length == n.length) <&&> all ((m.map mkConst).zip (n.map mkConst))
  match a.consumeMData, b.consumeMData with
  | .app f x, .app g y => all [(f, g), (x, y)]
  | .lam _ t x _, .lam _ u y _ | .forallE _ t x _, .forallE _ u y _ => all [(t, u), (x, y)]
  | .letE _ t v x _, .letE _ u w y _ => all [(t, u), (v, w), (x, y)]
  | .proj s i x, .proj t j y => pure (i == j) <&&> all [(mkConst s, mkConst t), (x, y)]
  | .const m us, .const n vs => do
    if us != vs then return false
    if (← get).contains (m, n) then return true
    modify ((m, n) :: ·)
    match own m, goal n with
    | none, none => return m == n
    | some x, some y =>
      pure (x.levelParams == y.levelParams) <&&> same own goal x.type y.type <&&>
        match x, y with
        | .defnInfo x, .defnInfo y => same own goal x.value y.value
        | .thmInfo _, .thmInfo _ => pure true
        | .inductInfo x, .inductInfo y =>
          pure (x.numParams == y.numParams && (privateToUserName? m).getD m == (privateToUserName? n).getD n) <&&> names x.ctors y.ctors
        | .ctorInfo x, .ctorInfo y => pure (x.cidx == y.cidx) <&&> names [x.induct] [y.induct]
        | .recInfo x, .recInfo y => names x.all y.all
        | _, _ => pure false
    | _, _ => return false
  | a, b => pure (a == b)

def declared (parts : Array ModuleData) : NameMap ConstantInfo :=
  parts.foldl (fun found part => part.constants.foldl (fun found info => found.insert info.name info) found) {}

/-- A module's name becomes a path, so an odd one could lead back to this folder,
and have unchecked declarations taken for a library's. -/
def isLibrary : Name → Bool
  | .str .anonymous s => plain s && !s.startsWith "SJ"
  | .str parent s => plain s && isLibrary parent
  | _ => false
where plain (s : String) := !s.isEmpty && s.toList.all fun c => c != '/' && c != '.'

def parent : Name := `SJGoal.parent

/-- What is to be proved. A goal's notation could make its source say something else. -/
def target (premises : Nat) (negation : Bool) : Expr :=
  (List.range premises).foldr (fun i rest => mkForall `h .default (mkConst (nameOf #["SJGoal", s!"premise{i + 1}"])) rest)
    (if negation then mkApp (mkConst ``Not) (mkConst parent) else mkConst parent)

def judge (name : String) (question : Json) : IO Json := do
  let theorems ← IO.ofExcept (question.getObjValAs? (Array (Array String)) "theorems")
  let type := nameOf (← IO.ofExcept (question.getObjValAs? (Array String) "type"))
  let goalModules ← IO.ofExcept (question.getObjValAs? (Array String) "goal")
  let goal ← goalModules.mapM fun m => readModule ("goal/" ++ m)
  let data ← readModule name
  for m in ← IO.ofExcept (question.getObjValAs? (Array String) "own") do
    let premise := nameOf #["SJGoal", m.replace "SJOwn" "premise"]
    let (own, stated) := (declared #[← readModule ("goal/" ++ m)], declared goal)
    if !own.contains parent || !((same own.find? stated.find? (mkConst parent) (mkConst premise)).run []).1 then
      return answer "shifted" (toJson (toString premise))
  -- With Init there whatever the module says, it cannot declare its own `propext`.
  let mut libraries := #[`Init]
  for part in goal.push data do
    for i in part.imports do
      if isLibrary i.module then libraries := libraries.push i.module
      else if !(goalModules.map Name.mkSimple).contains i.module then
        return answer "rejected" (toJson s!"it imports {i.module}, which is not a library")
  let mut env ← importModules (libraries.map fun m => { module := m }) {} 0
  -- A goal's author is no more trusted than its prover. With the goal there first,
  -- the proof cannot declare another.
  for part in goal do env ← replayModule part env
  let wanted := target (← IO.ofExcept (question.getObjValAs? Nat "premises")) (← IO.ofExcept (question.getObjValAs? Bool "negation"))
  if !type.isAnonymous && (env.constants.find? type).bind (·.value?) != some wanted then
    throw (IO.userError s!"the goal's modules do not define {type} as {wanted}")
  match ← (replayModule data env).toBaseIO with
  | .error e => return answer "rejected" (toJson (toString e))
  | .ok checked => return answer "theorems" (toJson (theorems.map fun t => judgeTheorem data checked type (nameOf t)))

def main (args : List String) : IO Unit := do
  let name := args.head!
  initSearchPath (← findSysroot)
  let verdict ← judge name (← IO.ofExcept (Json.parse (← IO.FS.readFile (name ++ ".question"))))
  IO.println verdict.compress
  IO.FS.writeFile (name ++ ".answer") verdict.compress
