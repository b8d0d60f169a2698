// Edge coverage without collisions. Each module counts in arrays of its own, in
// one section, so the linker does the numbering.
#include "clangplug/pass/passes.h"

#include "llvm/Analysis/PostDominators.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace sanshift {
namespace {

// Where a counter is incremented. A select has two counters, and Choice, its condition, picks one.
struct CounterSite {
  Instruction *Before;
  Value *Choice;
};

// Whether the block runs only after one of UBSan's checks has failed. It keeps its counter, which tells crashes apart.
bool handlesFailure(const BasicBlock *Block) {
  const BasicBlock *Previous = Block->getSinglePredecessor();
  return any_of(*Block, isUndefinedHandler) || (Previous && any_of(*Previous, isUndefinedHandler));
}

// Whether the block is where a check that can recover goes on, after it has passed and after it has failed.
bool followsCheck(const BasicBlock &Block) {
  auto Passed = to_vector(make_filter_range(predecessors(&Block), std::not_fn(handlesFailure)));
  const BasicBlock *Check = Passed.size() == 1 && pred_size(&Block) > 1 ? Passed[0]->getSinglePredecessor() : nullptr;
  return Check && succ_size(Check) == 2 && any_of(successors(Check), handlesFailure);
}

// A block needs no counter if its neighbours' counters imply it.
bool implied(const BasicBlock &Block, const DominatorTree &Dominators, const PostDominatorTree &PostDominators) {
  if (Block.isEntryBlock())
    return false;
  // An __AFL_LOOP's first iteration is entered by another edge than the later ones. That must not show in the coverage,
  // or an input's path would depend on when it runs.
  auto AsksForInput = [](const BasicBlock &B) {
    return any_of(B, [](const Instruction &I) { return calleeName(I) == "__afl_persistent_loop"; });
  };
  if (AsksForInput(Block))
    return false;
  if (Block.getSinglePredecessor() && Block.getSingleSuccessor() && AsksForInput(*Block.getSinglePredecessor()))
    return true;
  // The way round a failure is no branch of the program's, so the block after it counts as the only successor.
  if (const BasicBlock *Next = Block.getSingleSuccessor(); Next && followsCheck(*Next) && !handlesFailure(&Block))
    return true;
  auto Dominated = [&](const BasicBlock *Next) { return Next != &Block && Dominators.dominates(&Block, Next); };
  auto LeadsOnlyHere = [&](const BasicBlock *Previous) { return PostDominators.dominates(&Block, Previous); };
  return (!succ_empty(&Block) && all_of(successors(&Block), Dominated)) ||
         (!Block.getSinglePredecessor() && !followsCheck(Block) && all_of(predecessors(&Block), LeadsOnlyHere));
}

void findCounterSites(Function &F, std::vector<CounterSite> &Sites) {
  SplitAllCriticalEdges(F, CriticalEdgeSplittingOptions().setIgnoreUnreachableDests().setMergeIdenticalEdges());
  DominatorTree Dominators(F);
  PostDominatorTree PostDominators(F);
  for (BasicBlock &Block : F) {
    auto First = Block.getFirstNonPHIOrDbgOrAlloca();
    if (First == Block.end() || isa<UnreachableInst>(*First))
      continue;
    if (!implied(Block, Dominators, PostDominators))
      Sites.push_back({&*First, nullptr});
    for (Instruction &I : Block)
      if (auto *Select = dyn_cast<SelectInst>(&I);
          Select && Select->getCondition()->getType()->isIntegerTy() && !I.hasMetadata(LLVMContext::MD_nosanitize))
        Sites.push_back({Select, Select->getCondition()});
  }
}

void emitCounters(Module &M, const std::vector<CounterSite> &Sites, Comdat *SectionGroup,
                  std::vector<GlobalValue *> &Arrays) {
  if (Sites.empty())
    return;
  uint64_t Count = Sites.size() + count_if(Sites, [](const CounterSite &P) { return P.Choice; });
  GlobalVariable *Counters = makeCounters(M, Count, SectionGroup);
  Arrays.push_back(Counters);

  uint64_t Next = 0;
  for (const CounterSite &P : Sites) {
    IRBuilder<> B(P.Before);
    Value *Address = B.CreateConstGEP1_64(B.getInt8Ty(), Counters, Next);
    if (P.Choice)
      Address = B.CreateGEP(B.getInt8Ty(), Address, B.CreateZExt(B.CreateFreeze(P.Choice), B.getInt64Ty()));
    Next += P.Choice ? 2 : 1;
    // Adding the carry keeps an edge that was hit 256 times from reading as 0.
    LoadInst *Old = B.CreateLoad(B.getInt8Ty(), Address);
    Value *Sum = B.CreateBinaryIntrinsic(Intrinsic::uadd_with_overflow, Old, B.getInt8(1));
    Value *New = B.CreateAdd(B.CreateExtractValue(Sum, 0), B.CreateZExt(B.CreateExtractValue(Sum, 1), B.getInt8Ty()));
    leaveUnchecked(Old);
    leaveUnchecked(B.CreateStore(New, Address));
  }
}

} // namespace

void addCoverage(Module &M) {
  std::vector<GlobalValue *> Arrays;
  std::vector<CounterSite> Shared;
  for (Function &F : M) {
    if (F.isDeclarationForLinker() || F.hasFnAttribute(Attribute::Naked) ||
        F.hasFnAttribute(Attribute::NoSanitizeCoverage))
      continue;
    // The counters of an inline function go with whichever copy the linker keeps.
    std::vector<CounterSite> Own;
    findCounterSites(F, F.hasComdat() ? Own : Shared);
    emitCounters(M, Own, F.getComdat(), Arrays);
  }
  emitCounters(M, Shared, nullptr, Arrays);
  // Variants differ in what is dead code, but must not differ in their counters.
  appendToUsed(M, Arrays);
}

} // namespace sanshift
