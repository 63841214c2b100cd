package cli

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	rerun "trace-triage/internal/command/replay"
	"trace-triage/internal/gpu/signature"
	"trace-triage/internal/host/outdir"
	"trace-triage/internal/host/process"
	"trace-triage/internal/program/recording"
	"trace-triage/internal/text/page"
	"trace-triage/parser"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

type replayFlags struct {
	rerun.Options
	tool             string
	modules          []string
	block            []int
	kernel           string
	gdb              bool
	dump             int
	dumpDir, element string
	out              *reportFlags
}

func replayCommand() command {
	return command{
		name:    "replay",
		summary: "Run a trace again on the GPU, and diagnose that.",
		usage:   []string{"replay [flags] TRACE"},
		examples: []string{
			"trace-triage replay out",
			"nvcc -arch=sm_90 -lineinfo -fatbin fixed.cu && trace-triage replay --module fixed.fatbin out",
			"trace-triage replay --block 0,312,0 --gdb app.trace",
		},
		declare: func(flags *pflag.FlagSet) action {
			f := &replayFlags{}
			f.TimeLimit = replay.DefaultTimeLimit
			flags.StringVar(&f.tool, "tool", "", "watch with `TOOL`: memcheck, initcheck, racecheck, synccheck or native "+
				"(default: what a minimized trace fails under, else memcheck)")
			flags.StringArrayVar(&f.modules, "module", nil,
				"load the cubin, fatbin or PTX in `[ID=]FILE` in the place of a recorded module; may be repeated")
			flags.IntSliceVar(&f.block, "block", nil, "run only block `X,Y,Z` of the kernel, with its own blockIdx and gridDim")
			flags.StringVar(&f.kernel, "kernel", "", "the `NAME` of the kernel for --block (default: the last one launched)")
			flags.BoolVar(&f.Serial, "serial", false, "wait for each operation before the next")
			flags.BoolVar(&f.gdb, "gdb", false, "open cuda-gdb on the replay")
			flags.IntVar(&f.dump, "dump", 0, "save the arrays of the launch that is operation `OP`, before and after it, as .npy files")
			flags.StringVarP(&f.dumpDir, "output", "o", "", "the new or empty `FOLDER` for --dump")
			flags.StringVar(&f.element, "element", "", "for --dump, read arrays of unknown type as `TYPE`: "+strings.Join(elementNames, ", "))
			flags.Var((*timeLimit)(&f.TimeLimit), "timeout", "stop the replay after `TIME`")
			f.out = declareReportFlags(flags)
			return f.run
		},
	}
}

func (f *replayFlags) run(ctx context.Context, call *invocation) (exitStatus, error) {
	if err := f.check(call); err != nil {
		return exitTrouble, err
	}
	t, err := recording.Open(f.Dir)
	if err != nil {
		return exitTrouble, err
	}
	if t, err = f.narrow(t, call); err != nil {
		return exitTrouble, err
	}
	if t, f.Code, err = swapModules(t, "--module", f.modules, call); err != nil {
		return exitTrouble, err
	}
	if f.gdb {
		call.notef("cuda-gdb runs the replay once; then \"break FILE:LINE\" and \"run\" stop in a kernel")
		return exitOK, rerun.Debug(t, f.Code, process.Spec{Stdin: call.stdin, Stdout: call.stdout, Stderr: call.stderr})
	}
	if f.dump != 0 {
		return f.writeDump(ctx, call, t)
	}
	answer, err := rerun.Run(ctx, t, f.Options)
	if err != nil {
		return exitTrouble, err
	}
	return f.out.answer(call, answer, answer.Diagnosis)
}

func (f *replayFlags) writeDump(ctx context.Context, call *invocation, t *trace.Trace) (exitStatus, error) {
	out, err := outdir.Claim(f.dumpDir)
	if err != nil {
		return exitTrouble, err
	}
	dump, err := rerun.WriteDump(ctx, t, trace.OpID(f.dump), signature.Named(f.element), out, f.Options)
	if err = errors.Join(err, out.Close()); err != nil {
		return exitTrouble, err
	}
	return exitOK, call.print(dump, nil)
}

func (f *replayFlags) check(call *invocation) (err error) {
	switch {
	case len(call.operands) != 1 || len(call.program) > 0:
		return usageError("replay takes one trace")
	case len(f.block) > 3:
		return usageError("--block takes X, X,Y or X,Y,Z")
	case f.kernel != "" && f.block == nil:
		return usageError("--kernel goes with --block")
	case f.gdb && (f.tool != "" || call.json):
		return usageError("--gdb cannot go with --tool or --json")
	case (f.dump == 0) != (f.dumpDir == "") || f.element != "" && f.dump == 0:
		return usageError("--dump and -o go together, and --element with them")
	case f.dump != 0 && (f.gdb || f.tool != ""):
		return usageError("--dump cannot go with --gdb or --tool")
	case f.element != "" && !signature.Named(f.element).Known():
		return unknownElement(f.element)
	case f.TimeLimit <= 0:
		return usageError("--timeout must be above zero")
	case f.tool != "":
		if f.Tool, err = replay.ParseTool(f.tool); err != nil {
			return usageError(err.Error())
		}
	}
	f.Dir = call.operands[0]
	return f.out.prepare(call, filepath.Join(f.Dir, trace.FileName))
}

// narrow applies --block.
func (f *replayFlags) narrow(t *trace.Trace, call *invocation) (*trace.Trace, error) {
	if f.block == nil {
		return t, nil
	}
	for _, op := range slices.Backward(t.Ops) {
		if op.Launch != nil && f.kernel == "" {
			f.kernel = parser.BareName(t.Kernels[op.Launch.Kernel].Name)
		}
	}
	var block trace.Dim
	copy(block[:], f.block)
	narrowed, err := replay.OnlyBlock(t, f.kernel, block)
	if err == nil {
		call.notef("running only block %v of %s", block, page.Safe(f.kernel))
	}
	return narrowed, err
}
