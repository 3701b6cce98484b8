Unset Universe Checking.
Definition U := Type.
Definition itself : U := U.
Set Universe Checking.
Theorem wrong : exists u : U, u = itself.
Proof. exists itself; reflexivity. Qed.
