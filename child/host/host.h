// What a variant runs on: the processor itself, or an emulator. Other code asks
// for the trait that it needs, and never which of the two it is.
#pragma once

// Each header defines `host`, is_single_threaded, START_SECTION, HOST_SYS, copy_bytes, set_bytes,
// host_has_page_fault, host_note_interruption and host_start_checks.
#ifdef EMULATED
#include "child/host/emulated.h"
#else
#include "child/host/native.h"
#endif
