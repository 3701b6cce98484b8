package examples_test

import (
	"fmt"
	"log"
	"os"

	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/protocol"
)

func ExampleStudy() {
	dir, err := os.MkdirTemp("", "study")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, examples.Study()); err != nil {
		log.Fatal(err)
	}
	if err := protocol.SetAuthor(dir, protocol.GenerateKey().Public()); err != nil {
		log.Fatal(err)
	}
	report, err := protocol.CheckBundle(dir, protocol.CheckOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(report.Claims), "claims, ok:", report.OK)
	// Output: 3 claims, ok: true
}
