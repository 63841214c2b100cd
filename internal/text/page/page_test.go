package page

import (
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"trace-triage/internal/text/shell"
)

func written(t *testing.T, style Style, fill func(Page)) string {
	t.Helper()
	var text strings.Builder
	if err := Write(&text, style, fill); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestAPastedCommandHasTheSameWords(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("there is no bash to paste into")
	}
	pieces := []string{"\n", "\t", "\r", "\x1b[31m", "\u202e", "\u2028", "\xff", "'", `"`, `\`, "$(x)", "`", " ", "\u00a0", "é", "a",
		"=", "\ufffd"}
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]string, 200)
	for i := range words {
		for range random.IntN(5) {
			words[i] += pieces[random.IntN(len(pieces))]
		}
	}
	command := shell.Quote(append([]string{"printf", `%s\0`}, words...)...)
	for _, style := range []Style{{}, {Width: 40}, {Markdown: true}} {
		for name, fill := range map[string]func(Page){
			"Next":    func(p Page) { p.Next("try it", command) },
			"Command": func(p Page) { p.Command("", command) },
		} {
			lines := strings.Split(written(t, style, fill), "\n")
			pasted := lines[slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "printf") })]
			got, err := exec.Command("bash", "-c", pasted).Output()
			if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(got) != want {
				t.Errorf("%s in %+v: got %q, %v, want %q", name, style, got, err, want)
			}
		}
	}
}

func TestMarkdownHoldsNoSecret(t *testing.T) {
	for _, secret := range []string{"hf_Zq81xx_w", "Zq81", "it's Zq81 *really*", "Zq81\nZq81"} {
		commands := [][]string{
			{"app", "--hf-token=" + secret},
			{"app", "--api_key", secret},
			{"env", "WANDB_API_KEY=" + secret, "app"},
			{"env", "NCCL_token=" + secret, "app"},
			{"app", "--set=db.password=" + secret},
			{"app", "--api-keys", secret},
			{"app", "--token", "-" + secret},
			{"bash", "-c", `export WANDB_API_KEY="` + secret + `"; app`},
			{"sh", "-c", `app --name "a b" --password "aa ` + secret + `"`},
			{"app", "--config", `{"model": "gpt2", "api_key": "` + secret + `"}`},
		}
		if !strings.ContainsAny(secret, " \n") {
			commands = append(commands,
				[]string{"app", "--data=https://me:" + secret + "@example.com/x"},
				[]string{"app", "https://" + secret + "@example.com/x"},
				[]string{"app", "https://example.com/x?a=1&access_token=" + secret + "&b=2"},
				[]string{"sh", "-c", "HF_TOKEN=" + secret + " app; app --password " + secret},
				[]string{"sh", "-c", "app --token='" + secret + "' --password 'aa " + secret + "'"},
				[]string{"app", "postgres://me:" + secret + "/a@example.com/db"},
				[]string{"app", "https://example.com/x?sv=1&sig=" + secret},
				[]string{"app", "--header", "X-Api-Key: " + secret},
				[]string{"sh", "-c", "curl -H 'authorization: bearer " + secret + "'"},
				[]string{"curl", "-H", "Authorization: Bearer " + secret})
		}
		for _, command := range commands {
			got := written(t, Style{Markdown: true, Command: command}, func(p Page) {
				p.Paragraphs("", "It printed: "+strings.Join(command, " "))
				p.Next("run it", shell.SelfOn(command, "run"))
			})
			if strings.Contains(got, "Zq81") || !strings.Contains(got, "REDACTED") {
				t.Errorf("%q shows as:\n%s", command, got)
			}
		}
	}
}

func TestMarkdownKeepsWhatIsNoSecret(t *testing.T) {
	words := []string{"app", "--max-tokens=100000", "--tokenizer", "gpt2-large", "--pad-token-id=0", "--passes", "3",
		"https://example.com/a@b", "https://example.com:8080/a@b", "--num-key-value-heads", "8", "--key-dim=64", "--pad-token", "0",
		"--dataset-key", "embedding", "--use-auth-token", "--verbose", "--config", `{"model": "gpt2-large"}`}
	command := shell.Quote(words...)
	if got := written(t, Style{Markdown: true, Command: words}, func(p Page) { p.Command("", command) }); !strings.Contains(got, command) {
		t.Errorf("got %s", got)
	}
}

func TestLinesWrapOnlyOnATerminal(t *testing.T) {
	fill := func(p Page) { p.Lines("one two three four", "  five six seven") }
	for width, want := range map[int]string{
		0:  "\n  one two three four\n    five six seven\n",
		17: "\n  one two three\n    four\n    five six\n      seven\n",
	} {
		if got := written(t, Style{Width: width}, fill); got != want {
			t.Errorf("at %d columns: got %q", width, got)
		}
	}
}
