// A pointer whose fields are tested in several places gets an anchor: the index of its shadow, worked out
// once. If the pointer is not aligned, that leads to a stretch of poison instead, and every test asks the runtime.
#include "clangplug/pass/passes.h"

#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace sanshift {
namespace {

// An anchor takes a register, and so has to serve this many tests each time that it is worked out.
constexpr double LeastUses = 1.5;
// Finding the tests that each could serve takes quadratic time.
constexpr size_t MaxTried = 256;

bool inReach(const Group &G) {
  Span S = spanOf(G).inGranules();
  return G.front().Size <= MaxInlineSize && S.Begin >= -ANCHOR_REACH && S.End <= ANCHOR_REACH - GRANULE * GRANULE;
}

bool claimsAlignedBase(const Group *G) {
  return any_of(*G, [](const Access &A) { return A.Alignment >= GRANULE && A.Offset % GRANULE == 0; });
}

struct Choice {
  Instruction *Before;
  SmallVector<const Group *> Served;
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

  // Takes the groups of one base. Those of a block lie in memory in the order of the code.
  void choose(SmallVector<const Group *> Left) {
    auto Node = [&](const Group *G) { return Dominators.getNode(G->front().Call->getParent()); };
    erase_if(Left, [&](const Group *G) { return !Node(G); });
    sort(Left, [&](const Group *A, const Group *B) {
      return std::pair(Node(A)->getDFSNumIn(), A) < std::pair(Node(B)->getDFSNumIn(), B);
    });
    for (size_t Tried = 0; !Left.empty() && Tried < MaxTried; Tried++) {
      Choice C = {outOfLoops(Left.front()->front().Call, Left.front()->front().Base), {}};
      auto Serves = [&](const Group *G) {
        return G == Left.front() || Dominators.dominates(C.Before, G->front().Call);
      };
      copy_if(Left, std::back_inserter(C.Served), Serves);
      double Uses = 0;
      for (const Group *G : C.Served)
        Uses += frequency(G->front().Call);
      if (Uses < LeastUses * frequency(C.Before) || none_of(C.Served, claimsAlignedBase)) {
        Left.erase(Left.begin());
        continue;
      }
      SmallPtrSet<const Group *, 16> Done(C.Served.begin(), C.Served.end());
      erase_if(Left, [&](const Group *G) { return Done.contains(G); });
      Chosen.push_back(std::move(C));
    }
  }
};

Value *makeAnchor(Instruction *Before, Value *Base) {
  Module &M = *Before->getModule();
  IRBuilder<> B(Before);
  Value *Address = B.CreatePtrToInt(B.CreateFreeze(Base), B.getInt64Ty());
  Value *Index = B.CreateLShr(Address, 3);
  if (computeKnownBits(Base, M.getDataLayout()).countMinTrailingZeros() >= 3)
    return Index;
  BasicBlock *Aligned = Before->getParent();
  Instruction *Odd = SplitBlockAndInsertIfThen(B.CreateIsNotNull(B.CreateAnd(Address, GRANULE - 1)), Before, false,
                                               MDBuilder(M.getContext()).createBranchWeights(1, (1U << 20) - 1));
  B.SetInsertPoint(Odd);
  Value *Instead = loadRuntimeWord(B, "__sanshift_poison_index", true);
  B.SetInsertPoint(Before);
  PHINode *Anchor = B.CreatePHI(B.getInt64Ty(), 2);
  Anchor->addIncoming(Index, Aligned);
  Anchor->addIncoming(Instead, Odd->getParent());
  return Anchor;
}

} // namespace

Anchors placeAnchors(Function &F, const std::vector<Group> &Groups) {
  MapVector<Value *, SmallVector<const Group *>> ByBase;
  for (const Group &G : Groups)
    if (Value *Base = G.front().Base; Base->getType()->isPointerTy() && isa<Instruction, Argument>(Base) && inReach(G))
      ByBase[Base].push_back(&G);
  if (ByBase.empty())
    return Anchors();
  Chooser C(F);
  for (auto &[Base, Tests] : ByBase)
    C.choose(Tests);
  Anchors All;
  for (const Choice &One : C.Chosen) {
    Value *Anchor = makeAnchor(One.Before, One.Served.front()->front().Base);
    for (const Group *G : One.Served)
      All[G] = Anchor;
  }
  return All;
}

} // namespace sanshift
