// Package cause groups the events of CUDA logs into findings, and tells the
// cause from its echoes.
//
// [Diagnose] reads one log. An [Analyzer] takes live streams and several logs.
package cause
