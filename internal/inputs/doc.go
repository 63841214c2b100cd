// Package inputs shrinks a program's own inputs, its integer arguments and the
// lines of a file, by running the program itself. It needs no GPU.
package inputs
