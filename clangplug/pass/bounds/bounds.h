// Checks of the bounds that have no redzone: those of a field, of a container, and of an object that an access leaves
// by a long way. README.md has the design.
#pragma once

#include "clangplug/pass/passes.h"

#include "llvm/IR/Operator.h"

namespace sanshift {

inline bool isAmong(llvm::StringRef Name, llvm::StringRef Names) { return is_contained(split(Names, ' '), Name); }

// A step of up to so many bytes cannot pass a redzone.
constexpr int64_t LeastRedzone = 16;

// marks.cpp
// What a mark asks: that the bytes from Offset to Offset + Length lie within Size. Address is where Offset leads.
struct Mark {
  llvm::Value *Address, *Offset, *Length, *Size;
  llvm::Value *Site;     // describes the array for a report
  uint32_t How;          // BOUND_* flags, and the access's width
  llvm::Value *Function; // the name of the libc function that is called, or null
};
llvm::CallInst *emitMark(llvm::IRBuilder<> &B, const Mark &M);
Mark partsOf(const llvm::CallInst &Call);

// The Size of an array that is checked only at its beginning.
constexpr uint64_t OpenEnded = uint64_t{1} << 62;

// An abi.ArraySite.
struct ArraySite {
  uint32_t Kind;
  std::string Name;
  uint64_t Unit = 1, Size = 0, Before = 0, After = 0;
};
llvm::Constant *siteConstant(llvm::Module &M, const ArraySite &S);
llvm::Constant *textConstant(llvm::Module &M, llvm::StringRef Text);

// fields.cpp
class Fields {
  using Member = std::pair<llvm::StructType *, unsigned>;
  const llvm::DataLayout &Layout;
  // An entry means that the module uses the member.
  llvm::DenseMap<Member, std::string> Names;
  llvm::DenseMap<llvm::StructType *, uint64_t> Alignments;

  bool mayBePadding(llvm::StructType *Record, unsigned Index) const;

public:
  explicit Fields(llvm::Module &M);
  // The type of the member that follows, or null after the last.
  llvm::Type *after(llvm::StructType *Record, unsigned Index) const;
  // The name is looked for in the module unless it is given.
  ArraySite siteOf(llvm::StructType *Record, unsigned Index, llvm::StringRef Name = "") const;
};

// spelling.cpp
// How the source writes a pointer: "s.inner.name + 1" selects inner and name, and is not plain.
struct Spelling {
  llvm::SmallVector<std::string, 2> Members;
  bool IsPlain = false;
};
class Sources {
  llvm::StringMap<std::string> Files;

public:
  // Has no members if the source is not at hand.
  Spelling of(const llvm::Use &Pointer);
};

// distances.cpp
// The integers that may be the distance from one object to another. No such number comes from an ignored subtraction.
llvm::DenseSet<const llvm::Value *> distancesIn(llvm::Module &M,
                                                const llvm::DenseSet<const llvm::Value *> &IgnoredSubtractions);
// Whether an integer is the same in every run.
bool isFixed(const llvm::Value &Number);

// places.cpp
// An array, and how far into it a pointer has got.
struct Extent {
  // It is one of three: whatever array this load of a local pointer brings, or this variable, or a field.
  llvm::LoadInst *Loaded = nullptr;
  llvm::Value *Variable = nullptr;
  ArraySite Site = {ARRAY_NONE, ""};
  uint64_t Size = 0;
  // The type of its elements, or of theirs in a matrix. It is null if they are of several types.
  llvm::Type *Element = nullptr;
  bool IsField = false;
  // For a field: how many bytes lie between its beginning and the end of each member from itself on.
  llvm::SmallVector<uint64_t, 0> MemberEnds;

  int64_t Constant = 0;
  llvm::SmallVector<std::pair<llvm::Value *, int64_t>, 2> Terms;
  // A step may have been long enough to pass a redzone, or has been by a distance between two addresses.
  bool MayJump = false, MayBeDistant = false;
};

struct Place {
  llvm::SmallVector<Extent, 2> Extents; // the innermost array first
  // No index has moved the pointer before it reached the outermost of those.
  bool IsIndexedOnlyInside = true;
  // The last step was one such as `- 8`, by which container_of leaves a field.
  bool StepsBack = false;
};

class Places {
  const llvm::DataLayout &Layout;
  Fields Members;
  Sources Texts;
  // The local pointers that may point into an array, with what holds for all of their values.
  llvm::DenseMap<const llvm::Value *, Extent> Locals;
  friend class Walk;

public:
  llvm::DenseSet<const llvm::Value *> Distances;

  explicit Places(llvm::Module &M) : Layout(M.getDataLayout()), Members(M) {}
  void followLocals(llvm::Function &F);
  Place of(const llvm::Use &Pointer);
  // The same for a pointer that is stored or passed on, and so may stand for more than one element.
  Place ofEscaping(const llvm::Use &Pointer);
};

// calls.cpp
// The memory that a call of libc touches through one argument.
struct Touch {
  llvm::Use *Pointer;
  llvm::StringRef Function;
  uint32_t How;
  // Emits the number of bytes, after the call. With BOUND_TEXT it is the size of a character, or 0 if there is no text.
  std::function<llvm::Value *(llvm::IRBuilder<> &)> Length;
  // The arguments whose product limits that number.
  llvm::SmallVector<llvm::Value *, 2> Counts;
  // What a fixed count says of the programmer's intent.
  enum { Deliberate, DeliberateIfExact, Mistaken } IfFixed;
};
std::vector<Touch> touchesOf(llvm::CallBase &Call);

// containers.cpp
// Whether the argument is a reference, or `this`, and so promises an object.
bool isReference(const llvm::Use &Argument);

} // namespace sanshift
