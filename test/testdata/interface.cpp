// Uses the sanitizers' interface and options. A case is chosen by the argument, or else by stdin, and prints what it has
// learnt. With -DPART this is the other file of the program, and with -DLIBRARY its library.
#include <sanitizer/allocator_interface.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/coverage_interface.h>
#include <sanitizer/lsan_interface.h>

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#if __clang_major__ < 19 // ASan may lack these
#define __sanitizer_get_allocated_begin(inside) (inside - 1)
#define __sanitizer_get_allocated_size_fast __sanitizer_get_allocated_size
#define __sanitizer_ignore_free_hook unused_hook
#endif

#define APART extern "C" __attribute__((noinline))

#if defined(LIBRARY)
#ifndef TWICE
#define TWICE 4
#endif
extern "C" {
char twice[TWICE];
}
APART void library_copy(char *to, size_t size) { strncpy(to, "text", size); }
APART size_t library_asks(void *block) { return (char *)block + 1 - (char *)__sanitizer_get_allocated_begin((char *)block + 1); }

#elif defined(PART)
int late = atoi("40");
static char table[10];
char *kept_local;
APART int part_reads(const char *kind, int at) {
  char local[3000] = {0};
  volatile char *block = (char *)malloc(10);
  kept_local = local;
  int value = *kind == 'h' ? block[at] : *kind == 'g' ? table[at]++ : *kind == 's' ? local[2990 + at] : 0;
  free((void *)block);
  return value;
}

#else
#include <dlfcn.h>

extern "C" int part_reads(const char *kind, int at);
extern "C" void library_copy(char *to, size_t size);
extern "C" size_t library_asks(void *block);
extern char *kept_local;
extern int late;
int early = late + 1;
int numbers[10]; // the line of numbers
const int line_of_numbers = __LINE__ - 1;

static char name[64];
static bool is(const char *wanted) { return !strcmp(name, wanted); }
#define SHOW(value) printf("%s = %ld\n", #value, (long)(value))
static void *volatile sink;
static volatile int ten = 10;

static int requests, releases, installed_calls;
static const volatile void *spared;
static bool hears_reports;
extern "C" {
#ifdef DEFINES_HOOKS
void __sanitizer_malloc_hook(const volatile void *, size_t size) { requests += size == 1234; }
void __sanitizer_free_hook(const volatile void *block) { releases += block == sink; }
int __sanitizer_ignore_free_hook(const volatile void *block) { return block == spared; }
void __sanitizer_report_error_summary(const char *line) { printf("hook: %.40s\n", strstr(line, "leaked") ? "leaked" : line); }
#endif
const char *__asan_default_suppressions(void) { return "interceptor_via_fun:known_to_overflow"; }

void __asan_on_error(void) {
  if (!hears_reports)
    return;
  printf("%s\n", __asan_get_report_description());
  SHOW(__asan_report_present());
  SHOW((char *)__asan_get_report_address() - (char *)sink);
  SHOW(__asan_get_report_access_type());
  SHOW(__asan_get_report_access_size());
  SHOW(__asan_get_report_pc() && __asan_get_report_sp() && __asan_get_report_bp());
}
}

APART void overflow(void) { ((volatile char *)(sink = malloc(10)))[ten] = 1; }
APART void known_to_overflow(void) {
  char *block = (char *)memset(malloc(10), 'x', 10);
  __asan_poison_memory_region(block + 8, 2);
  sink = memchr(block, 'y', ten);
  free(block);
}
APART void *allocate_here(void) { return sink = malloc(10); }
APART void release_here(void *block) { free(block), sink = 0; }
APART void *in_inner_thread(void *) { return overflow(), nullptr; }
APART void *in_outer_thread(void *) {
  pthread_t inner;
  pthread_create(&inner, 0, in_inner_thread, 0);
  return pthread_join(inner, 0), nullptr;
}
APART void lose(void) {
  char *label = 0;
  if (is("leak_in_libc"))
    SHOW(asprintf(&label, "item %d", ten));
  sink = is("leak_new") ? new char : is("leak_copy") ? strdup(name) : label;
  sink = 0;
}
APART void wipe_stack(void) __attribute__((no_sanitize("address"))) {
  volatile char dead[70000];
  for (volatile char &c : dead)
    c = 0;
}

static bool stack_names(void **pcs, size_t depth, const char *function) {
  char text[256];
  for (size_t i = 0; i < depth; i++)
    if (__sanitizer_symbolize_pc(pcs[i], "%f", text, sizeof text), !strcmp(text, function))
      return true;
  return false;
}

static void locate(void *address) {
  char variable[32];
  void *begin = 0;
  size_t size = 0;
  const char *place = __asan_locate_address(address, variable, sizeof variable, &begin, &size);
  printf("%s '%s' %ld %zu\n", place, variable, (char *)address - (char *)begin, size);
}

static void ask_about_addresses(void) {
  char local[24], *block = (char *)allocate_here(), text[4096];
  locate(block + 3), locate(local + 5), locate(numbers + 2);
  __asan_describe_address(block + 3);
  release_here(block);
  void *pcs[8], *offset = 0;
  int thread = -1;
  SHOW(stack_names(pcs, __asan_get_alloc_stack(block, pcs, 8, &thread), "allocate_here"));
  SHOW(stack_names(pcs, __asan_get_free_stack(block, pcs, 8, &thread), "release_here"));
  SHOW(thread);
  SHOW(__asan_update_allocation_context(block = (char *)allocate_here()));
  SHOW(stack_names(pcs, __asan_get_alloc_stack(block, pcs, 8, &thread), "allocate_here"));
  __sanitizer_symbolize_global(numbers, "%g", text, sizeof text);
  puts(text);
  SHOW(__sanitizer_get_module_and_offset_for_pc((void *)library_copy, text, sizeof text, &offset));
  size_t scale, shadow;
  __asan_get_shadow_mapping(&scale, &shadow);
  printf("%zu %#zx\n", scale, shadow);
  __sanitizer_sandbox_on_notify(0);
  __sanitizer_print_stack_trace();
  __sanitizer_print_memory_profile(100, 1);
  __asan_print_accumulated_stats();
}

static void ask_the_allocator(void) {
  size_t before = __sanitizer_get_current_allocated_bytes();
  char *block = (char *)(sink = malloc(1234));
  SHOW(__sanitizer_get_current_allocated_bytes() - before);
  SHOW(__sanitizer_get_allocated_size(block) + __sanitizer_get_allocated_size_fast(block) + __sanitizer_get_estimated_allocated_size(7));
  SHOW(__sanitizer_get_heap_size() > 1234 && __sanitizer_get_free_bytes() > 0);
  SHOW(library_asks(block));
  free(block);
  SHOW(__sanitizer_get_current_allocated_bytes() - before);
  SHOW(__sanitizer_get_ownership(block));
  __sanitizer_purge_allocator();
}

static void watch_allocations(void) {
  int installed = 0;
  while (__sanitizer_install_malloc_and_free_hooks([](const volatile void *, size_t size) { installed_calls += size == 1234; },
                                                   [](const volatile void *block) { installed_calls += 100 * (block == sink); }))
    installed++;
  free(sink = malloc(1234));
  sink = realloc(sink = calloc(1234, 1), 5);
  free((void *)(spared = sink));
  SHOW(__sanitizer_get_ownership(sink));
  printf("%d %d %d %d\n", installed, installed_calls, requests, releases);
}

__attribute__((no_sanitize("address"))) static void show_fills(void) {
  volatile unsigned char *block = (unsigned char *)malloc(9000);
  printf("%x %x\n", block[20], block[8000]);
  free((void *)block);
  printf("%x\n", block[20]);
  SHOW((sink = realloc(malloc(1), 0)) != 0);
}

static void pair_pointers(void) {
  char local[5000], other[8], *large = (char *)(sink = malloc(9000));
  char *volatile pairs[][2] = {{large, large + 9000}, {local, local + 4999}, {(char *)numbers, (char *)(numbers + 10)}};
  for (auto &pair : pairs)
    SHOW(pair[1] - pair[0]);
  char *volatile a = is("pair_stack") ? local : large;
  char *volatile b = is("pair_stack") ? other : is("pair_null") ? 0 : is("pair_global") ? (char *)numbers : large;
  sink = a < b ? large : large + 1;
}

int main(int argc, char **argv) {
  setvbuf(stdout, 0, _IONBF, 0);
  if (argc > 1)
    snprintf(name, sizeof name, "%s", argv[1]);
  else if (read(0, name, sizeof name - 1) < 0)
    return 2;
  if (is("addresses"))
    ask_about_addresses();
  if (is("allocator"))
    ask_the_allocator();
  if (is("hooks"))
    watch_allocations();
  if (is("fills"))
    show_fills();
  if (!strncmp(name, "pair", 4))
    pair_pointers();
  if (!strncmp(name, "leak", 4))
    lose(), wipe_stack();
  if (!strncmp(name, "part_", 5))
    part_reads(name + 5, 0), part_reads(name + 5, ten), sink = (void *)(long)(is("part_return") && *kept_local);
  if (is("listen")) {
    SHOW(__asan_report_present());
    hears_reports = true;
    __asan_set_error_report_callback([](const char *text) { SHOW(strstr(text, "heap-buffer-overflow") && strstr(text, " in overflow ")); });
    __asan_set_death_callback([] { puts("dies"); });
    overflow();
  }
  if (is("report_fd"))
    __sanitizer_set_report_fd((void *)(long)dup(2)), close(2), overflow();
  if (is("report_path")) {
    __sanitizer_set_report_path("reports/of");
    SHOW(atoi(strchr(__sanitizer_get_report_path(), '.') + 1) == getpid());
    __sanitizer_set_death_callback([] {
      struct stat file = {};
      SHOW(stat(__sanitizer_get_report_path(), &file) == 0 && file.st_size > 500);
    });
    overflow();
  }
  if (is("own_report"))
    __asan_report_error(__builtin_return_address(0), __builtin_frame_address(0), &argc, (char *)allocate_here() + 10, 1, 4);
  if (is("thread")) {
    pthread_t outer;
    pthread_create(&outer, 0, in_outer_thread, 0);
    pthread_join(outer, 0);
  }
  if (is("global"))
    printf("interface.cpp:%d", line_of_numbers), numbers[ten]++;
  if (is("freed"))
    release_here(argv[0] = (char *)allocate_here()), SHOW(strlen(argv[0]));
  if (is("known"))
    known_to_overflow();
  if (is("library"))
    library_copy((char *)allocate_here(), 11);
  if (is("poison"))
    __asan_poison_memory_region(numbers, 8), SHOW(__asan_address_is_poisoned(numbers)), SHOW(__asan_address_is_poisoned(numbers + 10));
  if (is("same_size") || is("other_size"))
    SHOW(dlopen(is("same_size") ? "libsame.so" : "libother.so", RTLD_NOW) != 0);
  if (is("hoard"))
    for (int i = 0; i < 200; i++)
      memset(sink = malloc(1 << 20), 1, 1 << 20), __lsan_ignore_object(sink);
  if (is("wild_call"))
    ((void (*)())(long)ten)();
  if (is("unterminated"))
    SHOW(strrchr((char *)memset(allocate_here(), 'x', 10), 'y') != 0);
  if (is("straddle")) {
    char local[10];
    sink = local, *(short *)((char *)sink + ten - 1) = 0;
  }
  for (int i = 0; is("thread_local") && i < 2; i++) {
    static __thread long own;
    pthread_t thread;
    pthread_create(&thread, 0, [](void *) { return *(long *)(sink = &own) = 1, __asan_poison_memory_region(&own, 8), (void *)0; }, 0);
    pthread_join(thread, 0);
  }
  if (is("put_off") && __clang_major__ >= 19) {
    delete (char *)(spared = new char);
    sink = (void *)spared, spared = 0, free(sink);
  }
  if (is("coverage")) {
    uintptr_t pcs[] = {(uintptr_t)overflow + 1, (uintptr_t)lose + 1};
    __sanitizer_cov_dump(), __sanitizer_dump_coverage(pcs, 2);
  }
  return 0;
}
#endif
