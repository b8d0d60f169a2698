// Prints a file that is taken in by the assembler, and a text from a section of its own.
#include "case.h"

__asm__(".pushsection .rodata\nincluded: .incbin \"" FILE_NAME "\"\n.byte 0\n.popsection");
extern const char included[];
__attribute__((section("stamp"), no_sanitize("address"))) char version[4] = "old";

int main(void) { SHOW("%s %s", included, version); }
