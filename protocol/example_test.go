package protocol_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/sjnode/sjnode/protocol"
)

func ExampleCheckBundle() {
	report, err := protocol.CheckBundle("../examples/birthday-collisions", protocol.CheckOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("ok:", report.OK)
	for _, claim := range report.Claims {
		fmt.Println(claim.LocalID, claim.ClaimID[:18])
	}
	// Output:
	// ok: true
	// C1 claim:66ec898dd9d3
	// C2 claim:ae6ea7570d08
	// C3 claim:cbca18673b71
}

func ExampleKey_SignObject() {
	key := protocol.GenerateKey()
	signed, err := key.SignObject([]byte(`{"type": "bundle", "bundle": "sha256:…"}`))
	if err != nil {
		log.Fatal(err)
	}
	var entry struct{ Sig string }
	if err := json.Unmarshal(signed, &entry); err != nil {
		log.Fatal(err)
	}
	// What is signed is the canonical JSON, less "sig".
	fmt.Println(entry.Sig == key.Sign([]byte(`{"bundle":"sha256:…","type":"bundle"}`)))
	// Output: true
}

func ExampleOperatorID() {
	key, err := protocol.NewKey(bytes.Repeat([]byte{1}, 64)) // a real secret is random
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(protocol.OperatorID(key.Public()))
	fmt.Println(protocol.KeyDigest(key.Public()))
	// Output:
	// op:cc551770acdff2a99fc737580e916ad881cdeb99fdf89a9e0bbf3600f1d4658e
	// sha256:cc551770acdff2a99fc737580e916ad881cdeb99fdf89a9e0bbf3600f1d4658e
}

// A proof as "sjnode receipt get" saves it, and the keys of the federation file.
func ExampleProof_Verify() {
	text, err := os.ReadFile("testdata/proof.json")
	if err != nil {
		log.Fatal(err)
	}
	var saved struct {
		Keys     []string
		Priority protocol.Proof
	}
	if err := json.Unmarshal(text, &saved); err != nil {
		log.Fatal(err)
	}
	proof := saved.Priority
	if err := proof.Verify(saved.Keys); err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(proof.Receipts), "logs hold it; two did by", *proof.Corroborated)

	proof.Claimed = "2020-01-01T00:00:00.000Z"
	fmt.Println(proof.Verify(saved.Keys))
	// Output:
	// 3 logs hold it; two did by 2026-12-25T05:33:59.344Z
	// the claimed time is given as "2020-01-01T00:00:00.000Z", but the receipts show 2026-12-25T05:33:59.331Z
}
