// A string without its terminator overflows only if the uninitialised bytes behind it are not zero. Writing nonzero
// bytes to the end of each local array of 8-bit or 32-bit integers (wchar_t cannot be told from int) makes that
// certain, and the same in every variant. The allocator does likewise for the heap.
#include "clangplug/pass/passes.h"

using namespace llvm;

namespace sanshift {
namespace {

constexpr uint64_t MaxDirtied = 64;
constexpr uint8_t DirtyByte = 0xbe;

void dirtyEnd(AllocaInst &Array, uint64_t Size, Instruction *Before) {
  IRBuilder<> B(Before);
  uint64_t Dirtied = std::min(Size, MaxDirtied);
  Value *End = B.CreateConstInBoundsGEP1_64(B.getInt8Ty(), &Array, Size - Dirtied);
  leaveUnchecked(B.CreateMemSetInline(End, Align(1), B.getInt8(DirtyByte), B.getInt64(Dirtied)));
}

} // namespace

void dirtyCharacterArrays(Module &M) {
  if (isRust(M)) // there each variable is an array of bytes
    return;
  for (Function &F : M) {
    if (!isChecked(F))
      continue;
    Instruction *Entry = &*F.getEntryBlock().getFirstNonPHIOrDbgOrAlloca();
    for (auto At = F.getEntryBlock().begin(); isa<AllocaInst>(*At) && &*At != Entry; ++At) {
      auto *Array = cast<AllocaInst>(&*At);
      auto *Type = !Array->isArrayAllocation() ? dyn_cast<ArrayType>(Array->getAllocatedType()) : nullptr;
      if (!Type || !Type->getNumElements() ||
          !(Type->getElementType()->isIntegerTy(8) || Type->getElementType()->isIntegerTy(32)))
        continue;
      SmallVector<Instruction *> Beginnings;
      for (User *U : Array->users())
        if (auto *Start = dyn_cast<IntrinsicInst>(U); Start && Start->getIntrinsicID() == Intrinsic::lifetime_start)
          Beginnings.push_back(Start->getNextNode());
      if (Beginnings.empty())
        Beginnings.push_back(Entry);
      for (Instruction *Before : Beginnings)
        dirtyEnd(*Array, M.getDataLayout().getTypeAllocSize(Type), Before);
    }
  }
}

} // namespace sanshift
