/* git reaches a local remote through: sh -c "git-upload-pack 'PATH'". This sh does that and no more. */
#include <windows.h>
#include <wchar.h>

int wmain(int count, wchar_t **arguments) {
  if (count < 3 || wcscmp(arguments[1], L"-c") != 0) return 2;
  wchar_t *command = arguments[2];
  for (wchar_t *quote = wcschr(command, L'\''); quote; quote = wcschr(quote, L'\'')) *quote = L'"';

  STARTUPINFOW startup = {
      .cb = sizeof startup,
      .dwFlags = STARTF_USESTDHANDLES,
      .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
      .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
      .hStdError = GetStdHandle(STD_ERROR_HANDLE),
  };
  PROCESS_INFORMATION child;
  if (!CreateProcessW(NULL, command, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &child)) return 127;
  DWORD code = 1;
  WaitForSingleObject(child.hProcess, INFINITE);
  GetExitCodeProcess(child.hProcess, &code);
  return (int)code;
}
