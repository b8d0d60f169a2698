// What this module needs from above. child/heap or child/stock defines it.
#pragma once

// A library is about to be loaded with RTLD_DEEPBIND, so its calls of libc and the C++ library will bypass ours.
void runtime_allow_deep_binding(void);
