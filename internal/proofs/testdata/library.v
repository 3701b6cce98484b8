Require Import NotInstalled.Anywhere.
Theorem fine : True.
Proof. exact I. Qed.
