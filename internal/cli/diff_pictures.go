package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"trace-triage/internal/diffreport"
)

// checkPictures finds a wrong path now, not after minutes on the GPU.
func (f *diffFlags) checkPictures() error {
	if f.html != "" && filepath.Clean(f.html) == filepath.Clean(f.perfetto) {
		return usageError("--html and --perfetto need a file each")
	}
	for _, path := range []string{f.html, f.perfetto} {
		info, err := os.Stat(path)
		switch {
		case path == "":
		case err != nil:
			if _, err := os.Stat(filepath.Dir(path)); err != nil {
				return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
			}
		case info.IsDir():
			return fmt.Errorf("cannot write %s: it is a folder", path)
		case info.Mode().IsRegular() && info.Size() > 0 && !f.force && !diffreport.IsPicture(path):
			return fmt.Errorf("%s exists, and diff did not write it: choose another name, or replace it with --force", path)
		}
	}
	return nil
}

func (f *diffFlags) writePictures(answer *diffreport.Report) error {
	return errors.Join(writePicture(f.html, answer.WriteHTML), writePicture(f.perfetto, answer.WritePerfetto))
}

// writePicture does nothing without a path.
func writePicture(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o666)
}
