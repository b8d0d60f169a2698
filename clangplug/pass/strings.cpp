// A string that lacks its terminator overflows only if the uninitialised bytes
// behind it are not zero. Filling the end of each local array of characters makes
// that certain, as the allocator does for the heap, and the same in every variant.
#include "clangplug/pass/passes.h"

#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace sanshift {
namespace {

constexpr uint64_t MaxFilled = 64;
constexpr uint8_t FillByte = 0xbe;

void fillEnd(AllocaInst &Array, uint64_t Size, Instruction *Before) {
  IRBuilder<> B(Before);
  uint64_t Filled = std::min(Size, MaxFilled);
  Value *End = B.CreateConstInBoundsGEP1_64(B.getInt8Ty(), &Array, Size - Filled);
  leaveUnchecked(B.CreateMemSetInline(End, Align(1), B.getInt8(FillByte), B.getInt64(Filled)));
}

} // namespace

void fillCharacterArrays(Module &M) {
  for (Function &F : M) {
    if (F.isDeclaration() || !F.hasFnAttribute(Attribute::SanitizeAddress))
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
        fillEnd(*Array, M.getDataLayout().getTypeAllocSize(Type), Before);
    }
  }
}

} // namespace sanshift
