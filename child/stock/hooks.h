// What this module needs of LLVM's runtime.
#pragma once

void __sanitizer_set_death_callback(void (*callback)(void));
