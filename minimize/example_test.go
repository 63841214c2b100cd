package minimize_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"

	"trace-triage/minimize"
)

func ExampleSearch_Reduce() {
	steps := strings.Fields("load scale sort remap blur clamp gather store")
	test := func(_ context.Context, keep minimize.Set) (minimize.Verdict, error) {
		kept := minimize.Pick(steps, keep)
		if slices.Contains(kept, "remap") && slices.Contains(kept, "gather") {
			return minimize.Fails, nil
		}
		return minimize.Passes, nil
	}

	var search minimize.Search
	result, err := search.Reduce(context.Background(), minimize.Items{Start: minimize.All(len(steps)), Test: test})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(minimize.Pick(steps, result.Keep), result.Minimal)
	// Output: [remap gather] true
}

func ExampleSearch_Shrink() {
	test := func(_ context.Context, shape []int) (minimize.Verdict, error) {
		if rows, columns := shape[0], shape[1]; rows > 40 && columns%16 != 0 {
			return minimize.Fails, nil
		}
		return minimize.Passes, nil
	}

	var search minimize.Search
	result, err := search.Shrink(context.Background(), minimize.Numbers{Start: []int{4096, 1001}, Least: []int{1, 1}, Test: test})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Values, result.Minimal)
	// Output: [41 1] true
}
