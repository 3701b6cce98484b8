Unset Positivity Checking.
Inductive liar : Prop := says : (liar -> False) -> liar.
Set Positivity Checking.
Definition refute (l : liar) : False := match l with says f => f l end.
Theorem wrong : False.
Proof. exact (refute (says refute)). Qed.
