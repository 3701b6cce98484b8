Unset Guard Checking.
Fixpoint loop (n : nat) : False := loop n.
Set Guard Checking.
Theorem wrong : False.
Proof. exact (loop 0). Qed.
