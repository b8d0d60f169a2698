#pragma once

#include <stdio.h>
#include <stdlib.h>

#ifndef MAX_INPUT
#define MAX_INPUT 65536
#endif

// Reads up to so many bytes of a file into a block of exactly that size.
static unsigned char *read_input(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END) != 0)
    exit(2);
  long length = ftell(file);
  *size = length < MAX_INPUT ? (size_t)length : MAX_INPUT;
  unsigned char *bytes = (unsigned char *)malloc(*size);
  if (fseek(file, 0, SEEK_SET) != 0 || fread(bytes, 1, *size, file) != *size)
    exit(2);
  fclose(file);
  return bytes;
}
