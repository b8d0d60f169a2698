// What this module needs from above.
#pragma once

// child/alone defines this. It changes the defaults in a private control block as the user's options say.
void read_own_options(void);
