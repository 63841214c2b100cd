package cause

import (
	"fmt"
	"strings"

	"trace-triage/parser"
)

// xidMeanings holds the Xids that are not the running program's fault.
var xidMeanings = map[int]string{
	48: "uncorrectable ECC error", 64: "failure to retire bad memory", 74: "NVLink error", 79: "GPU has fallen off the bus",
	94: "contained ECC error", 95: "uncontained ECC error", 140: "unrecovered ECC error",
	62: "the GPU's microcontroller halted", 119: "the GPU's firmware timed out", 120: "GPU firmware error", 143: "the GPU failed to start",
	144: "NVLink error", 145: "NVLink error", 146: "NVLink error", 147: "NVLink error", 148: "NVLink error", 149: "NVLink error", 150: "NVLink error",
}

// xidNames are for those that can be the program's fault, but of no known kind.
var xidNames = map[string]string{
	"Xid 8": "the GPU stopped making progress", "Xid 13": "exception on the GPU", "Xid 32": "corrupt stream of GPU commands",
	"Xid 109": "a kernel did not yield the GPU in time",
}

// takeSwitchXid leaves out the lines that only add details to an error.
func (e *evidence) takeSwitchXid(r *run, xid *parser.Xid) {
	name := fmt.Sprintf("SXid %d", xid.Code)
	if strings.HasPrefix(xid.Text, "Fatal") {
		e.count(r, &tally{Finding: Finding{Kind: Hardware, Error: name, Tool: toolDriver}, problem: "NVSwitch error"}, xid.Span, placedSample{})
	} else if strings.HasPrefix(xid.Text, "Non-fatal") {
		e.noise.add(placed(Message{Error: name, Reason: "the NVSwitch recovered from it"}, r, xid.Span))
	}
}

func (e *evidence) takeXid(r *run, xid *parser.Xid) {
	if xid.Switch {
		e.takeSwitchXid(r, xid)
		return
	}
	name := fmt.Sprintf("Xid %d", xid.Code)
	t := &tally{Finding: Finding{Kind: Other, Error: name, Tool: toolDriver}, partial: true, process: clip(xid.Process), problem: xid.Text}
	meaning, broken := xidMeanings[xid.Code]
	switch {
	case xid.Code == 63 || xid.Code == 92 || broken && strings.Contains(xid.Text, "Nonfatal"):
		e.noise.add(placed(Message{Error: name, Reason: "the driver corrected or contained it; many of these point to a failing card"}, r, xid.Span))
		return
	case xid.Code == 43 || xid.Code == 45 || xid.Code == 154:
		e.echo(r, Message{Error: name, From: toolDriver, Reason: "the driver stopped work after an earlier error"}, xid.Span)
		return
	case broken:
		t.Kind, t.problem = Hardware, meaning
	case xid.Code == 31:
		t.Kind, t.OnDevice, t.Access, t.problem = InvalidAddress, true, xid.Access, "MMU fault"
		if strings.Contains(xid.Text, "faulted @") {
			t.Address = new(xid.Address)
		}
	case xid.Code == 13:
		// Of the lines for each SM, only the warp exception has the reason.
		t.OnDevice, t.problem = true, ""
		if strings.Contains(xid.Text, "Warp Exception") {
			t.problem = strings.TrimSpace(xid.Text[strings.LastIndex(xid.Text, ":")+1:])
			t.Kind = kindOfException(t.problem)
		}
	}
	// The kernel's log is of all processes, so its faults say nothing of this one's later calls.
	poisoned := r.poisoned
	e.count(r, t, xid.Span, placedSample{})
	r.poisoned = poisoned
}

const toolDriver = "the driver"
