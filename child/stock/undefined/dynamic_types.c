// UBSan's checks of dynamic types need the C++ library, which a C program lacks although its shared library is C++.
// There they pass. In a C++ program, UBSan's own definitions win.
#include "child/abi/types.h"

REPLACEABLE uptr __ubsan_vptr_type_cache[128];
REPLACEABLE void __ubsan_handle_dynamic_type_cache_miss_abort(void) {}
