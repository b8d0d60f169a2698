// Joins a stock sanitizer's runtime to the fork server.
#include "child/server/server.h"

#include <dlfcn.h>

void __sanitizer_set_death_callback(void (*callback)(void));

static void on_death(void) { block->run.cause = CAUSE_FINDING; }

static bool contains(const char *text, const char *part) {
  while (*text && !starts_with(text, part))
    text++;
  return *text;
}

// Every sanitizer passes what it prints through this hook.
EXPORT void __sanitizer_on_print(const char *text) {
  // A program may be refused memory so often that the warnings would leave no room for a report.
  if (!block || contains(text, "WARNING: AddressSanitizer failed to allocate"))
    return;
  // The program may have taken over the death callback.
  if (starts_with(text, "SUMMARY: "))
    on_death();
  u32 size = smaller(block->text_size, sizeof block->text);
  while (*text && size < sizeof block->text)
    block->text[size++] = *text++;
  block->text_size = size;
}

void runtime_start_with_libc(void) { __sanitizer_set_death_callback(on_death); }
int runtime_call_main(int (*main)(int, char **, char **), int argc, char **argv, char **envp) {
  return main(argc, argv, envp);
}
void runtime_seal(void) {}
void runtime_begin_input(void) {}

// This takes the place of the sanitizer's weak replacement, if it has one.
typedef int create_thread(void *thread, const void *attributes, void *function, void *argument);
__attribute__((weak)) create_thread __interceptor_pthread_create;
EXPORT create_thread replace_pthread_create __asm__("pthread_create");
int replace_pthread_create(void *thread, const void *attributes, void *function, void *argument) {
  block_attach();
  before_thread();
  create_thread *create =
      __interceptor_pthread_create ? __interceptor_pthread_create : (create_thread *)dlsym(RTLD_NEXT, "pthread_create");
  return create(thread, attributes, function, argument);
}
