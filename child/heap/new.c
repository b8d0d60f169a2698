// The operators new and delete.
#include "child/heap/heap.h"

// A program that replaces the plain operators expects the other forms to
// reach them, as the standard has it, so ours check whether it has.
static void *new_or_die(uptr size, uptr alignment, u32 origin, bool nothrow) {
  const char *function = origin == ORIGIN_NEW ? "operator new" : "operator new[]";
  void *pointer = allocate_checked(size, alignment, origin, false, function);
  if (!pointer && !nothrow)
    report((struct bug_info){BUG_OUT_OF_MEMORY, .size = size, .function = function});
  return pointer;
}

static void delete_as(void *pointer, struct release how) {
  release_checked(pointer, how, how.origin == ORIGIN_NEW ? "operator delete" : "operator delete[]");
}

#define OPERATOR(type, name, parameters)                                                                               \
  static type own##name parameters;                                                                                    \
  REPLACEABLE type name parameters __attribute__((alias("own" #name)));                                                \
  static type own##name parameters
#define REPLACED(name) UNLIKELY(opaque(name) != (void *)own##name)
INLINE void *opaque(void *function) {
  __asm__("" : "+r"(function));
  return function;
}

// The operators for objects or for arrays, by their mangled names, in which m is size_t. The array
// forms fall back on the object forms.
#define OPERATORS(new, delete, origin, m)                                                                              \
  OPERATOR(void *, new##m, (size_t size)) {                                                                            \
    return origin == ORIGIN_NEW_ARRAY && REPLACED(_Znw##m) ? _Znw##m(size) : new_or_die(size, 0, origin, false);       \
  }                                                                                                                    \
  OPERATOR(void *, new##m##RKSt9nothrow_t, (size_t size)) {                                                            \
    return REPLACED(new##m) || REPLACED(_Znw##m) ? new##m(size) : new_or_die(size, 0, origin, true);                   \
  }                                                                                                                    \
  OPERATOR(void, delete##Pv, (void *p)) {                                                                              \
    origin == ORIGIN_NEW_ARRAY &&REPLACED(_ZdlPv) ? _ZdlPv(p) : delete_as(p, (struct release){origin, 0, 0});          \
  }                                                                                                                    \
  OPERATOR(void, delete##PvRKSt9nothrow_t, (void *p)) { delete##Pv(p); }                                               \
  OPERATOR(void, delete##Pv##m, (void *p, size_t size)) {                                                              \
    REPLACED(delete##Pv) || REPLACED(_ZdlPv) ? delete##Pv(p) : delete_as(p, (struct release){origin, size, 0});        \
  }                                                                                                                    \
  OPERATOR(void *, new##m##St11align_val_t, (size_t size, size_t alignment)) {                                         \
    return origin == ORIGIN_NEW_ARRAY && REPLACED(_Znw##m##St11align_val_t)                                            \
               ? _Znw##m##St11align_val_t(size, alignment)                                                             \
               : new_or_die(size, alignment, origin, false);                                                           \
  }                                                                                                                    \
  OPERATOR(void *, new##m##St11align_val_tRKSt9nothrow_t, (size_t size, size_t alignment)) {                           \
    return REPLACED(new##m##St11align_val_t) || REPLACED(_Znw##m##St11align_val_t)                                     \
               ? new##m##St11align_val_t(size, alignment)                                                              \
               : new_or_die(size, alignment, origin, true);                                                            \
  }                                                                                                                    \
  OPERATOR(void, delete##PvSt11align_val_t, (void *p, size_t alignment)) {                                             \
    origin == ORIGIN_NEW_ARRAY &&REPLACED(_ZdlPvSt11align_val_t)                                                       \
        ? _ZdlPvSt11align_val_t(p, alignment)                                                                          \
        : delete_as(p, (struct release){origin, 0, alignment});                                                        \
  }                                                                                                                    \
  OPERATOR(void, delete##PvSt11align_val_tRKSt9nothrow_t, (void *p, size_t alignment)) {                               \
    delete##PvSt11align_val_t(p, alignment);                                                                           \
  }                                                                                                                    \
  OPERATOR(void, delete##Pv##m##St11align_val_t, (void *p, size_t size, size_t alignment)) {                           \
    REPLACED(delete##PvSt11align_val_t) || REPLACED(_ZdlPvSt11align_val_t)                                             \
        ? delete##PvSt11align_val_t(p, alignment)                                                                      \
        : delete_as(p, (struct release){origin, size, alignment});                                                     \
  }

#define ALL_OPERATORS(m) OPERATORS(_Znw, _Zdl, ORIGIN_NEW, m) OPERATORS(_Zna, _Zda, ORIGIN_NEW_ARRAY, m)
ALL_OPERATORS(SIZE_T_MANGLED)
