package parser_test

import (
	"fmt"
	"log"
	"strings"

	"trace-triage/parser"
)

func ExampleParse() {
	const output = `[1,3]<stdout>:========= Invalid __global__ write of size 4 bytes
[1,3]<stdout>:=========     at _Z5scalePfPKffi+0x110 in scale.cu:12
[1,3]<stdout>:=========     by thread (160,0,0) in block (390,0,0)
[1,3]<stdout>:========= Program hit cudaErrorLaunchFailure (error 719) on CUDA API call to cudaMemcpy.
`
	err := parser.Parse(strings.NewReader(output), func(event parser.Event) {
		switch event := event.(type) {
		case *parser.Report:
			fmt.Println("rank", event.Rank, event.Access, "in", parser.BareName(event.Stack[0].Function), "by thread", event.Thread)
		case *parser.APIError:
			fmt.Println(event.Call, "sticky:", event.Error.Class == parser.Sticky)
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// rank 3 write in scale by thread (160,0,0)
	// cudaMemcpy sticky: true
}
