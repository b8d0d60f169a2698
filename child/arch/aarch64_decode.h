// aarch64: what the emulator's plugin must know of an instruction.
#pragma once

#include "child/arch/decode.h"

enum { GUEST_MMAP = 222, GUEST_CLONE = 220 };
static const short receiving_calls[] = {63, 67, 207}, sending_calls[] = {64, 68, 206};
enum { REGISTERS_IN_STATE = 64, FIRST_ARGUMENT = 0, LINK_REGISTER = 30, STACK_REGISTER = 31 };
static const char register_names[][4] = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
                                         "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
                                         "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp"};

INLINE int votes_for_thumb(const u8 *at, uptr size) {
  (void)at, (void)size;
  return 0;
}

INLINE struct instruction decode(const u8 *at, uptr size, bool is_thumb) {
  (void)size, (void)is_thumb;
  u32 word = *(const u32 *)at;
  bool moves = (word & 0x0a000000) == 0x08000000, is_literal = (word & 0x3b000000) == 0x18000000;
  bool loads_pair = (word & 0x3a400000) == 0x28400000, is_scalable = bits(word, 25, 4) == 2;
  // ld1 of one whole register, and ldr of 16 bytes at an offset or with a step.
  bool scans = (word & 0xff60f000) == 0x4c407000 || (word & 0xfec00000) == 0x3cc00000;
  return (struct instruction){
      .enters_kernel = (word & 0xffe0001f) == 0xd4000001 ? 4 : 0,
      .is_vector = is_scalable || loads_pair || (moves && bits(word, 26, 1)),
      .may_touch_heap = (is_scalable || (moves && !is_literal)) && bits(word, 5, 5) != STACK_REGISTER,
      .scan_block = scans ? 16 : 0,
  };
}

INLINE struct operand unreported_operand(const u8 *at) {
  (void)at;
  return (struct operand){0};
}

INLINE struct side register_or_zero(u32 number) { return number == 31 ? constant(0) : in_register(number); }

// subs, which cmp is a form of; adds with a constant, which cmn is; and ccmp.
INLINE struct comparison comparison_at(const u8 *at, uptr size) {
  (void)size;
  u32 word = *(const u32 *)at, other = bits(word, 16, 5), shift = bits(word, 10, 6);
  struct comparison c = {word >> 31 ? 8 : 4, register_or_zero(bits(word, 5, 5)), register_or_zero(other)};
  if ((word & 0x3f800000) == 0x31000000) {
    u64 value = (u64)bits(word, 10, 12) << 12 * bits(word, 22, 1);
    c.right = constant(bits(word, 30, 1) ? value : -value);
  } else if ((word & 0x7f200000) == 0x6b000000) {
    *(bits(word, 22, 2) ? &c.right.right_shift : &c.right.left_shift) = shift;
  } else if ((word & 0x7fe00000) == 0x6b200000) {
    c.right.size = 1 << bits(word, 13, 2);
    c.right.is_signed = bits(word, 15, 1);
    c.right.left_shift = bits(word, 10, 3);
  } else if ((word & 0x7fe00410) == 0x7a400000) {
    c.right = bits(word, 11, 1) ? constant(other) : c.right;
  } else {
    c.size = 0;
  }
  return c;
}
