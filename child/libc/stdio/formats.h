// Checks of the memory that printf and scanf formats name. No function here consumes its va_list.
#pragma once

#include "child/libc/libc.h"

void check_print_arguments(const char *function, const void *format, uptr unit, va_list arguments)
    NAMED_AS_ASANS(check_print_arguments);

struct scan {
  uptr count;
  struct scan_target {
    struct output output;
    uptr size; // of the value, or of one character of a string
    bool is_text, counts;
  } targets[32];
};
void watch_scan(const char *function, struct scan *scan, const void *format, uptr unit, va_list arguments);
void check_scan(const char *function, const struct scan *scan, int assigned);
