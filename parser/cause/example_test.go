package cause_test

import (
	"fmt"
	"log"
	"os"

	"trace-triage/parser/cause"
)

func ExampleDiagnose() {
	file, err := os.Open("../../testdata/logs/late_memcpy.memcheck.log")
	if err != nil {
		log.Fatal(err)
	}
	d, err := cause.Diagnose(file)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s:%d: %s\n", d.Cause.File, d.Cause.Line, d.Cause.Title)
	fmt.Println("only an echo:", d.FollowOn[1].Call)
	// Output:
	// late_memcpy.cu:12: out-of-bounds write in kernel scale
	// only an echo: cudaMemcpy
}

// An analyzer can be a program's stdout and stderr, and tells of each report as it arrives.
func ExampleAnalyzer() {
	analyzer := cause.NewAnalyzer(cause.Options{OnReport: func(f *cause.Finding) { fmt.Println(f.Title, f.Count) }})
	for thread := range 2 {
		fmt.Fprintf(analyzer, "lookup.cu:14: lookup: block: [0,0,0], thread: [%d,0,0] Assertion `i < n` failed.\n", thread)
	}
	fmt.Println(analyzer.Diagnosis().Verdict)
	// Output:
	// assertion failed in lookup 1
	// assertion failed in lookup 2
	// fault
}
