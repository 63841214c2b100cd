package launch

import (
	"os"
	"slices"
	"strconv"
)

// RankVariables pairs each launcher's variable for a rank with the one for the job's size.
// A launcher comes before those that may have started it.
var RankVariables = [][2]string{
	{"RANK", "WORLD_SIZE"},
	{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
	{"PMI_RANK", "PMI_SIZE"},
	{"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
	{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
}

// OwnRank returns this process's rank, if a launcher started several of it.
func OwnRank() (rank int, ok bool) {
	for _, names := range RankVariables {
		rank, err := strconv.Atoi(os.Getenv(names[0]))
		if size, _ := strconv.Atoi(os.Getenv(names[1])); err == nil && size > 1 {
			return rank, true
		}
	}
	return 0, false
}

// rankInShell returns what a shell expands to its rank: ${RANK:-${OMPI_COMM_WORLD_RANK:-…0}}.
func rankInShell() string {
	word := "0"
	for _, names := range slices.Backward(RankVariables) {
		word = "${" + names[0] + ":-" + word + "}"
	}
	return word
}
