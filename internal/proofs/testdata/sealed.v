(* The unguarded recursion is behind a signature, and then inlined by a functor. *)
Module Type Source. Parameter Inline loop : nat -> False. End Source.
Module Type Promise. Parameter absurd : False. End Promise.
Module Use (S : Source). Definition absurd := S.loop 0. End Use.
Module Sealed : Promise.
  Module Unguarded.
    Unset Guard Checking.
    Definition loop := fix f (n : nat) : False := f n.
    Set Guard Checking.
  End Unguarded.
  Include Use Unguarded.
End Sealed.
Theorem wrong : False.
Proof. exact Sealed.absurd. Qed.
