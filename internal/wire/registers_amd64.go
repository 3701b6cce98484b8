package wire

import "golang.org/x/sys/cpu"

// clearRegisters must follow ML-DSA, whose AVX2 code leaves the upper halves of the vector registers in
// use. Until they are cleared, some processors run SHA-256 over fifty times slower.
func clearRegisters() {
	if cpu.X86.HasAVX {
		vzeroupper()
	}
}

func vzeroupper()
