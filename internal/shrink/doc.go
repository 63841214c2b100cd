// Package shrink minimizes a GPU trace: it keeps one failure, and drops the
// launches, blocks and input data that the failure does not need.
//
// One replay of the whole trace finds the earliest fault. After that, every
// trial runs a candidate: a choice of operations, blocks and bytes from the
// original. Guesses from the trace's structure come first, smallest first,
// since a passing trial is cheap and a failing one may cost a process. Package
// minimize then delta-debugs what remains, to a fixed point.
//
// Dropping work leaves zeros in its place, and zeros can make a kernel fail at
// the very line where the original did. So a candidate counts only if its fault
// is no more widespread than the original's (judge.go), and where zeros alone
// cause the fault, the search keeps what feeds it (zeros.go).
package shrink
