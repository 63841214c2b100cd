package trace_test

import (
	"fmt"
	"log"
	"strings"

	"trace-triage/replay/trace"
)

// Use [trace.Open] for a trace's directory. Decode reads its list of operations alone.
func ExampleDecode() {
	const text = `{"format":"trace-triage","version":1,"header":{"command":["./app"]}}
{"buffer":{"id":1,"memory":"device","size":4096}}
{"op":{"id":1,"kind":"alloc","dst":{"buffer":1}}}
{"op":{"id":2,"kind":"read-back","src":{"buffer":1,"offset":400},"size":8}}
`
	t, err := trace.Decode(strings.NewReader(text), "")
	if err != nil {
		log.Fatal(err)
	}
	for _, op := range t.Ops {
		fmt.Println(op.Kind, op.Pointers())
	}
	fmt.Println(t.Validate())
	// Output:
	// alloc [buf1]
	// read-back [buf1+400]
	// <nil>
}
