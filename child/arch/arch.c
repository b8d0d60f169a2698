// The processor's code that must exist once in a variant.
#include "child/arch/arch.h"

__asm__(".section sanshift_text,\"ax\"\n .hidden signal_return\n" ARCH_CODE);
