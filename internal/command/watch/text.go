package watch

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"trace-triage/internal/program/flight"
	"trace-triage/internal/report"
	"trace-triage/internal/text/page"
	"trace-triage/internal/text/words"
	"trace-triage/parser"
)

// streamsShown bounds the streams in the text. The JSON has them all.
const streamsShown = 8

var notForFileNames = regexp.MustCompile(`[^\w.-]`)

// Name is for the report's files. No other process of a job has the same.
func (r *Report) Name() string {
	name := fmt.Sprintf("%s.%d", r.Host, r.PID)
	if r.Rank != "" {
		name = "rank-" + r.Rank + "." + name
	}
	return notForFileNames.ReplaceAllString(name, "_")
}

// Line sums the report up, as parser/dialect_watch.go reads it.
func (r *Report) Line() string {
	line := fmt.Sprintf("trace-triage watch: %s host %s pid %d", r.Time.Format("2006-01-02T15:04:05.000Z"), cmp.Or(r.Host, "unknown"), r.PID)
	if r.Rank != "" {
		line += " rank " + r.Rank
	}
	switch f := r.Cause; {
	case r.Reason != Faulted:
		line += ": " + string(r.Reason)
	case f == nil || f.Kernel == "":
		line += fmt.Sprintf(": %s in an unknown kernel", r.kind)
	default:
		line += fmt.Sprintf(": %s in kernel %s", f.Kind, f.Kernel)
		if f.Line > 0 {
			line += " at " + place(&parser.Frame{File: f.File, Line: f.Line})
		}
		if f.Caller != nil && f.Caller.Line > 0 {
			line += ", launched at " + place(f.Caller)
		}
	}
	if c := r.ring.JobCollective; c != nil { // Only those of the whole job can be compared between ranks.
		line += fmt.Sprintf("; last collective %d (%s)", c.Number, c.Name)
	}
	return page.Safe(line) + "\n"
}

// Text is the line, and then the report. That has a mark on each line, by which it is told from the program's output.
func (r *Report) Text() string {
	var body, text strings.Builder
	_ = page.Write(&body, page.Style{}, r.Layout) // into memory
	for line := range strings.Lines(body.String()) {
		text.WriteString(strings.TrimRight("trace-triage| "+line, " \n") + "\n")
	}
	return r.Line() + text.String()
}

// Layout shows the diagnosis, with the launch and the streams after its cause.
func (r *Report) Layout(p page.Page) {
	report.Layout(p, r.Diagnosis, func(p page.Page) {
		if r.Launch != nil {
			p.Paragraphs("", r.launchSentences())
			p.Table(argumentRows(r.Launch))
		}
		for _, wait := range r.Waits {
			p.Paragraphs("", fmt.Sprintf("A thread has been in %s for %s%s.", wait.Call, span(r.made.Sub(wait.Since)), at(", at ", wait.Caller)))
		}
		if c := r.LastCollective; c != nil {
			p.Paragraphs("", fmt.Sprintf("The last call of NCCL was %s%s, in a group of %d.", c.Name, at(" at ", c.Caller), c.Ranks))
		}
		for _, stream := range r.Streams[:min(len(r.Streams), streamsShown)] {
			p.Paragraphs("", r.streamSentence(stream))
			p.Table(r.workRows(stream))
		}
		if more := len(r.Streams) - streamsShown; more > 0 {
			p.Paragraphs("", "And "+words.Count(more, "more stream")+", which --json lists.")
		}
	})
}

func (r *Report) launchSentences() string {
	l := r.Launch
	text := fmt.Sprintf("The launch has grid %v and block %v.", l.Grid, l.Block)
	if l.InGraph {
		text += " It is a node of a graph" + at(", which was launched at ", l.GraphCaller) + "."
	}
	if r.Alike > 1 {
		text += fmt.Sprintf(" It is one of %s from that line, and the last is shown.",
			words.Count(r.Alike, "launch"))
	}
	return text
}

func argumentRows(l *flight.Launch) (rows [][]string) {
	for _, argument := range l.Arguments {
		name, value := fmt.Sprint("argument ", argument.Position), argument.Value
		if argument.Within != nil {
			name += fmt.Sprint(", byte ", *argument.Within)
		}
		if argument.Target != nil {
			value = pointee(argument.Target)
		}
		rows = append(rows, []string{name, value})
	}
	return rows
}

// pointee completes "It points to ...".
func pointee(p *flight.Pointee) string {
	noun := "allocation"
	if p.Tensor {
		noun = "tensor"
	}
	var ends []string
	for i, end := range []*flight.End{p.Freed, p.Released} {
		verb := "freed"
		if i > 0 && p.Freed != nil {
			verb = "returned to the driver"
		}
		if end != nil {
			ends = append(ends, fmt.Sprintf("%s%s, %s before the launch", verb, at(" at ", end.At), span(end.Before)))
		}
	}
	text := fmt.Sprintf("%s-byte %s%s", humanize.Comma(int64(p.Size)), noun, at(" made at ", p.Made))
	if ends == nil {
		text = "the live " + text
	} else {
		text = "the " + text + ", which was " + strings.Join(ends, ", and ")
	}
	if p.Reused {
		text += "; its address has been handed out again"
	}
	if p.Offset == p.Size {
		text = "the end of " + text
	} else if p.Offset > 0 {
		text = fmt.Sprintf("byte %s of %s", humanize.Comma(int64(p.Offset)), text)
	}
	return text
}

func (r *Report) streamSentence(s *flight.Stream) string {
	name := strings.ToUpper(streamName(s.Number)[:1]) + streamName(s.Number)[1:]
	switch {
	case r.Reason == Faulted:
		return name + ", until then:"
	case s.Running != "":
		return name + " is running " + s.Running + ". Its last work:"
	case s.WaitsFor != nil && r.knowsRunning:
		return name + " waits for " + streamName(*s.WaitsFor) + ". Its last work:"
	case s.Finished:
		return name + " has finished. Its last work:"
	case s.Oldest == nil:
		return name + " has work that was not seen to end. Its last:"
	}
	text := fmt.Sprintf("%s has %s that the host has not seen end, beginning with %s%s.",
		name, words.Count(s.Unfinished, "launch"), workName(*s.Oldest), at(" at ", s.Oldest.Caller))
	if s.WaitsFor != nil {
		text += " It was told to wait for " + streamName(*s.WaitsFor) + "."
	}
	return text + " Its last work:"
}

func workName(work flight.Work) string {
	if work.Graph != nil {
		return "a graph of " + words.Count(*work.Graph, "kernel")
	}
	return cmp.Or(work.Kernel, work.Collective, "an unknown kernel")
}

func streamName(number int) string {
	if number == 0 {
		return "the default stream"
	}
	return fmt.Sprint("stream ", number)
}

func (r *Report) workRows(s *flight.Stream) (rows [][]string) {
	for _, work := range s.Last {
		when := "-" + span(r.Time.Sub(work.Time))
		if work.Time.Equal(r.Time) {
			when = "0"
		}
		rows = append(rows, []string{when, workName(work), at("", work.Caller)})
	}
	return rows
}

func span(d time.Duration) string { return words.Rounded(d).String() }

// place is a frame's file and line, or else its function.
func place(f *parser.Frame) string {
	switch {
	case f == nil:
		return "an unknown line"
	case f.Line > 0:
		return fmt.Sprintf("%s:%d", path.Base(f.File), f.Line)
	default:
		return f.Function
	}
}

// at puts a place behind some words, or gives nothing if it is unknown.
func at(before string, f *parser.Frame) string {
	if f == nil {
		return ""
	}
	return before + place(f)
}
