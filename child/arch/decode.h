// The types in which each guest's decoder describes an instruction to the emulator's plugin.
//
// A decoder also defines GUEST_MMAP and GUEST_CLONE, the numbers of those calls; receiving_calls and sending_calls,
// those of read, pread64, recvfrom and their counterparts; register_names, as QEMU has them, and REGISTERS_IN_STATE,
// where they lie in its record of a processor; FIRST_ARGUMENT, STACK_REGISTER and LINK_REGISTER.
#pragma once

#include "child/abi/types.h"

#define NO_REGISTER (-1)

struct instruction {
  // These two are for a guest that keeps return addresses on its stack.
  bool calls, returns;
  // If not 0, its last so many bytes make a system call.
  u8 enters_kernel;
  // libc reads ahead with such an instruction.
  bool is_vector;
  bool may_touch_heap;
  // If not 0, it is a load of the kind that scans for a byte, in aligned blocks of this size.
  u8 scan_block;
};

// A block's instructions are shown to its decoder in turn. If their votes add up to more than 0, the block is Thumb
// code.
INLINE int votes_for_thumb(const u8 *at, uptr size);
INLINE struct instruction decode(const u8 *at, uptr size, bool is_thumb);

// An operand in memory. There is none if its size is 0.
struct operand {
  u8 size, scale;
  bool is_written;
  int base, index;
  long displacement;
};

// One side of a comparison: a constant, what the instruction loads, or some bits of a register.
struct side {
  enum { SIDE_CONSTANT, SIDE_LOADED, SIDE_REGISTER } kind;
  u8 number, right_shift, left_shift;
  u8 size; // before the shift to the left, or 0 for all of it
  bool is_signed;
  u64 constant;
};

// There is none if its size is 0.
struct comparison {
  u8 size;
  struct side left, right;
};
INLINE struct comparison comparison_at(const u8 *at, uptr size);

INLINE struct side in_register(u32 number) { return (struct side){SIDE_REGISTER, number}; }
INLINE struct side constant(u64 value) { return (struct side){SIDE_CONSTANT, .constant = value}; }

// So many bits of a word, from the lowest one given.
INLINE u32 bits(u32 word, u32 lowest, u32 count) { return word >> lowest & ((1u << count) - 1); }
