// Decodes a PNG file, and prints its size.
#include <png.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  png_image image = {.version = PNG_IMAGE_VERSION};
  if (!png_image_begin_read_from_file(&image, argv[argc - 1]))
    return 1;
  image.format = PNG_FORMAT_RGBA;
  void *pixels = malloc(PNG_IMAGE_SIZE(image));
  int decoded = png_image_finish_read(&image, NULL, pixels, 0, NULL);
  printf("%u x %u\n", image.width, image.height);
  free(pixels);
  return !decoded;
}
