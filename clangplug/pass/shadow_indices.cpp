// When several fields of one pointer are tested, the pointer's shadow index (its address / 8) is computed once and
// shared by those tests. That is valid only for an 8-byte aligned pointer. Any other gets an index that points at
// poisoned shadow, so that each of its tests takes the slow path and is checked exactly.
#include "clangplug/pass/passes.h"

#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace sanshift {
namespace {

// A shared index occupies a register, so it must serve this many tests for each time that it is computed.
constexpr double MinUses = 1.5;
// Finding the tests that each index could serve takes quadratic time.
constexpr size_t MaxTried = 256;

bool inReach(const AccessGroup &G) {
  Span S = spanOf(G).inGranules();
  return G.front().Size <= MaxInlineSize && S.Begin >= -MaxIndexOffset && S.End <= MaxIndexOffset - GRANULE * GRANULE;
}

bool claimsAlignedBase(const AccessGroup *G) {
  return any_of(*G, [](const Access &A) { return A.Alignment >= GRANULE && A.Offset % GRANULE == 0; });
}

struct Choice {
  Instruction *Before;
  SmallVector<const AccessGroup *> Served;
};

class Chooser {
  DominatorTree Dominators;
  LoopInfo Loops;
  BranchProbabilityInfo Probabilities;
  BlockFrequencyInfo Frequencies;

  double frequency(const Instruction *I) const {
    return static_cast<double>(Frequencies.getBlockFreq(I->getParent()).getFrequency());
  }

  Instruction *outOfLoops(Instruction *Place, Value *Base) const {
    for (const Loop *L = Loops.getLoopFor(Place->getParent()); L && L->isLoopInvariant(Base); L = L->getParentLoop()) {
      Instruction *Entry = Dominators.getNode(L->getHeader())->getIDom()->getBlock()->getTerminator();
      if (!Entry->isEHPad() && Dominators.dominates(Base, Entry) && frequency(Entry) < frequency(Place))
        Place = Entry;
    }
    return Place;
  }

public:
  std::vector<Choice> Chosen;

  explicit Chooser(Function &F)
      : Dominators(F), Loops(Dominators), Probabilities(F, Loops), Frequencies(F, Probabilities, Loops) {
    Dominators.updateDFSNumbers();
  }

  // Chooses where to compute the index for the groups of one base. Within a block, groups are stored in program order,
  // so their addresses break ties.
  void choose(SmallVector<const AccessGroup *> Left) {
    auto Node = [&](const AccessGroup *G) { return Dominators.getNode(G->front().Call->getParent()); };
    erase_if(Left, [&](const AccessGroup *G) { return !Node(G); });
    sort(Left, [&](const AccessGroup *A, const AccessGroup *B) {
      return std::pair(Node(A)->getDFSNumIn(), A) < std::pair(Node(B)->getDFSNumIn(), B);
    });
    for (size_t Tried = 0; !Left.empty() && Tried < MaxTried; Tried++) {
      Choice C = {outOfLoops(Left.front()->front().Call, Left.front()->front().Base), {}};
      auto Serves = [&](const AccessGroup *G) {
        return G == Left.front() || Dominators.dominates(C.Before, G->front().Call);
      };
      copy_if(Left, std::back_inserter(C.Served), Serves);
      double Uses = 0;
      for (const AccessGroup *G : C.Served)
        Uses += frequency(G->front().Call);
      if (Uses < MinUses * frequency(C.Before) || none_of(C.Served, claimsAlignedBase)) {
        Left.erase(Left.begin());
        continue;
      }
      SmallPtrSet<const AccessGroup *, 16> Done(C.Served.begin(), C.Served.end());
      erase_if(Left, [&](const AccessGroup *G) { return Done.contains(G); });
      Chosen.push_back(std::move(C));
    }
  }
};

Value *emitShadowIndex(Instruction *Before, Value *Base, Checks Mode) {
  Module &M = *Before->getModule();
  IRBuilder<> B(Before);
  Value *Address = B.CreatePtrToInt(B.CreateFreeze(Base), B.getInt64Ty());
  Value *Index = B.CreateLShr(Address, 3);
  if (Mode == Checks::Library) // each test adds the usual offset
    Index = B.CreateAdd(B.CreateAnd(Index, loadRuntimeWord(B, "__sanshift_shadow_mask")),
                        loadRuntimeWord(B, "__sanshift_index_base"));
  if (computeKnownBits(Base, M.getDataLayout()).countMinTrailingZeros() >= 3)
    return Index;
  BasicBlock *Aligned = Before->getParent();
  Instruction *Odd = SplitBlockAndInsertIfThen(B.CreateIsNotNull(B.CreateAnd(Address, GRANULE - 1)), Before, false,
                                               seldom(M.getContext()));
  B.SetInsertPoint(Odd);
  Value *Instead = loadRuntimeWord(B, "__sanshift_poison_index", true);
  B.SetInsertPoint(Before);
  PHINode *ShadowIndex = B.CreatePHI(B.getInt64Ty(), 2);
  ShadowIndex->addIncoming(Index, Aligned);
  ShadowIndex->addIncoming(Instead, Odd->getParent());
  return ShadowIndex;
}

} // namespace

ShadowIndices shareShadowIndices(Function &F, const std::vector<AccessGroup> &Groups, Checks Mode) {
  MapVector<Value *, SmallVector<const AccessGroup *>> ByBase;
  for (const AccessGroup &G : Groups)
    if (Value *Base = G.front().Base; Base->getType()->isPointerTy() && isa<Instruction, Argument>(Base) && inReach(G))
      ByBase[Base].push_back(&G);
  if (ByBase.empty())
    return ShadowIndices();
  Chooser C(F);
  for (auto &[Base, Tests] : ByBase)
    C.choose(Tests);
  ShadowIndices All;
  for (const Choice &One : C.Chosen) {
    Value *ShadowIndex = emitShadowIndex(One.Before, One.Served.front()->front().Base, Mode);
    for (const AccessGroup *G : One.Served)
      All[G] = ShadowIndex;
  }
  return All;
}

} // namespace sanshift
