package inputs

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"trace-triage/internal/outdir"
	"trace-triage/internal/process"
	"trace-triage/internal/progress"
)

// Options says what to shrink, and how to know the failure.
type Options struct {
	// Command holds {NAME} for each of Params, and {lines} if Lines is set.
	Command []string
	Params  []Param
	Lines   string // path of the file whose lines shrink
	// Wrapper goes before the command, and Env is added to its environment: a sanitizer.
	Wrapper, Env []string
	Match        *regexp.Regexp
	Stdin        io.Reader // every run gets the same

	Out   string // the folder for the result; see outdir.Open
	Force bool

	Attempts  int           // runs in which the failure must first show; see minimize.Search
	TimeLimit time.Duration // of the search; zero means none
	Timeout   time.Duration // of one run; zero adapts to the program
	Progress  *progress.Line
}

// Check finds the mistakes that can be seen without touching a file.
func (o *Options) Check() error {
	var names []string
	for _, p := range o.Params {
		names = append(names, p.Name)
	}
	if o.Lines != "" {
		names = append(names, linesName)
	}
	return CheckPlaceholders(o.Command, names)
}

// openOutput takes the output folder, unless the result would replace the user's file.
func (o *Options) openOutput() (*outdir.Dir, error) {
	job := outdir.Job{
		Command: slices.Concat([]string{fmt.Sprint(o.Params), o.Lines, fmt.Sprint(o.Match)}, o.Wrapper, o.Command),
		Files:   append([]string{o.Lines}, o.Command...),
	}
	if program, err := process.Find(o.Command[0]); err == nil {
		job.Files = append(job.Files, program)
	}
	dir, err := outdir.Open(o.Out, job, o.Force)
	if err != nil || o.Lines == "" {
		return dir, err
	}
	input, _ := os.Stat(o.Lines) // What is missing is not the same file.
	output, _ := os.Stat(filepath.Join(dir.Path, filepath.Base(o.Lines)))
	if os.SameFile(input, output) {
		_ = dir.Close() // The refusal matters more.
		return nil, fmt.Errorf("the result would replace %s: choose another folder with -o", o.Lines)
	}
	return dir, nil
}
