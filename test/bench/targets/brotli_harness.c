// Decompresses up to a MiB. The decoder allocates a window of as much as 16 MiB, and seldom fills it.
#include <brotli/decode.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  BrotliDecoderState *decoder = BrotliDecoderCreateInstance(NULL, NULL, NULL);
  BrotliDecoderResult result = BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT;
  for (size_t total = 0; result == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT && total < 1 << 20;) {
    uint8_t buffer[1024], *out = buffer;
    size_t room = sizeof buffer;
    result = BrotliDecoderDecompressStream(decoder, &size, &data, &room, &out, &total);
  }
  BrotliDecoderDestroyInstance(decoder);
  return 0;
}
