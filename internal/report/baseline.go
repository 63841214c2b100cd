package report

import (
	"encoding/json"
	"fmt"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"trace-triage/parser/cause"
)

// A Baseline is the fingerprints of the findings that are already known.
type Baseline map[string]bool

// ReadBaseline reads an earlier answer in JSON.
func ReadBaseline(path string) (Baseline, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the baseline: %w", err)
	}
	var old cause.Diagnosis
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		err = json.Unmarshal(data, &old)
	}
	if err != nil {
		return nil, fmt.Errorf("baseline %s is not the output of trace-triage --json: %w", path, err)
	}
	if old.Version != 1 || old.Verdict == "" {
		return nil, fmt.Errorf("baseline %s is not the output of trace-triage --json: it lacks version 1 or a verdict", path)
	}
	known := Baseline{}
	for _, f := range old.Findings() {
		if f != nil {
			known[f.Fingerprint] = true
		}
	}
	return known, nil
}

// Mark marks the known findings of d, and reports whether d is a fault with no others.
func (b Baseline) Mark(d *cause.Diagnosis) (allKnown bool) {
	// Reports beyond the limit on findings were never compared.
	allKnown = d.Verdict == cause.Fault && d.Cause != nil && d.Unlisted == 0
	for _, f := range d.Findings() {
		f.Known = b[f.Fingerprint]
		allKnown = allKnown && f.Known
	}
	return allKnown
}
