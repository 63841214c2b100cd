package inputs

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var namePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

// SplitAssignment splits the NAME=VALUE of a --param flag.
func SplitAssignment(text string) (name, value string, err error) {
	name, value, found := strings.Cut(text, "=")
	if !found || !namePattern.MatchString(name) {
		return "", "", fmt.Errorf("--param %q: write NAME=VALUE, with a name of letters, digits, _ and -", text)
	}
	return name, value, nil
}

// CheckPlaceholders makes sure that each name is given once, and stands in the command as {NAME}.
func CheckPlaceholders(command, names []string) error {
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("{%s} is given twice", name)
		}
		if !slices.ContainsFunc(command, func(word string) bool { return strings.Contains(word, "{"+name+"}") }) {
			return fmt.Errorf("the command does not use {%s}: write it where the value goes", name)
		}
	}
	return nil
}

// Substitute returns the command with each {NAME} replaced by its value. Words
// are never split, values are not searched again, and other braces stay as they are.
func Substitute(command []string, values map[string]string) []string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, "{"+name+"}", values[name])
	}
	replacer := strings.NewReplacer(pairs...)
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = replacer.Replace(word)
	}
	return words
}
