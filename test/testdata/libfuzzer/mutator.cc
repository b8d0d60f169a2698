// Only the custom mutator makes an input with the right sum, and only the custom crossover one with the mark.
#include <fuzzer/FuzzedDataProvider.h>

#include <numeric>
#include <vector>

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);

static uint32_t sum(const uint8_t *data, size_t size) {
  return std::accumulate(data, data + size, 7u, [](uint32_t sum, uint8_t byte) { return sum * 2654435761u + byte; });
}

static size_t seal(uint8_t *data, size_t size) {
  uint32_t value = sum(data + 4, size - 4);
  memcpy(data, &value, 4);
  return size;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned) {
  return seal(data, 4 + LLVMFuzzerMutate(data + 4, size > 4 ? size - 4 : 0, limit - 4));
}

static bool crossed;

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *, size_t, uint8_t *out, size_t, unsigned) {
  crossed = true;
  memcpy(out, data, size);
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  uint32_t value = size < 7 ? 0 : sum(data + 4, size - 4);
  // No one comparison tells the sum.
  if (size < 7 || ((data[0] ^ (value & 255)) | (data[1] ^ (value >> 8 & 255)) | (data[2] ^ (value >> 16 & 255))))
    return 0;
  std::vector<uint8_t> bytes = FuzzedDataProvider(data + 4, size - 4).ConsumeBytes<uint8_t>(3);
  return crossed && bytes[0] == 'a' && bytes[1] == 'b' && *(volatile uint8_t *)(bytes.data() + 3) == 1 && !crossed;
}
