// Launches are made with the GIL released, and taking it inside a driver call could deadlock the program.
// So the frames are read in place, as Python's faulthandler reads them. That is safe, since only this
// thread changes them. The functions called here neither allocate nor need the GIL.
#include "python.h"

#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <cwchar>

#include "foreign.h"

namespace {

constexpr int kMaxFrames = 128;

// A Layout has the offsets of the fields that are read, from the headers of one version of CPython 3.
struct Layout {
  int minor;
  int thread_frame, cframe_frame; // In 3.11 and 3.12, a thread leads to its frame through a _PyCFrame.
  int frame_previous, frame_code, frame_instruction;
  int code_instructions; // Before 3.11, a frame holds an offset into these, and no pointer.
  int code_file, code_name;
};

constexpr int kNone = -1;
constexpr Layout kLayouts[] = {
    {9, 24, kNone, 24, 32, 104, kNone, 104, 112}, {10, 24, kNone, 24, 32, 96, kNone, 104, 112},
    {11, 56, 8, 48, 32, 56, 184, 112, 128},       {12, 56, 0, 8, 0, 56, 192, 112, 128},
    {13, 72, kNone, 8, 0, 56, 200, 112, 128},     {14, 72, kNone, 8, 0, 56, 208, 112, 128},
    {15, 72, kNone, 8, 0, 56, 208, 112, 128},
};
constexpr int kObjectType = 8;

const Layout *layout;
const void *PyCode_Type;
int (*Py_IsInitialized)();
const void *(*PyGILState_GetThisThreadState)();
int (*PyCode_Addr2Line)(const void *code, int offset);
ssize_t (*PyUnicode_GetLength)(const void *text);
char32_t *(*PyUnicode_AsUCS4)(const void *text, char32_t *buffer, ssize_t length, int copy_null);

void append(std::u32string &to, const void *text) {
  size_t at = to.size(), length = PyUnicode_GetLength(text);
  to.resize(at + length);
  PyUnicode_AsUCS4(text, to.data() + at, length, 0);
}

// Returns null for the frames that the interpreter adds for itself.
const char *code_of(const void *frame) {
  constexpr uintptr_t kTagBits = 3; // of a stack reference, from 3.14 on
  auto *code = reinterpret_cast<const char *>(field<uintptr_t>(frame, layout->frame_code) & ~kTagBits);
  return code && field(code, kObjectType) == PyCode_Type ? code : nullptr;
}

int line_of(const void *frame, const char *code) {
  if (layout->code_instructions != kNone)
    return PyCode_Addr2Line(code, field<const char *>(frame, layout->frame_instruction) - code - layout->code_instructions);
  int last = field<int>(frame, layout->frame_instruction);
  return PyCode_Addr2Line(code, layout->minor == 9 ? last : 2 * last); // 3.10 counts instructions, not bytes.
}

} // namespace

std::string python::attach() {
  const char *(*Py_GetVersion)();
  if (!find(RTLD_DEFAULT, "Py_GetVersion", Py_GetVersion)) return "";
  const char *version = Py_GetVersion();
  int minor = 0;
  sscanf(version, "3.%d", &minor);
#define FIND(name) find(RTLD_DEFAULT, #name, name)
  bool usable = !strstr(version, "free-threading") && FIND(PyCode_Type) && FIND(Py_IsInitialized) &&
                FIND(PyGILState_GetThisThreadState) && FIND(PyCode_Addr2Line) && FIND(PyUnicode_GetLength) &&
                FIND(PyUnicode_AsUCS4);
  for (const Layout &known : kLayouts)
    if (usable && known.minor == minor) layout = &known;
  return layout ? "" : "the recorder does not know this build of Python " + std::string(version, strcspn(version, " "));
}

std::u32string python::executable() {
  const wchar_t *(*Py_GetProgramFullPath)();
  const wchar_t *path = layout && Py_IsInitialized() && FIND(Py_GetProgramFullPath) ? Py_GetProgramFullPath() : nullptr;
  return path ? std::u32string(path, path + wcslen(path)) : U"";
}

const void *python::innermost_frame() {
  const void *thread = layout && Py_IsInitialized() ? PyGILState_GetThisThreadState() : nullptr;
  const void *frame = thread ? field(thread, layout->thread_frame) : nullptr;
  return frame && layout->cframe_frame != kNone ? field(frame, layout->cframe_frame) : frame;
}

bool python::is_attached() { return layout; }

uint64_t python::fingerprint() {
  uint64_t hash = 0;
  auto mix = [&](uint64_t word) { hash = (hash ^ word ^ hash >> 32) * 0x9e3779b97f4a7c15; };
  const void *frame = innermost_frame();
  for (int depth = 0; frame && depth < kMaxFrames; frame = field(frame, layout->frame_previous), depth++) {
    const char *code = code_of(frame);
    if (!code) continue;
    // New code may get the address of code that is gone, but hardly its file and name too.
    mix(reinterpret_cast<uintptr_t>(code) + 3 * field<uintptr_t>(code, layout->code_file) + 5 * field<uintptr_t>(code, layout->code_name));
    mix(field<uint32_t>(frame, layout->frame_instruction));
  }
  return hash;
}

void python::for_each_frame(const std::function<void(const std::u32string &)> &visit) {
  std::u32string text;
  const void *frame = innermost_frame();
  for (int depth = 0; frame && depth < kMaxFrames; frame = field(frame, layout->frame_previous), depth++) {
    const char *code = code_of(frame);
    int line = code ? line_of(frame, code) : 0;
    if (line <= 0) continue;
    text.assign(1, line);
    append(text, field(code, layout->code_file));
    text += U'\0';
    append(text, field(code, layout->code_name));
    visit(text);
  }
}
