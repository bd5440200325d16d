package redact_test

import (
	"fmt"
	"log"
	"os"

	"github.com/gatekeeper/gatekeeper/redact"
)

func Example() {
	r, err := redact.New(redact.Options{Values: map[string]string{"DB_PASSWORD": "plum-7-orchard"}})
	if err != nil {
		log.Fatal(err)
	}
	w := r.Writer(os.Stdout)
	fmt.Fprint(w, "connecting with plum-7")
	fmt.Fprint(w, "-orchard\n")
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(w.Report().Masked)
	// Output:
	// connecting with [REDACTED-BY-GATEKEEPER:DB_PASSWORD]
	// map[DB_PASSWORD:1]
}
