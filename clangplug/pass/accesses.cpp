// Decides which of the checks that ASan's pass asks for are needed, and which
// can share one inline test. A check is dropped only if it cannot fail.
#include "clangplug/pass/passes.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/KnownBits.h"

using namespace llvm;

namespace sanshift {
namespace {

// One load from the shadow covers eight granules.
constexpr int64_t MaxGroupSpan = 56;
constexpr size_t MaxKnown = 48;

std::optional<Access> parseAccess(Instruction &I) {
  StringRef Name = calleeName(I);
  bool Write = Name.consume_front("__asan_store");
  if (!Write && !Name.consume_front("__asan_load"))
    return std::nullopt;
  auto *Call = cast<CallInst>(&I);
  uint64_t Size = 0;
  if (Name == "N" && isa<ConstantInt>(Call->getArgOperand(1)))
    Size = cast<ConstantInt>(Call->getArgOperand(1))->getZExtValue();
  else if (Name.getAsInteger(10, Size))
    return std::nullopt;

  Access A = {Call, Call->getArgOperand(0), 0, Size, 1, Write};
  if (auto *Cast = dyn_cast<PtrToIntOperator>(A.Base)) {
    APInt Offset(64, 0);
    A.Base = Cast->getPointerOperand()->stripAndAccumulateConstantOffsets(I.getDataLayout(), Offset, true);
    A.Offset = Offset.getSExtValue();
  }
  if (Instruction *Next = I.getNextNonDebugInstruction(); isa<LoadInst, StoreInst>(Next))
    A.Alignment = getLoadStoreAlignment(Next).value();
  return A;
}

// Whether memory may become poisoned here, by this thread or by another.
bool mayPoison(Instruction &I) {
  auto *Call = dyn_cast<CallBase>(&I);
  if (!Call)
    return I.isAtomic() || I.isVolatile() || isa<AllocaInst>(I);
  if (auto *Intrinsic = dyn_cast<IntrinsicInst>(Call))
    return Intrinsic->isLifetimeStartOrEnd() || Intrinsic->getIntrinsicID() == Intrinsic::stackrestore ||
           !Call->willReturn();
  return !parseAccess(I) && !calleeName(I).starts_with("__asan_mem") && !Call->onlyReadsMemory();
}

// The accesses that have passed their check on every path to a point.
using Known = SmallVector<Access, 8>;

bool covers(const Known &Checked, const Access &A) {
  return any_of(Checked,
                [&](const Access &K) { return K.Base == A.Base && K.Offset <= A.Offset && A.end() <= K.end(); });
}

class Pruner {
  DominatorTree Dominators;
  LoopInfo Loops;
  SmallPtrSet<const Loop *, 8> Poisoning;
  DenseMap<const BasicBlock *, Known> AtEnd;

  const Loop *quietLoopHeadedBy(const BasicBlock &Block) const {
    const Loop *L = Loops.getLoopFor(&Block);
    return L && L->getHeader() == &Block && !Poisoning.contains(L) ? L : nullptr;
  }

  Known atStart(BasicBlock &Block) {
    const Loop *Quiet = quietLoopHeadedBy(Block);
    std::optional<Known> Common;
    for (BasicBlock *Previous : predecessors(&Block)) {
      if (Quiet && Quiet->contains(Previous))
        continue;
      auto Found = AtEnd.find(Previous);
      if (Found == AtEnd.end())
        return {};
      if (Common)
        erase_if(*Common, [&](const Access &A) { return !covers(Found->second, A); });
      else
        Common = Found->second;
    }
    return Common.value_or(Known());
  }

  // A loop's first block runs whenever the loop is entered, so what it checks
  // of a fixed address can be checked once, before.
  void hoist(BasicBlock &Block) {
    const Loop *Quiet = quietLoopHeadedBy(Block);
    if (!Quiet || !Quiet->getLoopPreheader())
      return;
    Instruction *Before = Quiet->getLoopPreheader()->getTerminator();
    for (Instruction &I : make_early_inc_range(Block)) {
      std::optional<Access> A = parseAccess(I);
      if (!A && !isGuaranteedToTransferExecutionToSuccessor(&I))
        return;
      bool Changed = false;
      if (A && Quiet->makeLoopInvariant(A->Call->getArgOperand(0), Changed, Before))
        I.moveBefore(Before);
    }
  }

public:
  explicit Pruner(Function &F) : Dominators(F), Loops(Dominators) {
    for (BasicBlock &Block : F)
      if (any_of(Block, mayPoison))
        for (const Loop *L = Loops.getLoopFor(&Block); L; L = L->getParentLoop())
          Poisoning.insert(L);
  }

  void run(Function &F) {
    for (BasicBlock &Block : F)
      hoist(Block);
    for (BasicBlock *Block : ReversePostOrderTraversal<Function *>(&F)) {
      Known Checked = atStart(*Block);
      for (Instruction &I : make_early_inc_range(*Block)) {
        std::optional<Access> A = parseAccess(I);
        if (A && covers(Checked, *A))
          I.eraseFromParent();
        else if (A && Checked.size() < MaxKnown)
          Checked.push_back(*A);
        else if (mayPoison(I))
          Checked.clear();
      }
      AtEnd[Block] = std::move(Checked);
    }
  }
};

bool fits(const Group &G, const Access &A) {
  return G.front().Base == A.Base && all_of(G, [&](const Access &B) {
           return std::max(A.end(), B.end()) - std::min(A.Offset, B.Offset) <= MaxGroupSpan;
         });
}

// Whether the index's own bits keep an access inside a constant. Flags such as
// inbounds are what a bug violates, so they are not consulted.
bool insideConstant(LoadInst &Load) {
  const DataLayout &Layout = Load.getDataLayout();
  Value *Pointer = Load.getPointerOperand();
  uint64_t Last = Layout.getTypeStoreSize(Load.getType());
  while (auto *Step = dyn_cast<GEPOperator>(Pointer)) {
    MapVector<Value *, APInt> Indices;
    APInt Offset(64, 0);
    if (!Step->collectOffset(Layout, 64, Indices, Offset) || !Offset.isIntN(31))
      return false;
    Last += Offset.getZExtValue();
    for (auto &[Index, Scale] : Indices) {
      APInt Largest = computeKnownBits(Index, Layout, 0, nullptr, nullptr, nullptr, false).getMaxValue();
      if (Largest.isNegative() || !Largest.isIntN(24) || !Scale.isIntN(24))
        return false;
      Last += Largest.getZExtValue() * Scale.getZExtValue();
    }
    Pointer = Step->getPointerOperand();
  }
  auto *Table = dyn_cast<GlobalVariable>(Pointer);
  return Table && Table->isConstant() && Table->hasDefinitiveInitializer() &&
         Last <= Layout.getTypeAllocSize(Table->getValueType());
}

} // namespace

void exemptConstantTables(Module &M) {
  for (Function &F : M)
    for (Instruction &I : instructions(F))
      if (auto *Load = dyn_cast<LoadInst>(&I); Load && insideConstant(*Load))
        Load->setNoSanitizeMetadata();
}

std::vector<Group> collectAccesses(Function &F, bool Prune, bool Merge) {
  if (Prune)
    Pruner(F).run(F);
  std::vector<Group> Groups;
  for (BasicBlock &Block : F) {
    // A group is tested where its first access is, so all the others must follow for certain.
    size_t Open = Groups.size();
    for (Instruction &I : Block) {
      std::optional<Access> A = parseAccess(I);
      if (!A) {
        if (mayPoison(I) || !isGuaranteedToTransferExecutionToSuccessor(&I))
          Open = Groups.size();
        continue;
      }
      Open = Merge ? std::max(Open, Groups.size() - std::min<size_t>(Groups.size(), 8)) : Groups.size();
      auto Found = std::find_if(Groups.begin() + static_cast<ptrdiff_t>(Open), Groups.end(),
                                [&](const Group &G) { return fits(G, *A); });
      if (Found == Groups.end())
        Groups.push_back({*A});
      else
        Found->push_back(*A);
    }
  }
  return Groups;
}

} // namespace sanshift
