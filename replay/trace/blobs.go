package trace

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// A Hash is a SHA-256 in lower-case hexadecimal.
type Hash string

var hashPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// HashOf hashes content.
func HashOf(content []byte) Hash {
	sum := sha256.Sum256(content)
	return Hash(hex.EncodeToString(sum[:]))
}

// Blobs is a folder of files that are named by their hashes.
type Blobs string

// BlobsOf returns the blobs of the trace in dir.
func BlobsOf(dir string) Blobs { return Blobs(filepath.Join(dir, "blobs")) }

// Size returns a blob's length. It refuses any name or link that could lead out of the folder.
func (b Blobs) Size(hash Hash) (int64, error) {
	if !hashPattern.MatchString(string(hash)) {
		return 0, fmt.Errorf("blob name %.80q is not a SHA-256", hash)
	}
	info, err := os.Lstat(b.path(hash))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, fmt.Errorf("blob %s is missing", hash)
	case err != nil:
		return 0, err
	case !info.Mode().IsRegular():
		return 0, fmt.Errorf("blob %s is not a plain file", hash)
	}
	return info.Size(), nil
}

// Open opens a blob, without checking its content.
func (b Blobs) Open(hash Hash) (*os.File, error) {
	if _, err := b.Size(hash); err != nil {
		return nil, err
	}
	return os.Open(b.path(hash))
}

// Get returns a whole blob, after checking it against its name.
func (b Blobs) Get(hash Hash) ([]byte, error) {
	if err := b.Verify(hash); err != nil {
		return nil, err
	}
	return os.ReadFile(b.path(hash))
}

// Verify checks a blob's content against its name.
func (b Blobs) Verify(hash Hash) error {
	blob, err := b.Open(hash)
	if err != nil {
		return err
	}
	defer blob.Close() //nolint:errcheck // only read
	sum := sha256.New()
	if _, err := io.Copy(sum, blob); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != string(hash) {
		return fmt.Errorf("blob %s is damaged: its content does not match its name", hash)
	}
	return nil
}

// Put stores content, unless it is there already.
func (b Blobs) Put(content []byte) (Hash, error) {
	hash := HashOf(content)
	return hash, b.store(hash, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

func (b Blobs) copyFrom(source Blobs, hash Hash) error {
	return b.store(hash, func(w io.Writer) error {
		blob, err := source.Open(hash)
		if err != nil {
			return err
		}
		_, err = io.Copy(w, blob)
		return errors.Join(err, blob.Close())
	})
}

func (b Blobs) store(hash Hash, write func(io.Writer) error) error {
	if _, err := b.Size(hash); err == nil {
		return nil
	}
	return writeWhole(b.path(hash), write)
}

func (b Blobs) path(hash Hash) string { return filepath.Join(string(b), string(hash)) }

// writeWhole replaces a file in one step, so that no reader sees a part of it.
func writeWhole(path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	partial := fmt.Sprintf("%s.%d.partial", path, os.Getpid())
	file, err := os.Create(partial)
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(partial))
	}
	return os.Rename(partial, path)
}
