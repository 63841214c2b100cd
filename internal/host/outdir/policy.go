package outdir

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// This file decides what an output may replace. Without --force, only what
// trace-triage wrote and nobody changed. Even with it, never a program or its input.

// A TakenError says that a folder holds something other than this job's results.
type TakenError struct{ Path, Holds string }

func (e *TakenError) Error() string {
	return fmt.Sprintf("%s holds %s: choose another folder with -o, or write into it with --force", e.Path, e.Holds)
}

// check decides whether the job may write into the folder, and finds the state that it saved there.
func (d *Dir) check(force bool) error {
	inUse, earlier := InUse(d.Path), d.readRecord()
	if earlier != nil && slices.Equal(earlier.Command, d.job.Command) {
		d.earlier = earlier
	}
	switch edited := d.edited(); {
	case force || !inUse:
	case earlier == nil:
		return &TakenError{d.Path, "other files"}
	case d.earlier == nil:
		return &TakenError{d.Path, "the result of another command"}
	case edited != "":
		return &TakenError{d.Path, "your changes to " + edited}
	}
	for _, name := range d.job.Outputs {
		if input := inputAt(filepath.Join(d.Path, name), d.job.Files); input != "" {
			return fmt.Errorf("the result would replace %s: choose another folder with -o", input)
		}
	}
	return nil
}

// InUse reports whether a folder holds anything.
func InUse(path string) bool {
	entries, _ := os.ReadDir(path) // Writing to it reports a folder that cannot be used.
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() != privateName })
}

// CheckFile finds out early whether a single file can be written. Inputs is as [Job.Files].
func CheckFile(command, path string, inputs []string, force bool, isOurs func(path string) bool) error {
	info, err := os.Stat(path)
	switch input := inputAt(path, inputs); {
	case err != nil:
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
		}
	case info.IsDir():
		return fmt.Errorf("cannot write %s: it is a folder", path)
	case !info.Mode().IsRegular():
	case input != "":
		return fmt.Errorf("writing %s would replace %s: choose another name", path, input)
	case info.Size() > 0 && !force && !isOurs(path):
		return fmt.Errorf("%s exists, and %s did not write it: choose another name, or replace it with --force", path, command)
	}
	return nil
}

// CheckLogFolders refuses to replace a file in a folder whose files are all read as logs.
func CheckLogFolders(path string, folders []string) error {
	holdsIt := func(folder string) bool { return Within(folder, path) }
	if _, err := os.Stat(path); err == nil && slices.ContainsFunc(folders, holdsIt) {
		return fmt.Errorf("writing %s would replace a file that is read as a log: choose another name, or remove it", path)
	}
	return nil
}

// inputAt returns the input that is the file at path, or leads to it.
// An argument may also be a script that names the file, or a program on PATH.
func inputAt(path string, inputs []string) string {
	if _, err := os.Stat(path); err != nil {
		return "" // Most outputs are new, and then no word need be looked up.
	}
	isSeparator := func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(`"';&|<>()`, c) }
	for _, name := range fileNames(slices.Concat(inputs, strings.FieldsFunc(strings.Join(inputs, " "), isSeparator))) {
		if program, _ := exec.LookPath(name); SameFile(name, path) || SameFile(program, path) {
			return name
		}
	}
	return ""
}

// Within reports whether a path lies in a folder, at any depth.
func Within(folder, path string) bool {
	path, _ = filepath.Abs(path) // Without a working folder, it lies in none.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		if SameFile(folder, parent) {
			return true
		}
	}
	return false
}

// SameFile reports whether two paths lead to one file or folder.
func SameFile(a, b string) bool {
	first, _ := os.Stat(a) // What is missing is not the same file.
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// The journal has a line for each content that a file was given. It is
// written first, so that a kill cannot make a file of ours look edited.
const journalName = "written"

func journalLine(name, stamp string) string { return fmt.Sprintf("%q %s\n", name, stamp) }

func (d *Dir) journal(name, path string) error {
	file, err := os.OpenFile(d.private(journalName), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(journalLine(name, stamp(path)))
	return errors.Join(err, file.Close())
}

// Adopt notes files that the job has written by other means than [Dir.WriteFile].
func (d *Dir) Adopt(names ...string) (err error) {
	for _, name := range names {
		err = errors.Join(err, d.journal(name, filepath.Join(d.Path, name)))
	}
	return err
}

// Wrote reports whether a file is there, and is as some job wrote it.
func (d *Dir) Wrote(name string) bool {
	content, _ := os.ReadFile(d.private(journalName)) // Without a journal, no file is known to be ours.
	now := stamp(filepath.Join(d.Path, name))
	return now != "" && strings.Contains(string(content), journalLine(name, now))
}

// edited names an output that has changed since it was written, if there is one.
func (d *Dir) edited() string {
	content, _ := os.ReadFile(d.private(journalName)) // Without a journal, no edit can be told.
	for _, name := range d.job.Outputs {
		if !strings.Contains(string(content), fmt.Sprintf("%q ", name)) {
			continue
		}
		if stamp(filepath.Join(d.Path, name)) != "" && !d.Wrote(name) {
			return name
		}
	}
	return ""
}
