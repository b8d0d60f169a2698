#include "../cases/case.h"

#include "elsewhere.h"

ucontext_t resume_at;
jmp_buf landing;

void switch_away(void) {
  static ucontext_t abandoned;
  swapcontext(&abandoned, &resume_at);
}

void switch_away_for_good(void) { switch_away(), abort(); }
void replaceable_failure(void) { switch_away(), abort(); }
void errx(int status, const char *format, ...) { switch_away(), abort(); }

void log_and_jump(const char *message) {
  fprintf(stderr, "%s\n", message);
  longjmp(landing, 1);
}

int release_and_count(void *block) { return free(block), 1; }

int require(int condition) {
  if (!condition)
    exit(0);
  return 1;
}
