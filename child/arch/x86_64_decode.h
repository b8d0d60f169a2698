// x86-64: what the emulator's plugin must know of an instruction.
#pragma once

#include "child/arch/decode.h"

enum { GUEST_MMAP = 9, GUEST_CLONE = 56 };
static const short receiving_calls[] = {0, 17, 45}, sending_calls[] = {1, 18, 44};
enum { REGISTERS_IN_STATE = 0, FIRST_ARGUMENT = 7, STACK_REGISTER = 4, LINK_REGISTER = NO_REGISTER };

INLINE int votes_for_thumb(const u8 *at, uptr size) {
  (void)at, (void)size;
  return 0;
}

INLINE bool is_prefix(u8 byte) {
  return byte == 0x66 || byte == 0x67 || byte == 0xf0 || byte == 0xf2 || byte == 0xf3 || byte == 0x64 || byte == 0x65 ||
         (byte & 0xe7) == 0x26;
}

// Whether an operand is addressed from the stack pointer or the program counter.
INLINE bool is_stack_or_global(const u8 *modrm, const u8 *end, bool high_base) {
  if (modrm >= end || *modrm >> 6 == 3)
    return false;
  return (*modrm & 0xc7) == 0x05 || ((*modrm & 7) == 4 && modrm + 1 < end && (modrm[1] & 7) == 4 && !high_base);
}

// movdqa, and the comparisons and minimum of packed integers.
INLINE bool scans(u8 opcode) { return opcode == 0x6f || (opcode >= 0x74 && opcode <= 0x76) || opcode == 0xda; }

// It may take an instruction that touches no memory for one that does, which costs nothing.
INLINE struct instruction decode(const u8 *at, uptr size, bool is_thumb) {
  (void)is_thumb;
  const u8 *end = at + size;
  bool thread_local_operand = false, high_base = false, packed = false;
  for (; at + 1 < end && is_prefix(*at); at++) {
    thread_local_operand |= *at == 0x64;
    packed |= *at == 0x66;
  }
  if (at + 1 < end && (*at & 0xf0) == 0x40)
    high_base = *at++ & 1;

  struct instruction i = {0};
  u8 first = *at, second = at + 1 < end ? at[1] : 0;
  const u8 *modrm = at + 1;
  if (first == 0xc4 || first == 0xc5) {
    i.is_vector = true;
    high_base = first == 0xc4 && !(second & 0x20);
    modrm = at + (first == 0xc4 ? 4 : 3);
    u8 form = modrm[-2];
    if ((first == 0xc5 || (second & 0x1f) == 1) && (form & 3) == 1 && scans(modrm[-1]))
      i.scan_block = form & 4 ? 32 : 16;
  } else if (first == 0x0f) {
    bool long_opcode = second == 0x38 || second == 0x3a;
    i.is_vector = long_opcode || (second >= 0x10 && second < 0x30) || (second >= 0x50 && second < 0x80) ||
                  (second >= 0xc2 && second < 0xc7) || second >= 0xd0;
    i.enters_kernel = second == 0x05 ? 2 : 0;
    i.scan_block = packed && scans(second) ? 16 : 0;
    modrm = at + 2 + long_opcode;
  }
  i.calls = first == 0xe8 || (first == 0xff && (second >> 3 & 7) == 2);
  i.returns = first == 0xc3 || first == 0xc2;
  bool pushes_or_pops = (first & 0xf0) == 0x50 || first == 0x68 || first == 0x6a || first == 0xc9 || first == 0xe8 ||
                        i.returns || (i.calls && second >> 6 == 3);
  i.may_touch_heap = !pushes_or_pops && !thread_local_operand && !is_stack_or_global(modrm, end, high_base);
  return i;
}

// In the order of their numbers, and as QEMU calls them.
static const char register_names[][4] = {"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
                                         "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};

// The size of the operand of an x87 instruction that moves a long double, a packed decimal or the unit's state.
INLINE u8 wide_x87_size(u8 opcode, u8 extension) {
  bool of_state = extension == 4 || extension == 6;
  if (opcode == 0xdb)
    return extension == 5 || extension == 7 ? 10 : 0;
  if (opcode == 0xdf)
    return of_state ? 10 : 0;
  return !of_state ? 0 : opcode == 0xd9 ? 28 : 108;
}

// The operand of a whole instruction, if QEMU may access that without a callback. Otherwise its size is 0.
INLINE struct operand unreported_operand(const u8 *at) {
  u8 rex = (*at & 0xf0) == 0x40 ? *at++ : 0, opcode = *at++;
  if ((opcode & 0xf9) != 0xd9 || *at >> 6 == 3 || (*at & 0xc7) == 0x05)
    return (struct operand){0};
  u8 mode = *at >> 6, extension = *at >> 3 & 7, base = *at++ & 7;
  struct operand o = {wide_x87_size(opcode, extension), .is_written = extension >= 6, .index = NO_REGISTER};
  if (base == 4) {
    int index = (*at >> 3 & 7) | (rex & 2) << 2;
    o.index = index == 4 ? NO_REGISTER : index;
    o.scale = 1 << (*at >> 6);
    base = *at++ & 7;
  }
  o.base = mode == 0 && base == 5 ? NO_REGISTER : base | (rex & 1) << 3;
  if (mode == 1) {
    o.displacement = (long)(*at ^ 0x80) - 0x80;
  } else if (mode == 2 || o.base == NO_REGISTER) {
    int wide;
    __builtin_memcpy(&wide, at, sizeof wide);
    o.displacement = wide;
  }
  return o;
}

// Without a REX prefix, the byte registers from 4 up are the second bytes of the first four.
INLINE struct side register_side(u32 number, u8 size, u8 rex) {
  return size == 1 && !rex && number >= 4 ? (struct side){SIDE_REGISTER, number - 4, 8} : in_register(number);
}

// The constant is an instruction's last bytes.
INLINE struct side last_bytes(const u8 *end, u8 count) {
  u64 value = 0;
  for (u8 i = 1; i <= count; i++)
    value = value << 8 | end[-i];
  return constant((value ^ 1ul << (8 * count - 1)) - (1ul << (8 * count - 1)));
}

// cmp in all its forms.
INLINE struct comparison comparison_at(const u8 *at, uptr size) {
  const u8 *end = at + size;
  bool is_short = false;
  for (; at + 1 < end && is_prefix(*at); at++)
    is_short |= *at == 0x66;
  u8 rex = at + 1 < end && (*at & 0xf0) == 0x40 ? *at++ : 0, opcode = *at++;
  u8 width = !(opcode & 1) ? 1 : rex & 8 ? 8 : is_short ? 2 : 4;
  if (at == end)
    return (struct comparison){0};
  if (opcode == 0x3c || opcode == 0x3d)
    return (struct comparison){width, in_register(0), last_bytes(end, smaller(width, 4))};
  struct side first =
      *at >> 6 == 3 ? register_side((*at & 7) | (rex & 1) << 3, width, rex) : (struct side){SIDE_LOADED};
  if (opcode >= 0x38 && opcode <= 0x3b)
    return (struct comparison){width, first, register_side(bits(*at, 3, 3) | (rex & 4) << 1, width, rex)};
  if ((opcode == 0x80 || opcode == 0x81 || opcode == 0x83) && bits(*at, 3, 3) == 7)
    return (struct comparison){width, first, last_bytes(end, opcode == 0x81 ? smaller(width, 4) : 1)};
  return (struct comparison){0};
}
