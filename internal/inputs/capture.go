package inputs

import (
	"bytes"
	"fmt"
	"slices"
)

// keptEnd is how much of each end of a stream is kept.
const keptEnd = 16 << 20

// A capture keeps what a program prints, without the middle of a flood.
type capture struct {
	head, tail []byte
	dropped    int
}

func (c *capture) Write(p []byte) (int, error) {
	room := min(keptEnd-len(c.head), len(p))
	c.head, c.tail = append(c.head, p[:room]...), append(c.tail, p[room:]...)
	if extra := len(c.tail) - keptEnd; extra > keptEnd {
		c.tail, c.dropped = slices.Delete(c.tail, 0, extra), c.dropped+extra
	}
	return len(p), nil
}

// text returns whole lines: nothing, or text that ends with a newline.
func (c *capture) text() []byte {
	var gap []byte
	if c.dropped > 0 {
		gap = fmt.Appendf(nil, "\n[%d bytes left out]\n", c.dropped)
	}
	text := slices.Concat(c.head, gap, c.tail)
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	return text
}
