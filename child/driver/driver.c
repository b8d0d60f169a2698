// Drives a LLVMFuzzerTestOneInput harness. It runs the files that the program
// is given, or else the fuzzer's inputs, or else stdin.
#include "child/driver/hooks.h"

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define INPUTS_PER_PROCESS 1000

__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);
void __afl_manual_init(void);
int __afl_persistent_loop(unsigned limit);
void __afl_coverage_discard(void);
const uint8_t *__sanshift_input(size_t *size);

// The copy is exactly as long as the input, so that reading past it is a finding.
static void run_bytes(target *test, const uint8_t *bytes, size_t size) {
  uint8_t *copy = malloc(size);
  if (size)
    memcpy(copy, bytes, size);
  if (test(copy, size) == -1) // the harness rejects this input
    __afl_coverage_discard();
  free(copy);
}

static void run_stream(target *test, FILE *stream) {
  size_t size = 0, capacity = 0;
  uint8_t *bytes = NULL;
  while (size == capacity && !feof(stream) && !ferror(stream)) {
    capacity = 2 * capacity + 4096;
    uint8_t *larger = realloc(bytes, capacity);
    if (!larger)
      break;
    bytes = larger;
    size += fread(bytes + size, 1, capacity - size, stream);
  }
  clearerr(stream);
  run_bytes(test, bytes, size);
  free(bytes);
}

static bool run_path(target *test, const char *path);

// In the order of their names, since a harness may keep state.
static bool run_folder(target *test, const char *path) {
  struct dirent **entries = NULL;
  int count = scandir(path, &entries, NULL, alphasort);
  bool ran = count >= 0;
  for (int i = 0; i < count; i++) {
    char *inner = NULL;
    if (entries[i]->d_name[0] != '.' && asprintf(&inner, "%s/%s", path, entries[i]->d_name) > 0) {
      ran &= run_path(test, inner);
      free(inner);
    }
    free(entries[i]);
  }
  free(entries);
  return ran;
}

static bool run_path(target *test, const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file) {
    fprintf(stderr, "cannot read %s: %s: pass the names of input files\n", path, strerror(errno));
    return false;
  }
  struct stat status;
  bool is_folder = fstat(fileno(file), &status) == 0 && S_ISDIR(status.st_mode);
  if (!is_folder)
    run_stream(test, file);
  fclose(file);
  return !is_folder || run_folder(test, path);
}

// libFuzzer's flags, and the count that AFL++'s driver takes, are passed over.
static bool names_file(const char *argument) {
  bool is_count = *argument && !argument[strspn(argument, "0123456789")] && access(argument, F_OK) != 0;
  return argument[0] != '-' && !is_count;
}

int LLVMFuzzerRunDriver(int *argc, char ***argv, target *test) {
  if (__sanshift_run_libfuzzer)
    return __sanshift_run_libfuzzer(argc, argv, test);
  if (LLVMFuzzerInitialize)
    LLVMFuzzerInitialize(argc, argv);
  __afl_manual_init();
  bool failed = false;
  while (__afl_persistent_loop(INPUTS_PER_PROCESS)) {
    bool has_files = false;
    for (int i = 1; i < *argc; i++) {
      if (names_file((*argv)[i])) {
        has_files = true;
        failed |= !run_path(test, (*argv)[i]);
      }
    }
    if (has_files)
      continue;
    size_t size = 0;
    const uint8_t *bytes = __sanshift_input(&size);
    bytes ? run_bytes(test, bytes, size) : run_stream(test, stdin);
  }
  return failed;
}

// Harnesses with a custom mutator refer to this. The fuzzer does the mutating.
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit) {
  (void)data, (void)limit;
  return size;
}
