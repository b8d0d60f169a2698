#include <stddef.h>

unsigned char byte_of_block(size_t at);

int main(int argc, char **argv) { return byte_of_block(argc > 1 ? 8 : 7); }
