// What the fake network needs from above.
#pragma once

// child/leaks or stock ASan defines this. It is null in an oracle.
void __lsan_do_leak_check(void) __attribute__((weak));
