Require Import Lia Classical.

(* What a file loads or assumes counts only against the theorems that use it. *)
Theorem add_zero : forall n, n + 0 = n.
Proof. intros; lia. Qed.

Module Inner.
  Theorem même' : 1 = 1.
  Proof. reflexivity. Qed.
End Inner.

Theorem unfinished : 1 = 2.
Admitted.

Axiom convenient : 1 = 2.
Theorem by_axiom : 2 = 1.
Proof. symmetry; exact convenient. Qed.

Theorem by_library_axiom : forall P, P \/ ~ P.
Proof. exact classic. Qed.

Module Type Promise. Parameter hidden : False. End Promise.
Module Sealed : Promise. Axiom hidden : False. End Sealed.
Theorem by_sealed_axiom : False.
Proof. exact Sealed.hidden. Qed.

Notation abbreviation := I.
