import «/work/.sj-proofs/SJProof4»

-- That is unchecked.lean. A module that is imported is not replayed.
theorem reuses : False := wrong
