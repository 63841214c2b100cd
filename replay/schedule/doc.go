// Package schedule analyses the order of a trace's operations, without a GPU.
//
// [Order] is happens-before: what CUDA guarantees to finish before something
// else starts. From it come the sub-traces that keep that order and the pairs
// of operations that may race.
//
// Operations are named by their index in the trace's Ops, as in
// [trace.Trace.Reach].
package schedule
