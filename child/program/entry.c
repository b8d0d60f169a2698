#include "child/server/hooks.h"

// The link has made the start files pass __sanshift_main, so the function that libc is given is ours already.
main_function *entry_for(main_function *main) { return main; }
