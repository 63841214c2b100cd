//go:build cuda

// Trace-triage-worker replays traces on a GPU for trace-triage, which starts it.
// It is a program of its own so that a fault can end it, and so that
// trace-triage runs where there is no driver.
package main

import (
	"errors"
	"fmt"
	"os"

	"trace-triage/cuda"
	"trace-triage/internal/worker"
)

func main() {
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, "trace-triage-worker:", err)
		os.Exit(2)
	}
}

func serve() error {
	if len(os.Args) != 2 {
		return errors.New("this is a helper of trace-triage: see trace-triage replay --help")
	}
	device, err := cuda.Open()
	if err != nil {
		return err
	}
	return worker.Serve(device, os.Stdin, os.Stdout, os.Args[1])
}
