package parser

import (
	"math"
	"regexp"
	"slices"
	"strings"
)

const siteFile = `(?P<file>(?:\b[A-Za-z]:)?[\w./\\+~-]+\.(?:cu|cuh|cc|cpp|cxx|c|h|hpp|hh|inl|rs|[fF]\d*|cuf))`

// errorSites are the ways in which the macros that check CUDA calls print __FILE__ and __LINE__. The more explicit come first,
// since a logger may have put its own file before the message.
var errorSites = []*regexp.Regexp{
	regexp.MustCompile(siteFile + `['">]?[ ,;]+(?:(?:in|at|on) )?[Ll]ine[ =:]+(?P<line>\d+)`), // file=a.cu ; line=5
	regexp.MustCompile(`[Ll]ine (?P<line>\d+) (?:in|of) (?:file )?['"<]?` + siteFile),         // line 5 in file a.cu
	regexp.MustCompile(siteFile + `(?: ?[:(] ?| )(?P<line>\d+)(?:[^\]\d]|$)`),                 // a.cu:5, but not glog's a.cc:5]
}

// loggerSite is the place that a logger adds: glog's "a.cc:5]", and TensorRT's "[a.cpp::function::5]".
var loggerSite = regexp.MustCompile(siteFile + `(?:::[\w~]+:)?:(?P<line>\d+)\]`)

// A siteAbove is a place that a program has printed ahead of its error.
type siteAbove struct {
	Frame
	line int // of the log
}

// siteReach is how many lines later that error may come.
const siteReach = 2

// inPrefix stands for the token of a line number that is a field of the prefix.
const inPrefix = -1

// siteIn returns the file that an error message names, and the index of the token that is its line.
// Of several before the error it is the last, since those before that only passed the message on.
func siteIn(l *line) (file string, lineToken int) {
	if !containsAny(l.raw[l.body:], ".c", ".h", ".inl", ".rs", ".f", ".F") {
		return "", 0
	}
	errorToken := slices.IndexFunc(l.tokens, func(t token) bool { return t.symbol == symbolError })
	for _, pattern := range errorSites {
		for from := l.body; ; {
			next, at := l.findSite(pattern, from)
			if next == "" || file != "" && at > errorToken {
				break
			}
			if file, lineToken, from = next, at, int(l.tokens[at].end); at > errorToken {
				break
			}
		}
		if file != "" {
			break
		}
	}
	return file, lineToken
}

// loggerSiteIn is like [siteIn] for the logger's own place, which is all that TensorFlow and TensorRT tell.
func loggerSiteIn(l *line) (file string, lineToken int) {
	if !containsAny(l.raw, ".c", ".h") {
		return "", 0
	} else if match := loggerSite.FindStringSubmatch(l.raw[:l.body]); match != nil && l.has(siteLineField) {
		return strings.Clone(match[loggerSite.SubexpIndex("file")]), inPrefix
	}
	return l.findSite(loggerSite, l.body)
}

// findSite returns the first match of a pattern after a position.
func (l *line) findSite(pattern *regexp.Regexp, from int) (file string, lineToken int) {
	text := l.raw[from:]
	if match := pattern.FindStringSubmatchIndex(text); match != nil {
		name, line := 2*pattern.SubexpIndex("file"), 2*pattern.SubexpIndex("line")
		isLine := func(t token) bool { return int(t.start) == from+match[line] && t.symbol == symbolNumber }
		if at := slices.IndexFunc(l.tokens, isLine); at >= 0 {
			return strings.Clone(text[match[name]:match[name+1]]), at
		}
	}
	return "", 0
}

func (l *line) lineAt(token int) int {
	if token == inPrefix {
		return int(min(l.field(siteLineField), math.MaxInt32))
	}
	return l.intAt(token)
}

// site returns the file and line that an error message names, if it does.
func (l *line) site() (frame Frame) {
	if file, token := siteIn(l); file != "" {
		frame = Frame{File: file, Line: l.lineAt(token)}
	}
	return frame
}
