// What QEMU runs in the place of a static program. The preloaded library starts that, and never comes here.
int main(void) { return 1; }
