package cause

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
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

var numbers = regexp.MustCompile(`-?\b\d+\b`)

func (f *Finding) identity() identity {
	id := identity{kind: f.Kind, kernel: f.Kernel, site: f.site(), access: f.Access, functor: f.Functor}
	switch {
	case f.Kind == Race:
		id.site, id.access = f.writingSite(), ""
	case f.Assertion != "" && f.File == "":
		// Kokkos gives no line, and a message with the index that was wrong.
		id.detail = numbers.ReplaceAllString(f.Assertion, "")
	case id.kernel == "" && id.site == "":
		id.detail = f.Error + " " + f.Call
	case f.Kind == Assert:
		id.detail = f.Assertion
	}
	// Only the caller tells apart the uses of a generic launcher, or two leaks.
	if f.Caller != nil && (!f.OnDevice || f.launcher) {
		id.caller = siteOf(f.Caller.File, f.Caller.Line, f.Caller.Function)
	}
	return id
}

func (f *Finding) site() string { return siteOf(f.File, f.Line, f.Function) }

// writingSite stands for a race, either side of which can be reported first.
func (f *Finding) writingSite() string {
	var sites []string
	for _, side := range append([]Conflict{{f.Access, f.File, f.Line}}, f.Conflicts[:min(len(f.Conflicts), 1)]...) {
		if side.Access != parser.Read {
			sites = append(sites, siteOf(side.File, side.Line, f.Function))
		}
	}
	if len(sites) == 0 {
		return f.site()
	}
	return slices.Min(sites)
}

func siteOf(file string, line int, function string) string {
	if file == "" {
		return function
	}
	return baseName(file) + ":" + strconv.Itoa(line)
}

func (id identity) fingerprint() string {
	parts := []string{string(id.kind), id.kernel, id.site, string(id.access), id.detail, id.functor, id.caller}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

// baseName is the last element of a Unix or Windows path, on any system.
func baseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }
