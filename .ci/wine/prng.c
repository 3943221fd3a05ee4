/* Wine 8 has no bcryptprimitives.dll, which every extension written in Rust imports. */
#include <windows.h>
#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE buffer, SIZE_T size) {
  return RtlGenRandom(buffer, (ULONG)size);
}
