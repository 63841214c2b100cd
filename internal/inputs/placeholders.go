package inputs

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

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
