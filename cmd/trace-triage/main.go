// Trace-triage finds the cause of a CUDA failure. It diagnoses logs, shrinks a
// failing program's GPU work, and compares schedules. See trace-triage --help.
package main

import (
	"os"

	"trace-triage/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
