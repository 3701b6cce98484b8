package bench

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"math"
	"runtime"
	"strings"
	"time"

	"github.com/cloudflare/circl/sign/mldsa/mldsa44"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/sjnode/sjnode/internal/wire"
)

// floorSample is how many entries the floor goes round.
const floorSample = 256

// minFloorCPU is the seconds of CPU time that it is taken over at least.
const minFloorCPU = 0.05

// floor returns how many of some entries this process can verify and hash in a CPU-second.
// It does the least that any node must: keys are unpacked, and JSON and hex read, beforehand.
func floor(plans []plan, hold time.Duration) (float64, error) {
	type prepared struct {
		ed                  ed25519.PublicKey
		ml                  mldsa44.PublicKey
		entry, payload, sig []byte
	}
	raw := func(text string) []byte {
		data, _ := hex.DecodeString(strings.TrimPrefix(text, wire.Scheme))
		return data
	}
	all := make([]prepared, min(len(plans), floorSample))
	for i := range all {
		body, err := wire.ParseObject(plans[i].body)
		entry, key := body.Obj("entry"), raw(plans[i].by.key.Public())
		all[i] = prepared{ed: key[:ed25519.PublicKeySize], entry: wire.Canonical(entry), payload: wire.Payload(entry), sig: raw(entry.Str("sig"))}
		if err = errors.Join(err, all[i].ml.UnmarshalBinary(key[ed25519.PublicKeySize:])); err != nil {
			return 0, err
		}
	}
	runtime.GC()
	before, done := ownCPU(), 0
	// The CPU clock moves in ticks, and a busy machine may not give this process one in that time.
	for began := time.Now(); time.Since(began) < hold || done%floorSample > 0 || ownCPU()-before < minFloorCPU; done++ {
		p := &all[done%len(all)]
		sha256.Sum256(p.entry)
		if !wire.VerifyEd25519(p.ed, p.payload, p.sig[:ed25519.SignatureSize]) || !wire.VerifyMLDSA(&p.ml, p.payload, p.sig[ed25519.SignatureSize:]) {
			return 0, errors.New("a signature of the benchmark's own does not verify")
		}
	}
	return float64(done) / (ownCPU() - before), nil
}

// ownCPU reads this process's CPU time as a node reads its own.
func ownCPU() float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	families, _ := registry.Gather()
	for _, family := range families {
		if family.GetName() == "process_cpu_seconds_total" {
			return family.GetMetric()[0].GetCounter().GetValue()
		}
	}
	return math.NaN()
}
