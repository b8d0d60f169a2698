// arm: what the emulator's plugin must know of an instruction, in ARM or Thumb code.
#pragma once

#include "child/arch/decode.h"

enum { GUEST_MMAP = 192, GUEST_CLONE = 120 };
static const short receiving_calls[] = {3, 180, 292, 291}, sending_calls[] = {4, 181, 290, 289};
enum { REGISTERS_IN_STATE = 0, FIRST_ARGUMENT = 0, STACK_REGISTER = 13, LINK_REGISTER = 14, PROGRAM_COUNTER = 15 };
static const char register_names[][4] = {"r0", "r1", "r2",  "r3",  "r4",  "r5", "r6", "r7",
                                         "r8", "r9", "r10", "r11", "r12", "sp", "lr", "pc"};

INLINE u32 half_at(const u8 *at) { return *(const u16 *)at; }
INLINE u32 arm_at(const u8 *at) { return half_at(at + 2) << 16 | half_at(at); }
INLINE u32 wide_thumb_at(const u8 *at) { return half_at(at) << 16 | half_at(at + 2); }
INLINE bool may_be_wide_thumb(const u8 *at) { return half_at(at) >= 0xe800; }

// QEMU does not tell. Most instructions can be of only one set. What both could read has, as ARM's, the link register
// or the pc where a result would be: that is bx and blx, a load of the pc, a short branch back, and little else.
INLINE int votes_for_thumb(const u8 *at, uptr size) {
  enum { SURE = 1000 };
  if (size == 2 || (uptr)at % 4)
    return SURE;
  if (!may_be_wide_thumb(at))
    return -SURE;
  u32 word = arm_at(at);
  bool is_near = bits(word, 16, 8) == 0 || bits(word, 16, 8) == 0xff;
  bool is_usual = (word & 0x0fffffd0) == 0x012fff10 || (word & 0xfe50f000) == 0xe410f000 ||
                  ((word & 0x0e000000) == 0x0a000000 && word >> 28 != 15 && is_near);
  return is_usual ? -1 : 1;
}

INLINE bool is_stack_or_global(u32 base) { return base == STACK_REGISTER || base == PROGRAM_COUNTER; }

// libc reads ahead by ldrd and ldm too.
INLINE struct instruction decode(const u8 *at, uptr size, bool is_thumb) {
  if (size == 2) {
    u32 kind = half_at(at) >> 12;
    return (struct instruction){.enters_kernel = at[1] == 0xdf ? 2 : 0,
                                .is_vector = half_at(at) >> 11 == 0x19,
                                .may_touch_heap = (kind >= 5 && kind <= 8) || kind == 12};
  }
  u32 word = is_thumb ? wide_thumb_at(at) : arm_at(at);
  bool is_neon = (word & 0xff100000) == (is_thumb ? 0xf9000000 : 0xf4000000);
  bool loads_several = is_thumb ? (word & 0xfe100000) == 0xe8100000
                                : (word & 0x0e100000) == 0x08100000 || (word & 0x0e1000f0) == 0x000000d0;
  return (struct instruction){
      .enters_kernel = !is_thumb && (word & 0x0f000000) == 0x0f000000 && word >> 28 != 15 ? 4 : 0,
      .is_vector = is_neon || loads_several || (word & 0x0e000e00) == 0x0c000a00,
      .may_touch_heap = !is_stack_or_global(bits(word, 16, 4)),
      .scan_block = is_neon && bits(word, 21, 1) && bits(word, 4, 2) >= 2 ? 4 << bits(word, 4, 2) : 0,
  };
}

INLINE struct operand unreported_operand(const u8 *at) {
  (void)at;
  return (struct operand){0};
}

INLINE u32 thumb_constant(u32 word) {
  static const u32 patterns[] = {1, 0x00010001, 0x01000100, 0x01010101};
  u32 code = bits(word, 26, 1) << 11 | bits(word, 12, 3) << 8 | bits(word, 0, 8);
  return code >> 10 ? __builtin_rotateright32(0x80 | (code & 0x7f), code >> 7) : (code & 0xff) * patterns[code >> 8];
}

INLINE struct side shifted(u32 number, bool to_right, u32 count) {
  return (struct side){SIDE_REGISTER, number, to_right ? count : 0, to_right ? 0 : count};
}

INLINE struct comparison narrow_comparison(u32 half) {
  if (half >> 11 == 0x05)
    return (struct comparison){4, in_register(bits(half, 8, 3)), constant(bits(half, 0, 8))};
  if (half >> 6 == 0x10a)
    return (struct comparison){4, in_register(bits(half, 0, 3)), in_register(bits(half, 3, 3))};
  if (half >> 8 == 0x45)
    return (struct comparison){4, in_register(bits(half, 7, 1) << 3 | bits(half, 0, 3)), in_register(bits(half, 3, 4))};
  if (half >> 9 == 0x0d)
    return (struct comparison){4, in_register(bits(half, 3, 3)), in_register(bits(half, 6, 3))};
  return (struct comparison){0};
}

// cmp, cmn with a constant, and Thumb's short subs. None of the wide ones can be read as the other set's.
INLINE struct comparison comparison_at(const u8 *at, uptr size) {
  if (size == 2)
    return narrow_comparison(half_at(at));
  bool thumb = may_be_wide_thumb(at);
  u32 word = thumb ? wide_thumb_at(at) : arm_at(at);
  u32 value = thumb ? thumb_constant(word) : __builtin_rotateright32(bits(word, 0, 8), 2 * bits(word, 8, 4));
  struct comparison c = {4, in_register(bits(word, 16, 4)), constant(value)};
  if (thumb ? (word & 0xfbf08f00) == 0xf1100f00 : (word & 0x0ff0f000) == 0x03700000)
    c.right = constant(-value);
  else if (thumb && (word & 0xfff08f00) == 0xebb00f00)
    c.right = shifted(bits(word, 0, 4), bits(word, 4, 2), bits(word, 12, 3) << 2 | bits(word, 6, 2));
  else if (!thumb && (word & 0x0ff0f010) == 0x01500000)
    c.right = shifted(bits(word, 0, 4), bits(word, 5, 2), bits(word, 7, 5));
  else if (thumb ? (word & 0xfbf08f00) != 0xf1b00f00 : (word & 0x0ff0f000) != 0x03500000)
    c.size = 0;
  return c;
}
