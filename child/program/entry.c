#include "child/server/hooks.h"

// The link has made the start files name ours.
main_function *entry_for(main_function *main) { return main; }
