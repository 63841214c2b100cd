package process

import (
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// Quote writes words as a command that a shell splits into the same words.
func Quote(words ...string) string { return shellescape.QuoteCommand(words) }

// String writes the added environment and the arguments as a shell command.
func (s Spec) String() string {
	var text strings.Builder
	for _, setting := range s.Env {
		name, value, _ := strings.Cut(setting, "=")
		text.WriteString(name + "=" + Quote(value) + " ")
	}
	return text.String() + Quote(s.Argv...)
}
