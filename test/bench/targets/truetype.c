// Draws a few letters of a font. The library trusts its input, and so crashes on much of a fuzzer's.
#include "read_input.h"

#define STB_TRUETYPE_IMPLEMENTATION
#include <stb/stb_truetype.h>

int main(int argc, char **argv) {
  size_t size;
  unsigned char *bytes = read_input(argv[argc - 1], &size), pixels[32 * 32];
  stbtt_fontinfo font;
  if (size < 12 || !stbtt_InitFont(&font, bytes, 0))
    return 1;
  float scale = stbtt_ScaleForPixelHeight(&font, 24);
  for (int glyph = 4; glyph < 8; glyph++)
    stbtt_MakeGlyphBitmap(&font, pixels, 32, 32, 32, scale, scale, glyph);
  return 0;
}
