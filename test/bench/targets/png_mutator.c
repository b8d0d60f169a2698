// A custom mutator for PNG files. It changes one chunk, and keeps the lengths, the sums and the compression right.
#include <arpa/inet.h>
#include <stdint.h>
#include <string.h>
#include <zlib.h>

enum { SIGNATURE = 8, HEAD = 8, SUM = 4, STORED_HEAD = 7, MOST_CHUNKS = 64, ROOM = 8192 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static uint32_t number_at(const uint8_t *at) {
  uint32_t number;
  memcpy(&number, at, sizeof number);
  return ntohl(number);
}

static void put_number(uint8_t *at, uint32_t number) { memcpy(at, &(uint32_t){htonl(number)}, sizeof number); }

// The pixels become one stored block. Gives 0 if they cannot be had.
static size_t mutate_pixels(uint8_t *to, size_t room, const uint8_t *packed, size_t packed_size) {
  uLongf size = room - STORED_HEAD - SUM;
  if (room <= STORED_HEAD + SUM || uncompress(to + STORED_HEAD, &size, packed, packed_size) != Z_OK)
    return 0;
  size = LLVMFuzzerMutate(to + STORED_HEAD, size, room - STORED_HEAD - SUM);
  memcpy(to, (uint8_t[]){0x78, 0x01, 0x01, size, size >> 8, ~size, ~size >> 8}, STORED_HEAD);
  put_number(to + STORED_HEAD + size, adler32(1, to + STORED_HEAD, size));
  return STORED_HEAD + size + SUM;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  size_t chunks[MOST_CHUNKS], count = 0;
  for (size_t at = SIGNATURE; count < MOST_CHUNKS && at + HEAD + SUM <= size;) {
    chunks[count] = at;
    at += HEAD + (size_t)number_at(data + at) + SUM;
    count += at <= size;
  }
  // Only the whole file's mutations bring new kinds of chunk.
  if (!count || room > ROOM || size >= room || seed % 4 == 0)
    return LLVMFuzzerMutate(data, size, room);

  static uint8_t content[ROOM];
  uint8_t *chunk = data + chunks[seed / 4 % count];
  size_t old = number_at(chunk), rest = data + size - (chunk + HEAD + old + SUM), most = room - (size - old);
  size_t length = memcmp(chunk + 4, "IDAT", 4) == 0 ? mutate_pixels(content, most, chunk + HEAD, old) : 0;
  if (!length)
    length = LLVMFuzzerMutate(memcpy(content, chunk + HEAD, old), old, most);
  memmove(chunk + HEAD + length + SUM, chunk + HEAD + old + SUM, rest);
  memcpy(chunk + HEAD, content, length);
  put_number(chunk, length);
  put_number(chunk + HEAD + length, crc32(0, chunk + 4, 4 + length));
  return size - old + length;
}
