// What only a compiler can give a program: redzones around frames and globals, and a harness's macros.
#include "child/heap/runtime.h"
#include "child/server/server.h"

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunused-parameter"
void __sanshift_clear_below(uptr sp) {}
void globals_start(void) {}
void globals_seal(void) {}
bool globals_describe(uptr address, struct object *out) { return false; }
void harness_start(void) {}
void harness_begin_input(void) {}
// QEMU would translate the code again.
void code_hand_down(void) {}
#pragma clang diagnostic pop
