package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/pflag"
)

// mistypedCommand returns an error if word is no file but resembles a command.
func mistypedCommand(word string) error {
	if _, err := os.Lstat(word); err == nil || strings.HasPrefix(word, "-") || strings.ContainsAny(word, "./") {
		return nil
	}
	names := []string{"--version"}
	for _, cmd := range subcommands() {
		names = append(names, cmd.name)
	}
	if name, ok := nearest(word, names); ok {
		return usageError(fmt.Sprintf("there is no command or file %q; did you mean %q?", word, name))
	}
	return nil
}

// flagError words an error of pflag's, with a suggestion for an unknown flag.
func flagError(err error, flags *pflag.FlagSet) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usageError(err.Error())
	}
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if name, ok := nearest(unknown.GetSpecifiedName(), names); ok {
		return usageError(fmt.Sprintf("%v; did you mean --%s?", err, name))
	}
	if flags.NArg() > 0 && flags.Name() != triageCommand().title() {
		return usageError(fmt.Sprintf(`%v; a program and its own flags go after "--"`, err))
	}
	return usageError(err.Error())
}

// nearest returns the name that word most plausibly abbreviates or misspells.
func nearest(word string, names []string) (best string, found bool) {
	const typos, shortest = 2, 3
	if len(word) < shortest {
		return "", false
	}
	least := typos + 1
	for _, name := range names {
		distance := levenshtein.ComputeDistance(strings.ToLower(word), name)
		if strings.HasPrefix(name, word) {
			distance = 0
		}
		// Two edits turn any short word into another: ask for the same first letter too.
		if distance < least && (distance < typos || len(word) > 4 || word[0] == name[0]) {
			best, least = name, distance
		}
	}
	return best, least <= typos
}
