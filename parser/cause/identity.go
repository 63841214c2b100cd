package cause

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"trace-triage/parser"
)

// An identity is what makes two reports the same finding. It leaves out all
// that changes between runs and machines: addresses, threads, ranks, directories.
type identity struct {
	kind    Kind
	kernel  string
	site    string
	access  parser.Access
	detail  string
	functor string
	caller  string
}

func (f *Finding) identity() identity {
	return identity{kind: f.Kind, kernel: f.Kernel, site: fmt.Sprintf("%s:%d", baseName(f.File), f.Line), access: f.Access}
}

func (id identity) fingerprint() string {
	parts := []string{string(id.kind), id.kernel, id.site, string(id.access), id.detail, id.functor, id.caller}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

// baseName is the last element of a Unix or Windows path, on any system.
func baseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }
