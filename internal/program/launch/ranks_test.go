//go:build linux

package launch

import (
	"os/exec"
	"strings"
	"testing"
)

func TestWrapRanksFindsEachProgram(t *testing.T) {
	for command, want := range map[string]string{
		"mpirun -n 2 sh true": "mpirun -n 2 TOOL sh true",
		"mpirun --oversubscribe --map-by sh -x env -np 2 cat": "mpirun --oversubscribe --map-by sh -x env -np 2 TOOL cat",
		"mpiexec --mca btl true -n 1 cat a : -n 3 sh":         "mpiexec --mca btl true -n 1 TOOL cat a : -n 3 TOOL sh",
		"srun -J test --gpus=2 /bin/sh":                       "srun -J test --gpus=2 TOOL /bin/sh",
		"torchrun --standalone --nnodes 2 -r3 a.py -m x":      "torchrun --standalone --nnodes 2 -r3 --no-python PYTHON 5 TOOL a.py -m x",
		"py -m torch.distributed.run --nnodes=1 -m a.b":       "py -m torch.distributed.run --nnodes=1 --no-python PYTHON 5 TOOL -m a.b",
		"torchrun --no_python -t 3 -- ./app":                  "torchrun -t 3 --no-python TOOL ./app",
		"srun -N 2 sh -m torch.distributed.run a.py":          "srun -N 2 sh -m torch.distributed.run --no-python PYTHON 5 TOOL a.py",
		"torchrun --nnodes":                                   "",
		"mpirun -n 2 ./absent":                                "",
	} {
		argv, err := WrapRanks(strings.Fields(command), nil, []string{"TOOL"})
		got := strings.NewReplacer("bash -c "+tagScript+" rank ", "", "bash -c "+pythonScript+" rank", "PYTHON").Replace(strings.Join(argv, " "))
		if got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", command, got, err)
		}
	}
}

func TestEachLaunchersRankIsReadAlike(t *testing.T) {
	for _, names := range RankVariables {
		t.Run(names[0], func(t *testing.T) {
			t.Setenv(names[0], "3")
			t.Setenv(names[1], "4")
			tagged, err := exec.CommandContext(t.Context(), "bash", "-c", tagScript, "rank", "echo", "hello").Output()
			if rank, ok := OwnRank(); rank != 3 || !ok || err != nil || string(tagged) != "[rank3]:hello\n" {
				t.Errorf("got rank %d, and the output %q, %v", rank, tagged, err)
			}
		})
	}
}
