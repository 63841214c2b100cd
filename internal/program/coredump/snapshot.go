package coredump

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"trace-triage/parser"
	"trace-triage/parser/cause"
)

// The rows of "info cuda kernels" and "info cuda threads":
//
//   - 0      -   0    1 Active 0x0550 (4,1,1) (32,1,1) touch()
//     Kernel 0
//   - (0,0,0)   (0,0,0)     (0,0,0)  (31,0,0)    32 0x00007fffdb2597b0 a.cu   4
var (
	kernelRow  = regexp.MustCompile(`^[* ]\s*(\d+)\s.*\sActive\s+0x[0-9a-f]+\s+\([\d,]+\)\s+\([\d,]+\)\s+(\S.*)$`)
	kernelHead = regexp.MustCompile(`^Kernel (\d+)$`)
	threadRow  = regexp.MustCompile(`^[* ]\s*(\([\d,]+\))\s+(\([\d,]+\))\s+\([\d,]+\)\s+\([\d,]+\)\s+(\d+)\s+(0x[0-9a-f]+)\s+(.*?)\s*(\d+)$`)
)

// A kernel is one that was running when a dump was taken.
type kernel struct {
	id, signature string
	sites         []*site // where its threads are, in the order of the first thread
}

// A site is a source line, or an address where there are no lines.
type site struct {
	file, address string
	line          int
	threads       int
	block, thread string // the first that is there
}

func (s *site) String() string {
	if s.line == 0 {
		return s.address
	}
	return fmt.Sprintf("%s:%d", path.Base(s.file), s.line)
}

func (d Description) kernels() []*kernel {
	var kernels []*kernel
	var current *kernel
	for line := range strings.Lines(string(d)) {
		line = strings.TrimRight(line, " \r\n")
		if row := kernelRow.FindStringSubmatch(line); row != nil {
			kernels = append(kernels, &kernel{id: row[1], signature: row[2]})
		} else if head := kernelHead.FindStringSubmatch(line); head != nil {
			current = nil
			if i := slices.IndexFunc(kernels, func(k *kernel) bool { return k.id == head[1] }); i >= 0 {
				current = kernels[i]
			}
		} else if row := threadRow.FindStringSubmatch(line); row != nil && current != nil {
			threads, _ := strconv.Atoi(row[3]) // The pattern admits only digits.
			number, _ := strconv.Atoi(row[6])
			current.add(&site{file: row[5], line: number, address: row[4], threads: threads, block: row[1], thread: row[2]})
		}
	}
	return kernels
}

func (k *kernel) add(at *site) {
	for _, known := range k.sites {
		if known.file == at.file && known.String() == at.String() {
			known.threads += at.threads
			return
		}
	}
	k.sites = append(k.sites, at)
}

// Running returns a finding for each kernel that was running.
func (d Description) Running() []*cause.Finding {
	var findings []*cause.Finding
	for _, running := range d.kernels() {
		findings = append(findings, running.finding())
	}
	return findings
}

// StillRunning returns the finding for a kernel that has not ended.
func StillRunning(name string) *cause.Finding {
	return &cause.Finding{Kind: cause.Hang, Title: "kernel " + name + " is still running", OnDevice: true, Kernel: name, Count: 1}
}

func (k *kernel) finding() *cause.Finding {
	const shown = 6
	finding := StillRunning(parser.BareName(k.signature))
	finding.Signature, finding.Tool = k.signature, "cuda-gdb"
	if len(k.sites) == 0 {
		return finding
	}
	// The many wait at a barrier for the few, so the rarest site comes first.
	slices.SortStableFunc(k.sites, func(a, b *site) int { return cmp.Compare(a.threads, b.threads) })
	var places []string
	for _, at := range k.sites[:min(len(k.sites), shown)] {
		places = append(places, fmt.Sprintf("%d at %v (first: thread %s of block %s)", at.threads, at, at.thread, at.block))
	}
	if hidden := len(k.sites) - shown; hidden > 0 {
		places = append(places, fmt.Sprintf("others at %d more places", hidden))
	}
	finding.Explanation = "Where its threads were: " + strings.Join(places, "; ") + "."
	if i := slices.IndexFunc(k.sites, func(at *site) bool { return at.line > 0 }); i >= 0 {
		finding.File, finding.Line = k.sites[i].file, k.sites[i].line
	}
	return finding
}
