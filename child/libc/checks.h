// The words in which the .def files say what a call touches. README.md explains them.
#pragma once

#include "child/libc/libc.h"

#include <sys/socket.h>

// libc.c
// Set by strict_string_checks: a string has to be valid up to its terminator, even if the call stops sooner.
extern bool strict_strings;

// messages.c
// The vectors themselves, and the first so many of their bytes.
void check_vectors(const char *function, const struct iovec *vectors, uptr count, long bytes, u32 access);
// What a call has sent or received without an error.
void check_sent(const char *function, const struct msghdr *message, long bytes);
void check_received(const char *function, const struct msghdr *message, uptr name_room, long bytes);

// The outputs of a call that writes them only if it succeeds.
struct outputs {
  uptr count;
  struct {
    struct output output;
    uptr size;
  } each[4];
};
void expect_output(struct outputs *outputs, const void *pointer, uptr size);
void check_outputs(const char *function, const struct outputs *outputs) NAMED_AS_ASANS(check_outputs);

#define READS(pointer, size) check_range(self, pointer, size, ACCESS_READ)
#define WRITES(pointer, size) check_range(self, pointer, size, ACCESS_WRITE)
#define READS_ONE(pointer) READS(pointer, (pointer) ? sizeof *(pointer) : 0)
#define WRITES_ONE(pointer) WRITES(pointer, (pointer) ? sizeof *(pointer) : 0)
#define READS_AT_MOST(text, limit) check_range(self, text, text_bytes(text, sizeof *(text), limit), ACCESS_TEXT)
#define READS_TEXT(text) READS_AT_MOST(text, NO_LIMIT)
#define READS_PATH(text) ((text) ? READS_TEXT(text) : (void)0)
#define READS_IF_STRICT(text, limit) (UNLIKELY(strict_strings) ? READS_AT_MOST(text, limit) : (void)0)
#define OUT_BYTES(pointer, size) expect_output(&outputs, pointer, size)
#define OUT(pointer) OUT_BYTES(pointer, sizeof *(pointer))
#define MAY_SEND(buffer, limit) check_mapped(self, buffer, limit, ACCESS_READ)
#define MAY_FILL(buffer, limit)                                                                                        \
  check_mapped(self, buffer, (buffer) ? (limit) : 0, ACCESS_WRITE);                                                    \
  struct output output = watch_output(buffer, (buffer) ? (limit) : 0)
#define FILLED(size) check_output(self, output, output.begin && (long)(size) > 0 ? (size) : 0)
#define FILLED_TEXT(text) FILLED(result ? text_bytes(text, sizeof *(text), NO_LIMIT) : 0)

#define AROUND(type, name, parameters, arguments, before, after)                                                       \
  REPLACE(type, name, parameters) {                                                                                    \
    const char *self = #name;                                                                                          \
    UNPACK before;                                                                                                     \
    type result = REAL(name) arguments;                                                                                \
    UNPACK after;                                                                                                      \
    return result;                                                                                                     \
  }
#define BEFORE(type, name, parameters, arguments, ...)                                                                 \
  REPLACE(type, name, parameters) {                                                                                    \
    const char *self = #name;                                                                                          \
    __VA_ARGS__;                                                                                                       \
    return REAL(name) arguments;                                                                                       \
  }
#define AFTER(type, name, parameters, arguments, ...) AROUND(type, name, parameters, arguments, (), (__VA_ARGS__))

#define GIVES_IF(succeeded, type, name, parameters, arguments, ...)                                                    \
  AROUND(type, name, parameters, arguments, (struct outputs outputs; outputs.count = 0; __VA_ARGS__),                  \
         (if (succeeded) check_outputs(self, &outputs)))
#define GIVES(name, parameters, arguments, ...) GIVES_IF(result == 0, int, name, parameters, arguments, __VA_ARGS__)

// The _FORTIFY_SOURCE twin of a function that is replaced. glibc's would abort before we could say what was overrun, so
// this calls the plain one, and then applies the twin's rule.
#define FORTIFIES(type, name, parameters, arguments, needed)                                                           \
  DEFINE(type, __##name##_chk, (UNPACK parameters, size_t room)) {                                                     \
    type result = __interceptor_##name arguments;                                                                      \
    if ((size_t)(needed) > room)                                                                                       \
      __chk_fail();                                                                                                    \
    return result;                                                                                                     \
  }
