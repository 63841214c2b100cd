package trace

import (
	"fmt"
	"io"
)

// Data is the content of an Upload or a HostWrite, with its pointer words zeroed.
type Data struct {
	// Blob is empty when every byte is zero.
	Blob Hash `json:"blob,omitempty"`
	// Pieces, if any, are the only parts taken from the blob, in rising order.
	// The other bytes are zero.
	Pieces   []Piece      `json:"pieces,omitempty"`
	Pointers []Relocation `json:"pointers,omitempty"`
}

// A Piece is Size bytes of the data at offset At, stored in the blob at From.
type Piece struct {
	At   int64 `json:"at"`
	Size int64 `json:"size"`
	From int64 `json:"from"`
}

// Stored lists the parts of size bytes of data that come from the blob.
func (d *Data) Stored(size int64) []Piece {
	switch {
	case d.Blob == "":
		return nil
	case len(d.Pieces) == 0:
		return []Piece{{Size: size}}
	default:
		return d.Pieces
	}
}

// Read fills zeroed memory, as long as the operation's Size, with the data.
func (d *Data) Read(blobs Blobs, into []byte) error {
	if d.Blob == "" {
		return nil
	}
	blob, err := blobs.Open(d.Blob)
	if err != nil {
		return err
	}
	defer blob.Close() //nolint:errcheck // only read
	for _, piece := range d.Stored(int64(len(into))) {
		if _, err := io.ReadFull(io.NewSectionReader(blob, piece.From, piece.Size), into[piece.At:][:piece.Size]); err != nil {
			return fmt.Errorf("blob %s: %w", d.Blob, err)
		}
	}
	return nil
}

// Bytes returns the content of an Upload or a HostWrite.
func (t *Trace) Bytes(op *Op) ([]byte, error) {
	content := make([]byte, op.Size)
	return content, op.Data.Read(t.Blobs, content)
}
