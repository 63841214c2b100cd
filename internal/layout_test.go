// Package internal_test checks the rules of the architecture.
package internal_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func dependencies(t *testing.T, pkg string) []string {
	t.Helper()
	listed, err := exec.Command("go", "list", "-e", "-deps", "-tags", "cuda", "trace-triage/"+pkg).Output()
	if err != nil {
		t.Fatal(err)
	}
	all := strings.Fields(string(listed))
	return all[:len(all)-1] // the last is the package itself
}

func TestImportRules(t *testing.T) {
	for _, rule := range []struct {
		pkg, why  string
		forbidden []string
	}{
		{"cmd/trace-triage", "it runs without a driver, and ships no fake", []string{"gorgonia.org", "trace-triage/cuda", "trace-triage/internal/fakegpu"}},
		{"cmd/trace-triage-worker", "it ships no fake, and parses no log", []string{"trace-triage/internal/fakegpu", "trace-triage/parser"}},
		{"replay/wire", "both ends import it", []string{"trace-triage/"}},
		{"replay/trace", "the format stands alone", []string{"trace-triage/"}},
		{"minimize", "the reducer knows nothing of kernels", []string{"trace-triage/"}},
		{"parser/cause", "logs are read without traces", []string{"trace-triage/replay"}},
	} {
		for _, dependency := range dependencies(t, rule.pkg) {
			if slices.ContainsFunc(rule.forbidden, func(prefix string) bool { return strings.HasPrefix(dependency, prefix) }) {
				t.Errorf("%s must not import %s: %s", rule.pkg, dependency, rule.why)
			}
		}
	}
}
