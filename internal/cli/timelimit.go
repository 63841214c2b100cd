package cli

import (
	"errors"
	"strconv"
	"time"
)

// A timeLimit is a flag's duration. As in timeout(1), a bare number is seconds.
type timeLimit time.Duration

func (l *timeLimit) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	limit, err := time.ParseDuration(text)
	if err != nil || limit < 0 {
		return errors.New("write a time such as 30, 30s or 5m")
	}
	*l = timeLimit(limit)
	return nil
}

func (l *timeLimit) String() string {
	if *l == 0 {
		return ""
	}
	return time.Duration(*l).String()
}

func (*timeLimit) Type() string { return "time" }
