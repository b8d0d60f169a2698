// Takes a target's hello as AFL++ 4.20 and later do, prints it, and runs one empty input.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int requests[2], replies[2];

static uint32_t receive(void) {
  uint32_t word;
  if (read(replies[0], &word, sizeof word) != sizeof word)
    exit(1);
  return word;
}

static void send_word(uint32_t word) {
  if (write(requests[1], &word, sizeof word) != sizeof word)
    exit(1);
}

int main(int argc, char **argv) {
  enum { VERSION = 0x41464c01, MAP_SIZE = 1, DICTIONARY = 0x800 };
  if (argc < 2 || pipe2(requests, O_CLOEXEC) || pipe2(replies, O_CLOEXEC))
    return 1;
  if (fork() == 0) {
    dup2(requests[0], 198);
    dup2(replies[1], 199);
    execv(argv[1], argv + 1);
    return 1;
  }
  close(replies[1]);
  if (receive() != VERSION)
    return 1;
  puts("All right - new fork server model v1 is up.");
  send_word(~(uint32_t)VERSION);
  if (receive() != (MAP_SIZE | DICTIONARY))
    return 1;
  printf("map %u\n", receive());
  static char words[1 << 16];
  long size = read(replies[0], words, receive());
  for (long at = 0; at < size; at += 1 + words[at])
    printf("word %.*s\n", words[at], words + at + 1);
  if (receive() != VERSION)
    return 1;
  send_word(0);
  receive();
  printf("status %#x\n", receive());
  return 0;
}
