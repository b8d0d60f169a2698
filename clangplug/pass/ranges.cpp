// A loop whose rounds can be counted beforehand gets a second copy. That runs if all the bytes are clean
// that it will walk over. It does not check those, and its edges have been counted in advance.
// Otherwise the first copy runs, and reports the very access that is bad.
#include "clangplug/pass/loops.h"

#include "llvm/IR/Dominators.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace sanshift {
namespace {

constexpr unsigned MaxLoopSize = 600, MaxRanges = 8;
constexpr int64_t MaxStride = 256, MaxWidth = 4096;
constexpr uint64_t MaxRounds = 1 << 22;
// Testing a range costs as much as so many inline tests, and counting in advance as so many counts.
constexpr uint64_t RangeCost = 6, CountCost = 3;

// The bytes that some accesses touch in the first round, from where the first of them begins.
struct Range {
  Walk Start;
  Span Bytes;
};

struct LoopPlan {
  Loop *L;
  BasicBlock *Entry, *Exiting, *Exit;
  // The loop goes on while the counter has this relation to the bound.
  Walk Counter;
  Value *Bound = nullptr;
  CmpInst::Predicate GoesOn = CmpInst::ICMP_NE;
  SmallVector<Range> Ranges;
  SmallVector<Instruction *> Checks;
  // The stores of edges' counts, and whether the last round leaves each out.
  SmallVector<std::pair<StoreInst *, bool>> Counts;

  explicit LoopPlan(Loop &L)
      : L(&L), Entry(L.getLoopPreheader()), Exiting(L.getExitingBlock()), Exit(L.getExitBlock()) {}

  uint64_t leastRounds() const {
    return divideCeil(RangeCost * Ranges.size() + CountCost * Counts.size(), Checks.size() + Counts.size()) + 1;
  }
};

// A call could leave the loop before its rounds are done.
bool isSimple(const Loop &L) {
  if (!L.isInnermost())
    return false;
  unsigned Size = 0;
  for (BasicBlock *Block : L.blocks()) {
    if (Block->hasAddressTaken() || !isa<BranchInst, SwitchInst>(Block->getTerminator()))
      return false;
    for (Instruction &I : *Block) {
      bool Calls = isa<CallBase>(I) && !isa<IntrinsicInst>(I) && !parseAccess(I) && !guidesLibFuzzer(I);
      if (Calls || mayPoison(I, {}) || (!I.isDebugOrPseudoInst() && ++Size > MaxLoopSize))
        return false;
    }
  }
  return L.getLoopLatch() && L.getExitingBlock() && L.getExitBlock();
}

bool findCounter(LoopPlan &P) {
  auto *Branch = dyn_cast<BranchInst>(P.Exiting->getTerminator());
  auto *Compare = Branch ? dyn_cast<ICmpInst>(Branch->getCondition()) : nullptr;
  if (!Compare)
    return false;
  bool Swapped = P.L->isLoopInvariant(Compare->getOperand(0));
  P.Bound = Compare->getOperand(!Swapped);
  P.GoesOn = Branch->getSuccessor(0) == P.Exit ? Compare->getInversePredicate() : Compare->getPredicate();
  if (Swapped)
    P.GoesOn = CmpInst::getSwappedPredicate(P.GoesOn);
  std::optional<Walk> Counter = walkOf(Compare->getOperand(Swapped), *P.L);
  if (!Counter || Counter->Slack || !P.L->isLoopInvariant(P.Bound) ||
      (P.Bound->getType()->isIntegerTy() && P.Bound->getType()->getIntegerBitWidth() < 32))
    return false;
  P.Counter = *Counter;
  auto Step = static_cast<int64_t>(Counter->Stride);
  bool Rising = ICmpInst::isLT(P.GoesOn) || ICmpInst::isLE(P.GoesOn);
  bool Falling = ICmpInst::isGT(P.GoesOn) || ICmpInst::isGE(P.GoesOn);
  return Step >= -MaxStride && Step <= MaxStride && Step &&
         (P.GoesOn == CmpInst::ICMP_NE || (Step > 0 ? Rising : Falling));
}

bool addToRanges(LoopPlan &P, const Access &A) {
  std::optional<Walk> W = walkOf(A.Call->getArgOperand(0), *P.L);
  if (!W || W->Stride + MaxStride > 2 * MaxStride || W->Slack > MaxWidth || A.Size > MaxWidth)
    return false;
  auto Width = static_cast<int64_t>(A.Size + W->Slack);
  for (Range &R : P.Ranges) {
    auto From = static_cast<int64_t>(W->Offset - R.Start.Offset);
    if (R.Start.keepsPaceWith(*W) && From >= -MaxStride && From <= MaxStride) {
      R.Bytes = {std::min(R.Bytes.Begin, From), std::max(R.Bytes.End, From + Width)};
      return true;
    }
  }
  if (P.Ranges.size() == MaxRanges)
    return false;
  P.Ranges.push_back({*W, {0, Width}});
  return true;
}

bool countsEdge(const Instruction &I) {
  const auto *Store = dyn_cast<StoreInst>(&I);
  const auto *Array =
      Store ? dyn_cast<GlobalVariable>(Store->getPointerOperand()->stripInBoundsConstantOffsets()) : nullptr;
  return Array && Array->getSection() == EdgeSection;
}

std::optional<LoopPlan> planLoop(Loop &L, const DominatorTree &Dominators) {
  LoopPlan P(L);
  if (!P.Entry || !Dominators.dominates(P.Exiting, L.getLoopLatch()) || !findCounter(P))
    return std::nullopt;
  for (BasicBlock *Block : L.blocks()) {
    bool EveryRound = Dominators.dominates(Block, P.Exiting);
    for (Instruction &I : *Block) {
      if (std::optional<Access> A = parseAccess(I); A && EveryRound && addToRanges(P, *A))
        P.Checks.push_back(&I);
      else if (countsEdge(I) && Dominators.dominates(Block, L.getLoopLatch()))
        P.Counts.push_back({cast<StoreInst>(&I), !EveryRound});
    }
  }
  return P.Checks.empty() ? std::nullopt : std::optional(P);
}

// Goes on in a new block if the condition holds.
void proceedIf(IRBuilder<> &B, Value *Condition, BasicBlock *Otherwise) {
  auto *Next = BasicBlock::Create(B.getContext(), "", Otherwise->getParent(), Otherwise);
  B.CreateCondBr(Condition, Next, Otherwise);
  B.SetInsertPoint(Next);
}

// Gives how often the loop goes on. That is a guess, until the loop's own test has been put to that round and the one
// before.
Value *countRepeats(IRBuilder<> &B, const LoopPlan &P, BasicBlock *Otherwise) {
  Type *Kind = P.Bound->getType()->isPointerTy() ? B.getInt64Ty() : P.Bound->getType();
  Value *Bound = B.CreateBitOrPointerCast(B.CreateFreeze(P.Bound), Kind),
        *First = B.CreateTrunc(P.Counter.first(B), Kind);
  auto Step = static_cast<int64_t>(P.Counter.Stride);
  Value *Way = B.CreateZExt(Step > 0 ? B.CreateSub(Bound, First) : B.CreateSub(First, Bound), B.getInt64Ty());
  uint64_t Pace = std::abs(Step);
  Value *Repeats =
      B.CreateUDiv(B.CreateAdd(Way, B.getInt64(Pace - !CmpInst::isTrueWhenEqual(P.GoesOn))), B.getInt64(Pace));
  proceedIf(B, B.CreateICmpULT(B.CreateSub(Repeats, B.getInt64(P.leastRounds() - 1)), B.getInt64(MaxRounds)),
            Otherwise);
  Value *Last = B.CreateAdd(First, B.CreateTrunc(B.CreateMul(Repeats, B.getInt64(Step)), Kind));
  Value *Before = B.CreateSub(Last, ConstantInt::getSigned(Kind, Step));
  Value *Ends = B.CreateICmp(CmpInst::getInversePredicate(P.GoesOn), Last, Bound);
  proceedIf(B, B.CreateAnd({Ends, B.CreateICmp(P.GoesOn, Before, Bound), B.CreateICmp(P.GoesOn, First, Bound)}),
            Otherwise);
  return Repeats;
}

void testRange(IRBuilder<> &B, const Range &R, Value *Repeats, BasicBlock *Otherwise) {
  auto Stride = static_cast<int64_t>(R.Start.Stride);
  Value *Way = B.CreateMul(Repeats, B.getInt64(std::abs(Stride)));
  Value *Begin = B.CreateAdd(R.Start.first(B), B.getInt64(R.Bytes.Begin));
  FunctionCallee Test = Otherwise->getModule()->getOrInsertFunction("__sanshift_is_clean", B.getInt32Ty(),
                                                                    B.getInt64Ty(), B.getInt64Ty());
  cast<Function>(Test.getCallee())->setDSOLocal(true);
  CallInst *Clean =
      B.CreateCall(Test, {Stride < 0 ? B.CreateSub(Begin, Way) : Begin, B.CreateAdd(Way, B.getInt64(R.Bytes.size()))});
  Clean->setDoesNotThrow();
  proceedIf(B, B.CreateIsNotNull(Clean), Otherwise);
}

// A count goes round from 255 to 1.
void countInAdvance(IRBuilder<> &B, Value *Count, Value *Hits) {
  Value *Sum = B.CreateAdd(B.CreateZExt(B.CreateLoad(B.getInt8Ty(), Count), B.getInt32Ty()),
                           B.CreateTrunc(Hits, B.getInt32Ty()));
  Value *Round = B.CreateURem(B.CreateSub(Sum, B.getInt32(1)), B.getInt32(255));
  B.CreateStore(B.CreateTrunc(B.CreateAdd(Round, B.getInt32(1)), B.getInt8Ty()), Count);
}

void addCopy(const LoopPlan &P) {
  BasicBlock *Header = P.L->getHeader();
  Function &F = *Header->getParent();
  BasicBlock *Checked = P.Entry->splitBasicBlock(P.Entry->getTerminator());
  IRBuilder<> B(P.Entry->getContext());
  B.SetCurrentDebugLocation(P.Exiting->getTerminator()->getDebugLoc());
  P.Entry->getTerminator()->eraseFromParent();
  B.SetInsertPoint(P.Entry);
  Value *Repeats = countRepeats(B, P, Checked);
  for (const Range &R : P.Ranges)
    testRange(B, R, Repeats, Checked);
  for (auto [Store, SkipsLast] : P.Counts)
    countInAdvance(B, Store->getPointerOperand(), B.CreateAdd(Repeats, B.getInt64(!SkipsLast)));

  ValueToValueMapTy Copies;
  SmallVector<BasicBlock *> Blocks;
  Copies[Checked] = B.GetInsertBlock();
  for (BasicBlock *Block : P.L->blocks())
    Copies[Block] = Blocks.emplace_back(CloneBasicBlock(Block, Copies, ".clean", &F));
  remapInstructionsInBlocks(Blocks, Copies);
  B.CreateBr(cast<BasicBlock>(Copies[Header]));
  for (PHINode &Phi : P.Exit->phis()) {
    Value *Out = Phi.getIncomingValueForBlock(P.Exiting), *Copy = Copies.lookup(Out);
    Phi.addIncoming(Copy ? Copy : Out, cast<BasicBlock>(Copies[P.Exiting]));
  }
  SmallVector<Instruction *> Needless = P.Checks;
  append_range(Needless, make_first_range(P.Counts));
  for (Instruction *I : Needless) {
    auto *Copy = cast<Instruction>(Copies[I]);
    Value *Operand = Copy->getOperand(0);
    Copy->eraseFromParent();
    RecursivelyDeleteTriviallyDeadInstructions(Operand);
  }
}

} // namespace

void checkLoopsByRange(Function &F) {
  DominatorTree Dominators(F);
  LoopInfo Loops(Dominators);
  SmallVector<Loop *, 4> Simple = Loops.getLoopsInPreorder();
  erase_if(Simple, [](const Loop *L) { return !isSimple(*L); });
  for (Loop *L : Simple) {
    if (!L->getLoopPreheader())
      InsertPreheaderForLoop(L, &Dominators, &Loops, nullptr, false);
    formLCSSA(*L, Dominators, &Loops, nullptr);
  }
  std::vector<LoopPlan> Plans;
  for (Loop *L : Simple)
    if (std::optional<LoopPlan> P = planLoop(*L, Dominators))
      Plans.push_back(std::move(*P));
  for (const LoopPlan &P : Plans)
    addCopy(P);
}

} // namespace sanshift
