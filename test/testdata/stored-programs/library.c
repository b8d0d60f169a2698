void in_library(volatile char *block, int at) {
  if (at > 7)
    block[at] = 1;
  else
    block[0] = 2;
}
