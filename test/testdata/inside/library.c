#define _GNU_SOURCE
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

int library_finds_its_data(void) {
  static int inside;
  char path[PATH_MAX + 16];
  Dl_info library;
  return dladdr(&inside, &library) && access(strcat(dirname(strcpy(path, library.dli_fname)), "/library.dat"), R_OK) == 0;
}
