// A stand-in for NVRTC of version MAJOR.MINOR that knows ARCHITECTURES. Its machine code is a line
// of text, which the stand-in driver prints.

#include <stdio.h>
#include <string.h>

namespace {
constexpr int KNOWN[] = {ARCHITECTURES};
constexpr size_t CUBIN_BYTES = 32;
}  // namespace

extern "C" {
int nvrtcVersion(int* major, int* minor) { return *major = MAJOR, *minor = MINOR, 0; }
int nvrtcGetNumSupportedArchs(int* count) { return *count = sizeof KNOWN / sizeof *KNOWN, 0; }
int nvrtcGetSupportedArchs(int* list) { return memcpy(list, KNOWN, sizeof KNOWN), 0; }
int nvrtcGetCUBINSize(void*, size_t* bytes) { return *bytes = CUBIN_BYTES, 0; }
int nvrtcGetCUBIN(void*, char* cubin) { return snprintf(cubin, CUBIN_BYTES, "compiled by %d.%d", MAJOR, MINOR), 0; }

int nvrtcCreateProgram() { return 0; }
int nvrtcCompileProgram() { return 0; }
int nvrtcDestroyProgram() { return 0; }
int nvrtcGetProgramLogSize() { return 0; }
int nvrtcGetProgramLog() { return 0; }
const char* nvrtcGetErrorString() { return ""; }
}
