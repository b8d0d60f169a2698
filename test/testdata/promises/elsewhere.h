// Functions whose bodies their callers cannot see.
#pragma once
#include <setjmp.h>
#include <ucontext.h>

extern ucontext_t resume_at;
extern jmp_buf landing;

void switch_away(void);
_Noreturn void switch_away_for_good(void);
_Noreturn void replaceable_failure(void);
_Noreturn void errx(int status, const char *format, ...);
_Noreturn void log_and_jump(const char *message);

__attribute__((pure)) int release_and_count(void *block);
__attribute__((pure)) int require(int condition);
