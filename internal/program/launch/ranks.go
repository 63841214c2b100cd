package launch

import (
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"trace-triage/internal/text/shell"
)

// tagScript runs a rank and starts each line of its output with the rank. That
// works on other nodes and with every launcher, whose own tags all differ.
var tagScript = `tag() { grep -a -H --line-buffered --label="[rank` + rankInShell() + `]" ""; }; ` +
	`{ "$@" 2>&1 >&3 3>&- | tag >&2; exit "${PIPESTATUS[0]}"; } 3>&1 | tag; exit "${PIPESTATUS[0]}"`

var rankTag = regexp.MustCompile(`^\[rank(\d{1,6})\]:`)

// WrapRanks puts env and wrapper before each program that a launcher's command starts.
func WrapRanks(command, env, wrapper []string) ([]string, error) {
	prefix := []string{"bash", "-c", tagScript, "rank"}
	if len(env) > 0 {
		prefix = slices.Concat(prefix, []string{"env"}, env)
	}
	prefix = append(prefix, wrapper...)
	if shell.Torchrun(command) > 0 {
		return wrapTorchrun(command, prefix)
	}
	wrapped, rest := []string{command[0]}, command[1:]
	for len(rest) > 0 {
		// A colon separates the programs of one job.
		end := slices.Index(rest, ":") + 1
		if end == 0 {
			end = len(rest)
		}
		at := programIndex(rest[:end])
		if at < 0 {
			return nil, fmt.Errorf("found no program to run in the arguments of %s: name it by its path, such as ./app", command[0])
		}
		program := slices.Concat(prefix, rest[at:end])
		if shell.Torchrun(rest[at:end]) > 0 { // Slurm starts one on each node, and that starts the ranks.
			var err error
			if program, err = wrapTorchrun(rest[at:end], prefix); err != nil {
				return nil, err
			}
		}
		wrapped, rest = slices.Concat(wrapped, rest[:at], program), rest[end:]
	}
	return wrapped, nil
}

// pythonScript runs its first $1 words, and then the rest under the interpreter that torchrun, its parent, would have used.
const pythonScript = `IFS= read -r -d '' python </proc/$PPID/cmdline; exec "${@:2:$1}" "${PYTHON_EXEC:-$python}" -u "${@:$1+2}"`

// wrapTorchrun has torchrun start a prefix as its program, since it can put nothing in front of Python.
func wrapTorchrun(command, prefix []string) ([]string, error) {
	at := shell.Torchrun(command)
	wrapped, given := slices.Clone(command[:at]), map[string]bool{}
	for ; at < len(command) && strings.HasPrefix(command[at], "-"); at++ {
		name := strings.ReplaceAll(strings.TrimLeft(command[at], "-"), "_", "-")
		switch given[name] = true; {
		case name == "" || name == "m" || name == "module" || name == "no-python" || name == "run-path": // The prefix does what these ask.
		case name == "standalone" || name == "virtual-local-rank" || strings.Contains(name, "=") || len(name) > 1 && command[at][1] != '-':
			wrapped = append(wrapped, command[at]) // It has no value, or holds its own.
		default:
			wrapped, at = append(wrapped, command[at:min(at+2, len(command))]...), at+1
		}
	}
	if at >= len(command) {
		return nil, errors.New("found no script to run in the arguments of torchrun")
	}
	if !given["no-python"] {
		prefix = slices.Concat([]string{"bash", "-c", pythonScript, "rank", strconv.Itoa(len(prefix))}, prefix)
	}
	if given["m"] || given["module"] {
		prefix = append(prefix, "-m")
	}
	return slices.Concat(wrapped, []string{"--no-python"}, prefix, command[at:]), nil
}

// launcherValues counts the values of those launcher options whose value could be taken for a program.
var launcherValues = map[string]int{
	"mca": 2, "gmca": 2, "prtemca": 2, "pmixmca": 2, "env": 2, "genv": 2,
	"x": 1, "H": 1, "host": 1, "hosts": 1, "hostfile": 1, "machinefile": 1, "f": 1, "rankfile": 1,
	"map-by": 1, "rank-by": 1, "bind-to": 1, "launcher": 1, "launcher-exec": 1, "bootstrap": 1,
	"J": 1, "job-name": 1, "p": 1, "partition": 1, "A": 1, "account": 1, "w": 1, "nodelist": 1,
	"o": 1, "output": 1, "prolog": 1, "epilog": 1, "task-prolog": 1, "task-epilog": 1,
}

// programIndex finds the first word that is an executable and no option's value.
func programIndex(args []string) int {
	for i := 0; i < len(args); i++ {
		if strings.HasPrefix(args[i], "-") {
			i += launcherValues[strings.TrimLeft(args[i], "-")]
		} else if _, err := exec.LookPath(args[i]); err == nil {
			return i
		}
	}
	return -1
}
