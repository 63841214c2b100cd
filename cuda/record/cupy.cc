#include "cupy.h"

#include <atomic>
#include <string>
#include <utility>

#include "foreign.h"
#include "objects.h"
#include "python.h"

asm(R"(.pushsection .rodata
cupy_hook: .incbin "cuda/record/cupy_hook.py"
.byte 0
.popsection)");
extern "C" __attribute__((visibility("hidden"))) const char cupy_hook[];

namespace {

int (*Py_AddPendingCall)(int (*)(void *), void *);
void *(*Py_CompileString)(const char *source, const char *file, int start);
void *(*PyEval_EvalCode)(void *code, void *globals, void *locals);
void *(*PyEval_GetBuiltins)();
void *(*PyDict_New)();
int (*PyDict_SetItemString)(void *, const char *, void *);
void (*PyErr_Clear)();

std::atomic<bool> wanted{true}; // The hook is neither there nor on its way.

// Python calls this between two instructions of its main thread. What it makes stays for the life of the process.
int install(void *on_change) {
  constexpr int kFileInput = 257;
  std::string source = cupy_hook + ("follow(" + std::to_string(reinterpret_cast<uintptr_t>(on_change)) + ")\n");
  void *code = Py_CompileString(source.c_str(), "<trace-triage>", kFileInput), *globals = PyDict_New();
  // It fails while CuPy is still being imported.
  wanted = !code || !globals || PyDict_SetItemString(globals, "__builtins__", PyEval_GetBuiltins()) || !PyEval_EvalCode(code, globals, globals);
  PyErr_Clear();
  return 0;
}

bool is_loaded() {
  static unsigned long long loads_seen;
  static bool found;
  bool is_first = true;
  for_each_object([&](const dl_phdr_info &object) {
    if (std::exchange(is_first, false) && std::exchange(loads_seen, object.dlpi_adds) == object.dlpi_adds) return true;
    return found = found || strstr(object.dlpi_name, "/cupy/cuda/memory.");
  });
  return found;
}

} // namespace

void cupy::follow(void (*on_change)(uint64_t, int64_t)) {
#define FIND(name) find(RTLD_DEFAULT, #name, name)
  static int attempts_left = 8 * (python::is_attached() && FIND(Py_AddPendingCall) && FIND(Py_CompileString) && FIND(PyEval_EvalCode) &&
                                  FIND(PyEval_GetBuiltins) && FIND(PyDict_New) && FIND(PyDict_SetItemString) && FIND(PyErr_Clear));
  if (!wanted || !attempts_left || !is_loaded()) return;
  attempts_left--, wanted = false;
  if (Py_AddPendingCall(install, reinterpret_cast<void *>(on_change))) wanted = true;
}
