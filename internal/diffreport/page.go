package diffreport

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"trace-triage/internal/words"
	"trace-triage/replay/trace"
)

// maxBars is about how many bars a lane has. Beyond it, neighbours are merged.
const maxBars = 2000

//go:embed page.html
var pageText string

var pageTemplate = template.Must(template.New("page").Parse(pageText))

type page struct {
	Headline   string
	Paragraphs []string
	Timelines  []pageTimeline
	Diff       []pageLine
}

type pageTimeline struct {
	Name, Ending, Axis string
	Lanes              []pageLane
}

type pageLane struct {
	Name string
	Bars []bar
}

type bar struct {
	Label, Title, Mark string
	Transfer           bool
	Left, Width        float64 // in percent
}

type pageLine struct{ Class, Text string }

// WriteHTML writes a page with both timelines, which needs no other file.
func (r *Report) WriteHTML(w io.Writer) error {
	p := page{Headline: r.headline()}
	for _, paragraph := range r.prose() {
		p.Paragraphs = append(p.Paragraphs, strings.Join(paragraph, "\n"))
	}
	for _, line := range r.unified(false) {
		p.Diff = append(p.Diff, pageLine{map[byte]string{'+': "added", '-': "removed", '@': "hunk"}[line[0]], line})
	}

	// Timelines of one kind share a scale, so that their lengths compare.
	var lines []timeline
	ends := map[bool]int64{}
	for _, run := range r.runs() {
		line := run.timeline()
		ends[line.timed] = max(ends[line.timed], line.squeeze(int64(r.A.Overlap.Busy)/100+nominal))
		lines = append(lines, line)
	}
	for _, line := range lines {
		p.Timelines = append(p.Timelines, line.drawn(ends[line.timed]))
	}
	return pageTemplate.Execute(w, p)
}

func (t timeline) drawn(end int64) pageTimeline {
	drawn := pageTimeline{Name: t.run.Name, Ending: t.run.ending(), Axis: "in the order of the calls: no device times were recorded"}
	if t.timed {
		drawn.Axis = fmt.Sprintf("device time, busy for %v; long idle times are shortened", rounded(t.run.Overlap.Busy))
	}
	byStream := map[trace.StreamID][]slot{}
	for _, s := range t.slots {
		byStream[t.stream(s)] = append(byStream[t.stream(s)], s)
	}
	for _, stream := range t.streams() {
		drawn.Lanes = append(drawn.Lanes, pageLane{streamName(stream), t.bars(byStream[stream], end)})
	}
	return drawn
}

// bars merges what is too small to see in a crowded lane. A merged bar has the
// strongest mark in it, and a racing or faulting operation always stands alone.
func (t timeline) bars(slots []slot, end int64) []bar {
	var bars []bar
	crowded := len(slots) > maxBars
	for len(slots) > 0 {
		first, n, strongest := slots[0], 1, t.run.marks[slots[0].op]
		for crowded && n < len(slots) && slots[n].end-first.start < end/maxBars && max(strongest, t.run.marks[slots[n].op]) <= differing {
			strongest = max(strongest, t.run.marks[slots[n].op])
			n++
		}
		op, percent := t.run.op(first.op), 100/float64(end)
		b := bar{
			Label: op.short(), Title: op.withSite(), Mark: strongest.String(), Transfer: op.Kind != trace.Launch,
			Left: float64(first.start) * percent, Width: float64(slots[n-1].end-first.start) * percent,
		}
		if when := t.run.trace.Ops[first.op].Time; n > 1 {
			b.Title += " and " + words.Count(n-1, "later operation")
		} else if when.End > 0 {
			b.Title += fmt.Sprint(", ", rounded(time.Duration(when.End-when.Start)))
		}
		bars, slots = append(bars, b), slots[n:]
	}
	return bars
}
