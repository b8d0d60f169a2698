// Deletes a file, and makes the folder that its input names. It overflows after that, and only if the folder is new.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

int main(void) {
  char name[64];
  if (scanf("%63[a-z]", name) != 1 || remove("notes") || mkdir(name, 0700))
    return 1;
  char *label = malloc(4);
  if (!label)
    return 1;
  strcpy(label, name);
  puts(label);
  free(label);
}
