package schedule

import (
	"slices"

	"github.com/ianlancetaylor/demangle"

	"trace-triage/replay/trace"
)

// A paramType is what a kernel's mangled name says of one parameter.
type paramType int

const (
	plainValue   paramType = iota // a number or a pointer: every byte counts
	constPointer                  // the kernel only reads through it
	aggregate                     // a struct, which may have padding
)

// signatures finds the parameter types of a trace's kernels, once for each.
type signatures struct {
	trace *trace.Trace
	types map[trace.KernelID][]paramType
}

func newSignatures(t *trace.Trace) signatures {
	return signatures{t, map[trace.KernelID][]paramType{}}
}

// of has an entry for each of the kernel's Params.
func (s signatures) of(id trace.KernelID) []paramType {
	types, known := s.types[id]
	if !known {
		types = paramTypes(s.trace.Kernels[id])
		s.types[id] = types
	}
	return types
}

// at finds the parameter that holds a byte of a launch's arguments. It counts
// from 1, and gives 0 for a byte in none.
func (s signatures) at(id trace.KernelID, offset int64) (int, paramType) {
	for i, param := range s.trace.Kernels[id].Params {
		if int64(param.Offset) <= offset && offset < int64(param.Offset+param.Size) {
			return i + 1, s.of(id)[i]
		}
	}
	return 0, aggregate
}

func paramTypes(kernel trace.Kernel) []paramType {
	declared := declaredParams(kernel.Name)
	types := make([]paramType, len(kernel.Params))
	for i, param := range kernel.Params {
		switch {
		case len(declared) == len(types):
			types[i] = classify(declared[i])
		case param.Size > wordSize:
			types[i] = aggregate
		}
	}
	return types
}

func declaredParams(mangled string) []demangle.AST {
	name, err := demangle.ToAST(mangled)
	typed, isTyped := name.(*demangle.Typed)
	if err != nil || !isTyped {
		return nil
	}
	function, isFunction := typed.Type.(*demangle.FunctionType)
	if !isFunction {
		return nil
	}
	var params []demangle.AST
	for _, param := range function.Args {
		if pack, isPack := param.(*demangle.ExprList); isPack {
			params = append(params, pack.Exprs...)
		} else {
			params = append(params, param)
		}
	}
	return params
}

func classify(param demangle.AST) paramType {
	switch param := param.(type) {
	case *demangle.TypeWithQualifiers:
		return classify(param.Base)
	case *demangle.BuiltinType:
		return plainValue
	case *demangle.PointerType:
		if isConst(param.Base) {
			return constPointer
		}
		return plainValue
	default:
		return aggregate
	}
}

func isConst(pointee demangle.AST) bool {
	qualified, isQualified := pointee.(*demangle.TypeWithQualifiers)
	if !isQualified {
		return false
	}
	list, isList := qualified.Qualifiers.(*demangle.Qualifiers)
	return isList && slices.ContainsFunc(list.Qualifiers, func(q demangle.AST) bool {
		qualifier, isQualifier := q.(*demangle.Qualifier)
		return isQualifier && qualifier.Name == "const"
	})
}
