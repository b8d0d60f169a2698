// Another compiler builds this, so only its libc call is checked.
#include <string.h>

void in_foreign(char *block, int size) { memset(block, 0, size); }
