package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"trace-triage/parser"
)

func (e *evidence) diagnose() *Diagnosis {
	tallies := e.merged()
	sortByCause(tallies)
	d := NewDiagnosis(Inconclusive, "")
	onlyPrinted := !slices.ContainsFunc(tallies, func(t *tally) bool { return !t.printed || t.Kind == Hardware })
	if e.ranClean() && onlyPrinted && !slices.ContainsFunc(tallies, (*tally).keptOffTheGPU) {
		for _, t := range tallies {
			e.noise.add(Message{Error: t.Error, Call: t.Call, From: t.Tool, Count: t.Count, Log: t.Log, LogLine: t.LogLine,
				Reason: "the program printed it and went on, and the tool saw no error"})
		}
		tallies, e.failedRanks = nil, nil
	}
	// What a program printed and survived is not why a kernel failed later.
	if e.sticky.Name != "" && onlyPrinted {
		for _, t := range tallies {
			d.Caveats = append(d.Caveats, fmt.Sprintf("The program also printed %s at log line %d, which may be unrelated.", t.Error, t.LogLine))
		}
		tallies = nil
	}
	d.FollowOn, d.Noise, d.FailedRanks = append(d.FollowOn, e.echoes.list...), append(d.Noise, e.noise.list...), e.failedRanks
	switch {
	case len(tallies) > 0:
		e.reportFault(d, tallies)
	case e.ranClean() && len(d.FollowOn) == 0:
		e.reportClean(d)
	default:
		e.reportInconclusive(d)
	}
	e.addInputCaveats(d)
	return d
}

// keptOffTheGPU says that after this error a tool may have had no kernel to check.
func (t *tally) keptOffTheGPU() bool {
	return t.errorKind == parser.Setup && t.Error != "cudaErrorMemoryAllocation"
}

// ranClean says that every tool ran to its end and counted nothing, and that the program did not fail.
func (e *evidence) ranClean() bool {
	ended := e.finished > 0 || e.debugged && e.session.onDevice
	return ended && e.cut == 0 && e.unexplained == 0 && len(e.failures) == 0 && len(e.unchecked) == 0
}

func (e *evidence) reportFault(d *Diagnosis, tallies []*tally) {
	first := tallies[0]
	for _, t := range tallies {
		t.Title, t.Fingerprint = t.title(), t.identity().fingerprint()
		t.mayHaveMore = e.unprinted > 0
		t.Explanation, t.Pattern, t.Notes = t.explanation(), t.pattern(), t.meaning()
		if e.mostRuns == 1 {
			t.Runs = nil
		}
		if t != first {
			t.Notes = append(t.Notes, relation(t, first)...)
			d.OtherFindings = append(d.OtherFindings, &t.Finding)
		}
	}
	if at := slices.IndexFunc(tallies, func(t *tally) bool { return t.Kind == APIError }); at >= 0 {
		for _, detail := range e.details {
			tallies[at].Notes = append(tallies[at].Notes, "The driver says: "+sentence(detail))
		}
	}
	d.Verdict, d.Cause, d.Unlisted = Fault, &first.Finding, e.dropped
	d.Caveats = append(d.Caveats, e.faultCaveats(first)...)
	d.NextSteps = append(d.NextSteps, e.faultSteps(first)...)
}

// relation says how a lesser finding stands to the cause.
func relation(t, cause *tally) []string {
	switch {
	case cause.Kind == Hardware && t.Kind != Hardware:
		return []string{"The broken hardware can cause this. Look into it only if it recurs on a healthy GPU."}
	case isMemoryFault(cause.Kind) && isSymptom(t.Kind):
		return []string{"The memory fault can cause this. Fix that first, then check again."}
	case t.Kind == APIError && cause.OnDevice && t.input == cause.input && t.LogLine < cause.LogLine:
		return []string{"It came before the fault and did not stop the program. It matters if the kernel relied on this call."}
	}
	return nil
}

func (e *evidence) reportClean(d *Diagnosis) {
	d.Verdict, d.Summary, d.Account = Clean, "no errors found", e.session.account()
	if e.otherTool {
		if e.program.tool == "" {
			d.Caveats = append(d.Caveats, "The log does not say which tool ran. The default is memcheck.")
		}
		d.Caveats = append(d.Caveats, blindSpots[cmp.Or(e.program.tool, "memcheck")])
	}
	if e.racecheck {
		d.Caveats = append(d.Caveats, blindSpots["racecheck"])
	}
	if e.finished == 0 {
		d.Caveats = append(d.Caveats, "cuda-gdb sees only what the hardware traps. A small overrun, a race or an uninitialized read raises no exception.")
	}
	d.NextSteps = append(d.NextSteps, e.tryEveryTool())
}

var blindSpots = map[string]string{
	"memcheck": "memcheck does not see races, uninitialized reads, or an overrun that lands in another buffer. " +
		"Memory pools, such as PyTorch's, hide most overruns.",
	"racecheck": "racecheck sees only shared memory: not bad addresses, nor races on global memory or between streams.",
	"initcheck": "initcheck sees only reads of global memory that nothing wrote. Memory that a pool hands out again counts as written.",
	"synccheck": "synccheck sees only the misuse of barriers: not bad addresses, races or uninitialized reads.",
}

func (e *evidence) reportInconclusive(d *Diagnosis) {
	d.Account = e.session.account()
	switch {
	case e.sticky.Name != "":
		d.Summary = "a kernel failed, but the log does not say which"
		d.Account = append(d.Account, e.explainEchoes(d.FollowOn)...)
		d.NextSteps = append(d.NextSteps, e.echoSteps()...)
		return
	case len(e.unchecked) > 0:
		d.Summary = "the tool did not check the whole program"
		d.NextSteps = append(d.NextSteps, e.uncheckedSteps()...)
		return
	case len(d.FollowOn) > 0:
		d.Summary = "the log has only errors that follow from something it does not show"
		d.Account = append(d.Account, vagueMeaning(d.FollowOn[0].Error))
	case e.unexplained > 0:
		d.Summary = fmt.Sprintf("the summary counts %s that the log does not show", count(e.unexplained, "error"))
		d.Account = append(d.Account, "The reports may be in a --log-file, or have been cut or filtered out.")
	case e.finished > 0 && len(e.failures) > 0:
		d.Summary = "the program failed, but the tool found nothing"
		d.Account = append(d.Account, fmt.Sprintf("The log says: %s The fault may be on the host, or of a kind that this tool does not check.", sentence(e.failures[0])))
	case e.cut > 0:
		d.Summary = "the log ends before the tool's summary"
		d.Account = append(d.Account, "Nothing was found up to there. The program may have hung or been killed, or the log was cut.")
	case len(d.Account) > 0:
		d.Summary = "the debugger showed no device fault"
	case len(e.cores) > 0:
		d.Summary = "the GPU core dump shows no exception"
		d.Account = append(d.Account, "It was probably taken on request, and no kernel is shown running.")
	case len(e.failures) > 0:
		d.Summary = "the program failed, but the log shows no CUDA error"
		d.Account = append(d.Account, "The log says: "+sentence(e.failures[0]))
	case len(d.Noise) > 0:
		d.Summary = "the log has only harmless errors, and no summary"
	case e.lines == 0:
		d.Summary = "the log is empty"
	default:
		d.Summary = "no CUDA error or tool output in " + count(e.lines, "line")
	}
	for _, detail := range e.details {
		d.Account = append(d.Account, "The driver says: "+sentence(detail))
	}
	if len(d.Account) == 0 && len(d.Noise) == 0 {
		d.Account = []string{"Asserts and most errors go to stderr: capture it too, with 2>&1."}
	}
	d.NextSteps = append(d.NextSteps, e.tryEveryTool())
}

func (e *evidence) explainEchoes(echoes []Message) []string {
	first := echoes[slices.IndexFunc(echoes, func(m Message) bool { return m.Error == e.sticky.Name || m == echoes[len(echoes)-1] })]
	where := cmp.Or(first.Call, "The call")
	if caller := first.Caller; caller != nil && caller.File != "" {
		where += fmt.Sprintf(" at %s:%d", caller.File, caller.Line)
	} else if first.Call == "" {
		where += " that reported it"
	}
	account := []string{fmt.Sprintf("%q is what every CUDA call returns once a kernel has failed. %s is only where the program noticed.",
		cmp.Or(e.sticky.Text, e.sticky.Name), where)}
	switch e.sticky.Name {
	case "cudaErrorAssert":
		account = append(account, "The kernel printed the assertion, with its file and line, on stderr. That line is missing here.")
	case "cudaErrorLaunchTimeout":
		account = append(account, "The display's watchdog ended a kernel that ran too long: an endless loop, or too much work for a GPU that drives a screen.")
	case "cudaErrorContained":
		account = append(account, "This one can also come from the hardware. Look for Xid lines in the kernel's log.")
	}
	if e.unexplained > 0 {
		account = append(account, fmt.Sprintf("The tool's summary counts %s that this log does not show. The first of them probably names the kernel.", count(e.unexplained, "error")))
	}
	if e.racecheck && !e.otherTool {
		account = append(account, "racecheck reports 0 hazards for a kernel that crashed, so its summary proves nothing.")
	}
	return account
}

func (e *evidence) faultCaveats(t *tally) (caveats []string) {
	add := func(applies bool, format string, args ...any) {
		if applies {
			caveats = append(caveats, fmt.Sprintf(format, args...))
		}
	}
	add(t.precision == imprecise, "This exception is imprecise: the line and the thread are where the GPU stopped, which can be after the fault.")
	add(t.precision == stopFrame && t.File != "", "The line is where the warp stopped. The fault can be a few instructions earlier, and in any thread of that warp.")
	add(t.precision == warpOnly && t.Thread != nil, "The exception names a warp, so the faulting thread may be another of the same warp.")
	add(t.stopLine != 0, "cuda-gdb stopped at line %d, but the exception was triggered at line %d.", t.stopLine, t.Line)
	add(t.OnDevice && t.File == "" && t.Kernel != "" && !t.inClosedLibrary() && t.Tool != string(parser.Coredump), "The log has no source lines: the kernel was built without -lineinfo.")
	add(t.Tool == toolDriver && t.OnDevice, "An Xid names no kernel. If unrelated programs get the same one, suspect the driver or the card.")
	add(t.class == parser.Headless && t.Tool == "" && t.Kind == Other, "The log starts in the middle of this report.")
	add(t.lacksAddressLine(), "The report stops before its address line, so the access may be misaligned rather than out of bounds.")
	add(e.unprinted > 0, "The tool's print limit hid %s, so counts and patterns cover only those printed. --print-limit 0 prints all.", count(e.unprinted, "more error"))
	add(e.dropped > 0, "Only the first %d sites of each kind are kept; %s at other sites went unlisted.", MaxFindings, count(e.dropped, "report"))
	add(e.sticky.Name != "" && !t.OnDevice && t.Kind != Hardware, "A kernel also failed (%s), and the log does not say which. This finding need not be why.", e.sticky.Name)
	add(t.Kind == APIError && slices.Contains(e.failures, "SIGSEGV"), "The program then crashed on the host, with SIGSEGV.")
	add(e.cut > 0 && !e.cutOnPurpose && e.finished == 0 && len(e.failures) == 0, "The log ends before the tool's summary, so there may be more.")
	if clean := slices.DeleteFunc(slices.Clone(e.cleanRanks), func(rank string) bool { return slices.Contains(e.failedRanks, rank) }); len(t.Ranks) > 0 && len(clean) > 0 {
		t.Notes = append(t.Notes, fmt.Sprintf("The tool found nothing in %s.", RankList(clean)))
	}
	return caveats
}

func (e *evidence) addInputCaveats(d *Diagnosis) {
	for _, text := range slices.Concat(e.unchecked, e.warnings) {
		// cuda-memcheck says that whenever the program dies, also after real findings.
		if d.Verdict != Fault || !strings.HasPrefix(text, "No CUDA-MEMCHECK") {
			d.Caveats = append(d.Caveats, "The tool says: "+sentence(text))
		}
	}
	if e.shortenedLines > 0 {
		d.Caveats = append(d.Caveats, fmt.Sprintf("Only the two ends of %s longer than %d KiB were read.", count(e.shortenedLines, "line"), parser.MaxLine>>10))
	}
}
