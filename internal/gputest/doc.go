// Package gputest holds the tests that drive the built command on a real GPU.
// They are behind the build tag gpu: run them with "make gpu-test".
//
// They run one process at a time, each with a time limit, and stop at the first
// hang, because faulting processes that overlap can take a GPU down.
package gputest
