package inputs

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Param is an integer argument that may shrink from Start to Least, in steps.
type Param struct {
	Name               string
	Start, Least, Step int
}

var namePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

// Eighteen digits keep every difference of two values within an int.
var rangePattern = regexp.MustCompile(`^(?:(-?\d{1,18})\.\.)?(-?\d{1,18})(?::(\d{1,18}))?$`)

// ParseParam reads NAME=[MIN..]VALUE[:STEP].
func ParseParam(text string) (Param, error) {
	name, value, found := strings.Cut(text, "=")
	if !found || !namePattern.MatchString(name) {
		return Param{}, fmt.Errorf("--param %q: write NAME=VALUE, with a name of letters, digits, _ and -", text)
	}
	parts := rangePattern.FindStringSubmatch(value)
	if parts == nil {
		return Param{}, fmt.Errorf("--param %q: write a whole number of at most 18 digits, as in %[2]s=4096, %[2]s=0..4096 or %[2]s=16..4096:16", text, name)
	}
	p := Param{Name: name, Start: number(parts[2], 0), Step: number(parts[3], 1)}
	p.Least = number(parts[1], p.Step)
	switch {
	case p.Step == 0:
		return Param{}, fmt.Errorf("--param %s: the step must be 1 or more", text)
	case p.Start < p.Least:
		return Param{}, fmt.Errorf("--param %s: %d is below the lower bound, %d; give one as %s=MIN..%[2]d", text, p.Start, p.Least, name)
	case (p.Start-p.Least)%p.Step != 0:
		return Param{}, fmt.Errorf("--param %s: steps of %d do not lead from %d to %d", text, p.Step, p.Least, p.Start)
	}
	return p, nil
}

func number(digits string, otherwise int) int {
	if n, err := strconv.Atoi(digits); err == nil {
		return n
	}
	return otherwise
}

// The search counts in steps from the value nearest zero, so that it tries round multiples of the step.
func (p Param) steps(value int) int { return (value - p.Least%p.Step) / p.Step }
func (p Param) value(steps int) int { return p.Least%p.Step + steps*p.Step }
