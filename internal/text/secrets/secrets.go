// Package secrets knows tokens and passwords by the names that they go by, to keep them out of what users share.
package secrets

import (
	"regexp"
	"strings"
)

// Mask stands in the place of a secret.
const Mask = "REDACTED"

var (
	secretWord = regexp.MustCompile(`(?i)key|token|secret|pass|[-_]pwd|credential|auth|^sig$|signature$`)
	// These hold such a word by chance, and a report that lacks their values cannot be reproduced.
	harmlessWord = regexp.MustCompile(`(?i)tokens|tokeniz|token[-_](id|type)|(pad|[be]os|unk|mask|sep|cls)[-_]token|` +
		`keys|keyword|key[-_](dim|value[-_]heads)|(dataset|text|label|metric|sort)[-_]key|passes|bypass|author([^i]|$)`)
	secretPlural = regexp.MustCompile(`(?i)(api|access|ssh)[-_]?(keys|tokens)`)

	assignment = regexp.MustCompile(`(?s)^([\w.+-]+)=(.+)$`)
	// A password may have a slash, unless it starts like a port.
	urlPassword = regexp.MustCompile(`://(?:[^/\s:@]*:)?([^/\s]+)@|://[^/\s:@]*:([^\d/\s]\S*)@`)
	// Inside a script or JSON: NAME="VALUE", --NAME 'VALUE' and "NAME": "VALUE".
	quotedValue = regexp.MustCompile(`(-[\w.+-]+ +|[\w.+-]+(?:=|["']?: *))(?:"((?:[^"\\]|\\.)+)"|'([^']+)')`)
	header      = regexp.MustCompile(`(?:^|["'])(([\w-]+): +)([^"'\n]+)`)
	option      = regexp.MustCompile(`^(--|-[a-z-]*$|-\w$)`) // A random value may start with a dash too.
	separators  = regexp.MustCompile(`[\s'"?&;,]+`)
)

// IsName reports whether a variable or an option is named like a secret.
func IsName(name string) bool {
	return secretPlural.MatchString(name) || secretWord.MatchString(harmlessWord.ReplaceAllString(name, ""))
}

// A Secret is a value, and the text that came before it, such as "--token=".
type Secret struct{ Lead, Value string }

// In finds the secrets among a command's words, or in NAME=VALUE settings.
// It also looks inside each word, which may be a script or a URL.
func In(words ...string) (found []Secret) {
	for i, word := range words {
		if parts := assignment.FindStringSubmatch(word); parts != nil && IsName(parts[1]) {
			found = append(found, Secret{parts[1] + "=", parts[2]})
		} else if parts != nil {
			found = append(found, In(parts[2])...)
		}
		if i > 0 && takesSecret(words[i-1]) && word != "" && !option.MatchString(word) {
			found = append(found, Secret{words[i-1] + " ", word})
		}
		for _, url := range urlPassword.FindAllStringSubmatch(word, -1) {
			found = append(found, Secret{strings.TrimSuffix(url[0], url[1]+url[2]+"@"), url[1] + url[2]})
		}
		found = append(found, namedIn(word)...)
		if inner := separators.Split(word, -1); len(inner) > 1 {
			found = append(found, In(inner...)...)
		}
	}
	return found
}

// namedIn finds the values that quotes or a colon set off from their names.
func namedIn(text string) (found []Secret) {
	for _, parts := range quotedValue.FindAllStringSubmatch(text, -1) {
		if lead, value := parts[1], parts[2]+parts[3]; IsName(strings.TrimRight(lead, `="': `)) {
			found = append(found, Secret{lead + parts[0][len(parts[0])-1:], value})
		}
	}
	for _, parts := range header.FindAllStringSubmatch(text, -1) {
		if IsName(parts[2]) {
			found = append(found, Secret{parts[1], parts[3]})
		}
	}
	return found
}

func takesSecret(word string) bool {
	return strings.EqualFold(word, "Bearer") || strings.HasPrefix(word, "-") && !strings.Contains(word, "=") && IsName(word)
}

// WithoutPasswords masks the passwords of the URLs in a text.
func WithoutPasswords(text string) string { return urlPassword.ReplaceAllString(text, "://"+Mask+"@") }
