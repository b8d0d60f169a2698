# Wrappers of main and of functions that the runtime has too, and names that a runtime might take.
# prints: wrapped main 1 1 3
cat >p.c <<'C'
#include "case.h"
#include <string.h>
extern int allocations, lengths;
int block = 1, mailbox = 1;
int serve(void) { return 1; }
int main(int argc, char **argv) {
  void *volatile memory = malloc(strlen(argv[0]));
  free(memory);
  SHOW("main %d %d %d", allocations, lengths, block + mailbox + serve());
}
C
cat >wrap.c <<'C'
#include <stdio.h>
int allocations, lengths, __real_main(int, char **);
void *__real_malloc(size_t);
size_t __real_strlen(const char *);
void *__wrap_malloc(size_t size) { return allocations++, __real_malloc(size); }
size_t __wrap_strlen(const char *text) { return lengths++, __real_strlen(text); }
int __wrap_main(int argc, char **argv) {
  printf("wrapped ");
  allocations = lengths = 0;
  return __real_main(argc, argv);
}
C
$CC $LINKER p.c wrap.c -Wl,--wrap=main,--wrap,malloc,-wrap=strlen -o p
