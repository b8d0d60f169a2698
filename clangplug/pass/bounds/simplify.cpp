// Keeps marks cheap. These passes run inside the optimiser's pipeline: a mark that cannot fail goes, and one that walks
// through an array moves in front of its loop, which can then be vectorised.
//
// Unlike the rules for ASan's checks, these trust LLVM's analyses. So a mark may miss an index that has itself come of
// undefined behaviour. The access still has its usual check.
#include "clangplug/pass/bounds/bounds.h"

#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/Analysis/LazyValueInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/Dominators.h"

using namespace llvm;

namespace sanshift {
namespace {

using RangeOf = function_ref<ConstantRange(Value *)>;

bool cannotFail(const Mark &M, RangeOf Range) {
  if (isa<ConstantPointerNull>(M.Site))
    return true;
  return !(M.How & BOUND_TEXT) && Range(M.Offset)
                                      .getUnsignedMax()
                                      .uadd_sat(Range(M.Length).getUnsignedMax())
                                      .ule(Range(M.Size).getUnsignedMin());
}

class MarkHoister {
  ScalarEvolution &Evolution;
  DominatorTree &Dominators;
  Loop &L;
  Instruction *Before;

  // Gives its value in the first iteration, and its step.
  std::optional<std::pair<const SCEV *, int64_t>> progression(Value *V) {
    const SCEV *First = Evolution.getSCEV(V);
    int64_t Step = 0;
    if (const auto *Walk = dyn_cast<SCEVAddRecExpr>(First); Walk && Walk->getLoop() == &L) {
      const auto *Constant = dyn_cast<SCEVConstant>(Walk->getStepRecurrence(Evolution));
      if (!Constant || !Constant->getAPInt().isSignedIntN(32))
        return std::nullopt;
      First = Walk->getStart();
      Step = Constant->getAPInt().getSExtValue();
    }
    return Evolution.isLoopInvariant(First, &L) ? std::optional(std::pair(First, Step)) : std::nullopt;
  }

public:
  MarkHoister(ScalarEvolution &Evolution, DominatorTree &Dominators, Loop &L)
      : Evolution(Evolution), Dominators(Dominators), L(L),
        Before(L.getLoopPreheader() ? L.getLoopPreheader()->getTerminator() : nullptr) {}

  // Only then is an iteration sure to happen if the count says so.
  bool runsToItsEnd() const {
    return Before && L.isInnermost() && L.getExitingBlock() && L.getLoopLatch() &&
           !isa<SCEVCouldNotCompute>(Evolution.getBackedgeTakenCount(&L)) &&
           all_of(L.blocks(), [](BasicBlock *Block) { return isGuaranteedToTransferExecutionToSuccessor(Block); });
  }

  // Marks the first iteration that would fail, or else the last.
  bool hoist(CallInst &Call) {
    Mark M = partsOf(Call);
    auto Address = progression(M.Address), Offset = progression(M.Offset);
    bool Changed = false;
    if (!Dominators.dominates(Call.getParent(), L.getExitingBlock()) ||
        !Dominators.dominates(L.getExitingBlock(), L.getLoopLatch()) || (M.How & BOUND_TEXT) || !Address || !Offset ||
        !isa<ConstantInt>(M.Length) || !L.isLoopInvariant(M.Site) || !L.makeLoopInvariant(M.Size, Changed, Before))
      return false;
    SCEVExpander Expander = expanderFor(Evolution, *Call.getModule());
    const SCEV *Backedges = Evolution.getBackedgeTakenCount(&L);
    for (const SCEV *Needed : {Backedges, Address->first, Offset->first})
      if (!Expander.isSafeToExpandAt(Needed, Before))
        return false;
    auto Expand = [&](const SCEV *S) { return Expander.expandCodeFor(S, S->getType(), Before); };
    M.Address = Expand(Address->first);
    M.Offset = Expand(Offset->first);
    Value *Last = Expand(Backedges);
    IRBuilder<> B(Before);
    B.SetCurrentDebugLocation(Call.getDebugLoc());
    int64_t Step = Offset->second;
    if (Step <= 0)
      emitMark(B, M);
    if (Step == 0)
      return true;
    // The number of offsets, from the first on in the step's direction, at which the access fits.
    Value *Fitting = Step < 0
                         ? B.CreateAdd(M.Offset, B.getInt64(1))
                         : B.CreateBinaryIntrinsic(Intrinsic::usub_sat, B.CreateAdd(M.Size, B.getInt64(1)),
                                                   B.CreateBinaryIntrinsic(Intrinsic::uadd_sat, M.Offset, M.Length));
    Value *Failing = B.CreateUDiv(B.CreateAdd(Fitting, B.getInt64(std::abs(Step) - 1)), B.getInt64(std::abs(Step)));
    Value *Iteration = B.CreateBinaryIntrinsic(Intrinsic::umin, Failing, B.CreateZExtOrTrunc(Last, B.getInt64Ty()));
    M.Address = B.CreateGEP(B.getInt8Ty(), M.Address, B.CreateMul(Iteration, B.getInt64(Address->second)));
    M.Offset = B.CreateAdd(M.Offset, B.CreateMul(Iteration, B.getInt64(Step)));
    emitMark(B, M);
    return true;
  }
};

void hoistMarks(Function &F, FunctionAnalysisManager &AM) {
  auto &Loops = AM.getResult<LoopAnalysis>(F);
  DenseMap<const Loop *, bool> RunsToItsEnd;
  for (Instruction *Call : instructionsWhere(F, isMark)) {
    Loop *L = Loops.getLoopFor(Call->getParent());
    if (!L)
      continue;
    MarkHoister Hoister(AM.getResult<ScalarEvolutionAnalysis>(F), AM.getResult<DominatorTreeAnalysis>(F), *L);
    if (!RunsToItsEnd.count(L))
      RunsToItsEnd[L] = Hoister.runsToItsEnd();
    if (RunsToItsEnd[L] && Hoister.hoist(*cast<CallInst>(Call)))
      eraseMark(*cast<CallInst>(Call));
  }
}

} // namespace

bool dropPlainMarks(Function &F) {
  bool Dropped = false;
  for (Instruction *Call : instructionsWhere(F, isMark)) {
    auto ByBits = [&](Value *V) {
      return ConstantRange::fromKnownBits(computeKnownBits(V, F.getParent()->getDataLayout()), false);
    };
    if (cannotFail(partsOf(*cast<CallInst>(Call)), ByBits)) {
      eraseMark(*cast<CallInst>(Call));
      Dropped = true;
    }
  }
  return Dropped;
}

bool simplifyMarks(Function &F, FunctionAnalysisManager &AM) {
  if (none_of(instructions(F), isMark))
    return false;
  auto &Evolution = AM.getResult<ScalarEvolutionAnalysis>(F);
  auto &Values = AM.getResult<LazyValueAnalysis>(F);
  auto &Dominators = AM.getResult<DominatorTreeAnalysis>(F);
  // A mark is needless after one that has asked the same. Dominators come first in this order.
  DenseMap<std::tuple<Value *, Value *, Value *, unsigned>, SmallVector<CallInst *, 1>> Asked;
  std::vector<CallInst *> Needless;
  for (DomTreeNode *Node : depth_first(Dominators.getRootNode())) {
    for (Instruction &I : make_filter_range(*Node->getBlock(), isMark)) {
      auto *Call = cast<CallInst>(&I);
      Mark M = partsOf(*Call);
      auto Range = [&](Value *V) {
        return Evolution.getUnsignedRange(Evolution.getSCEV(V)).intersectWith(Values.getConstantRange(V, Call, true));
      };
      auto &Same = Asked[{M.Offset, M.Length, M.Size, M.How & (BOUND_ORIGIN | BOUND_DISTANT)}];
      bool Repeats = !(M.How & (BOUND_TEXT | BOUND_ORIGIN)) &&
                     any_of(Same, [&](CallInst *Earlier) { return Dominators.dominates(Earlier, Call); });
      (Repeats || cannotFail(M, Range) ? Needless.push_back(Call) : Same.push_back(Call));
    }
  }
  for (CallInst *Call : Needless)
    eraseMark(*Call);
  hoistMarks(F, AM);
  return true;
}

} // namespace sanshift
