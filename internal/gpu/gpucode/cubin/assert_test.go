package cubin_test

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"trace-triage/internal/gpu/gpucode/cubin"
)

const asserting = `.version 8.0
.target sm_75
.address_size 64
.extern .func __assertfail(.param .b64 message, .param .b64 file, .param .b32 line, .param .b64 function, .param .b64 size);
.global .b8 text[2] = {65, 0};
.visible .entry check() {
	.reg .b64 at;
	cvta.global.u64 at, text;
	call.uni __assertfail, (at, at, 7, at, 1);
	ret;
}`

func TestRedirectingAssertsChangesOneAddress(t *testing.T) {
	const handler = 0x7f1122334400
	for _, architecture := range []string{"sm_75", "sm_80", "sm_90", "sm_120"} {
		original := assemble(t, asserting, architecture, "-lineinfo")
		redirected, err := cubin.RedirectAsserts(original, handler)
		if err != nil || bytes.Count(redirected, binary.LittleEndian.AppendUint64(nil, handler)) != 1 {
			t.Fatalf("%s: the cubin lacks the handler's address: %v", architecture, err)
		}
		listing := tool(t, "nvdisasm", written(t, "redirected.cubin", redirected))
		if strings.Contains(listing, ".dword\t__assertfail") || !strings.Contains(listing, ".dword\ttext") ||
			!reflect.DeepEqual(disassemble(t, original), disassemble(t, redirected)) {
			t.Errorf("%s: more or less than one relocation has changed:\n%s", architecture, listing)
		}
	}
	plain := assemble(t, string(read(t, "testdata/kernels.ptx")), "sm_90", "-lineinfo")
	if same, err := cubin.RedirectAsserts(plain, handler); err != nil || !bytes.Equal(same, plain) {
		t.Errorf("a cubin without asserts has changed: %v", err)
	}
}

// The handler runs on its caller's registers and constant banks.
func TestTheHandlerOfAssertsNeedsNothingOfItsOwn(t *testing.T) {
	text := strings.NewReplacer("SLOTS_AT", "139637976727552", "SLOT_COUNT", "1023", "SLOT_SIZE", "2048").
		Replace(string(read(t, "../../../../cuda/asserts.ptx")))
	for _, architecture := range []string{"sm_75", "sm_80", "sm_90", "sm_120"} {
		code := strings.Join(disassemble(t, assemble(t, text, architecture, "-c", "--maxrregcount=24"))["note_assert"], "\n")
		if own := regexp.MustCompile(`\bR(1|2[2-9]|[3-9]\d)\b|c\[0x[1-9]`).FindString(code); own != "" || !strings.Contains(code, "EXIT") {
			t.Errorf("%s uses %q:\n%s", architecture, own, code)
		}
	}
}
