// Each kind of byte has an edge, which it takes as often as it comes. No fuzzer guesses the two words.
#include <stdio.h>

static volatile int digits, letters, blanks, others, table[4];

int main(int argc, char **argv) {
  FILE *file = fopen(argv[argc - 1], "r");
  unsigned hash = 0;
  for (int c; (c = getc(file)) != EOF; hash = hash * 33 + c) {
    if (c >= '0' && c <= '9')
      digits++;
    else if (c >= 'a' && c <= 'z')
      letters++;
    else if (c == ' ')
      blanks++;
    else
      others++;
  }
  volatile unsigned mixed = hash * 0x9e3779b1u;
  mixed ^= mixed >> 13;
  if (mixed == 0x6a77f292) // "a rare word"
    puts("the word");
  return table[mixed == 0x877eeb83 ? 4 : 0]; // "a fatal word"
}
