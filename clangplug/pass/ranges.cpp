// Checks a loop's accesses once, before the loop. A loop whose iterations can be counted beforehand gets a copy without
// those checks, and without its edge counters, which are advanced in one step. The copy runs if all bytes that the loop
// will touch are unpoisoned. Otherwise the original runs, and reports the exact access that is bad.
#include "clangplug/pass/loops.h"

#include "llvm/IR/Dominators.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace sanshift {
namespace {

constexpr unsigned MaxLoopSize = 600, MaxRanges = 12;
constexpr int64_t MaxStride = 256, MaxWidth = 4096;
constexpr uint64_t MaxIterations = 1 << 22;
// The cost of testing a range, in inline tests, and that of advancing a counter, in increments.
constexpr uint64_t RangeCost = 6, CountCost = 3;
// So many more bytes of a range cost as much as one inline test.
constexpr uint64_t BytesPerTest = 128;

// The bytes that some accesses touch in the first iteration, as offsets from Start.
struct Range {
  Affine Start;
  Span Bytes;
};

struct CountedLoop {
  Loop *L;
  BasicBlock *Entry, *Exiting, *Exit;
  // The loop continues while `Counter ContinuesIf Bound` holds.
  Affine Counter;
  Value *Bound = nullptr;
  CmpInst::Predicate ContinuesIf = CmpInst::ICMP_NE;
  SmallVector<Range> Ranges;
  SmallVector<Instruction *> Checks, TableAccesses;
  // The stores to edge counters, and whether the last iteration skips each.
  SmallVector<std::pair<StoreInst *, bool>> Counts;

  explicit CountedLoop(Loop &L)
      : L(&L), Entry(L.getLoopPreheader()), Exiting(L.getExitingBlock()), Exit(L.getExitBlock()) {}

  uint64_t minIterations() const {
    uint64_t Width = 0;
    for (const Range &R : Ranges)
      Width += R.Bytes.size();
    return divideCeil(RangeCost * Ranges.size() + Width / BytesPerTest + CountCost * Counts.size(),
                      Checks.size() + Counts.size()) +
           1;
  }
};

// A loop with a call is not simple, since the call could leave it early. UBSan's handlers do so only with a report.
bool isSimple(const Loop &L) {
  if (!L.isInnermost())
    return false;
  unsigned Size = 0;
  for (BasicBlock *Block : L.blocks()) {
    if (Block->hasAddressTaken() || !isa<BranchInst, SwitchInst>(Block->getTerminator()))
      return false;
    for (Instruction &I : *Block) {
      bool Calls = isa<CallBase>(I) && !isa<IntrinsicInst>(I) && !parseAccess(I) && !isCoverageCallback(I) &&
                   !isUndefinedHandler(I) && !isMark(I);
      if (Calls || mayPoison(I, {}) || (!I.isDebugOrPseudoInst() && ++Size > MaxLoopSize))
        return false;
    }
  }
  return L.getLoopLatch() && L.getExitingBlock() && L.getExitBlock();
}

bool findCounter(CountedLoop &P) {
  auto *Branch = dyn_cast<BranchInst>(P.Exiting->getTerminator());
  auto *Compare = Branch ? dyn_cast<ICmpInst>(Branch->getCondition()) : nullptr;
  if (!Compare)
    return false;
  bool Swapped = P.L->isLoopInvariant(Compare->getOperand(0));
  P.Bound = Compare->getOperand(!Swapped);
  P.ContinuesIf = Branch->getSuccessor(0) == P.Exit ? Compare->getInversePredicate() : Compare->getPredicate();
  if (Swapped)
    P.ContinuesIf = CmpInst::getSwappedPredicate(P.ContinuesIf);
  std::optional<Affine> Counter = affineOf(Compare->getOperand(Swapped), *P.L);
  if (!Counter || Counter->Slack || !P.L->isLoopInvariant(P.Bound) ||
      (P.Bound->getType()->isIntegerTy() && P.Bound->getType()->getIntegerBitWidth() < 32))
    return false;
  P.Counter = *Counter;
  auto Step = static_cast<int64_t>(Counter->Stride);
  bool Rising = ICmpInst::isLT(P.ContinuesIf) || ICmpInst::isLE(P.ContinuesIf);
  bool Falling = ICmpInst::isGT(P.ContinuesIf) || ICmpInst::isGE(P.ContinuesIf);
  return Step >= -MaxStride && Step <= MaxStride && Step &&
         (P.ContinuesIf == CmpInst::ICMP_NE || (Step > 0 ? Rising : Falling));
}

bool addToRanges(CountedLoop &P, const Access &A) {
  std::optional<Affine> W = affineOf(A.Call->getArgOperand(0), *P.L);
  if (!W || W->Stride + MaxStride > 2 * MaxStride || W->Slack > MaxWidth || A.Size > MaxWidth)
    return false;
  if (W->Slack && !W->Stride && !W->Offset && W->Terms.size() == 1 && P.Ranges.size() < MaxRanges)
    P.TableAccesses.push_back(nextNonDebug(*A.Call));
  auto Width = static_cast<int64_t>(A.Size + W->Slack);
  for (Range &R : P.Ranges) {
    auto From = static_cast<int64_t>(W->Offset - R.Start.Offset);
    if (R.Start.differsOnlyByOffset(*W) && From >= -MaxStride && From <= MaxStride) {
      R.Bytes = {std::min(R.Bytes.Begin, From), std::max(R.Bytes.End, From + Width)};
      return true;
    }
  }
  if (P.Ranges.size() == MaxRanges)
    return false;
  P.Ranges.push_back({*W, {0, Width}});
  return true;
}

StringRef sectionOf(const Value &Pointer) {
  const auto *Array = dyn_cast<GlobalVariable>(Pointer.stripInBoundsConstantOffsets());
  return Array ? Array->getSection() : "";
}

bool countsEdge(const Instruction &I) {
  const auto *Store = dyn_cast<StoreInst>(&I);
  StringRef Section = Store ? sectionOf(*Store->getPointerOperand()) : "";
  return Section == EdgeSection || Section == "__sancov_cntrs";
}

std::optional<CountedLoop> analyseLoop(Loop &L, const DominatorTree &Dominators) {
  CountedLoop P(L);
  if (!P.Entry || !Dominators.dominates(P.Exiting, L.getLoopLatch()) || !findCounter(P))
    return std::nullopt;
  for (BasicBlock *Block : L.blocks()) {
    bool EveryIteration = Dominators.dominates(Block, P.Exiting);
    for (Instruction &I : *Block) {
      if (std::optional<Access> A = parseAccess(I); A && EveryIteration && addToRanges(P, *A))
        P.Checks.push_back(&I);
      else if (countsEdge(I) && Dominators.dominates(Block, L.getLoopLatch()))
        P.Counts.push_back({cast<StoreInst>(&I), !EveryIteration});
    }
  }
  return P.Checks.empty() ? std::nullopt : std::optional(P);
}

// Continues in a new block if the condition holds.
void proceedIf(IRBuilder<> &B, Value *Condition, BasicBlock *Otherwise) {
  auto *Next = BasicBlock::Create(B.getContext(), "", Otherwise->getParent(), Otherwise);
  B.CreateCondBr(Condition, Next, Otherwise);
  B.SetInsertPoint(Next);
}

// Emits code that computes how often the loop's backedge is taken. The division could be wrong if the counter wraps, so
// the result is confirmed by evaluating the loop's own condition for the first and the last two iterations.
Value *countBackedges(IRBuilder<> &B, const CountedLoop &P, BasicBlock *Otherwise) {
  Type *Kind = P.Bound->getType()->isPointerTy() ? B.getInt64Ty() : P.Bound->getType();
  Value *Bound = B.CreateBitOrPointerCast(B.CreateFreeze(P.Bound), Kind),
        *First = B.CreateTrunc(P.Counter.first(B), Kind);
  auto Step = static_cast<int64_t>(P.Counter.Stride);
  Value *Distance = B.CreateZExt(Step > 0 ? B.CreateSub(Bound, First) : B.CreateSub(First, Bound), B.getInt64Ty());
  uint64_t StepSize = std::abs(Step);
  Value *Backedges = B.CreateUDiv(
      B.CreateAdd(Distance, B.getInt64(StepSize - !CmpInst::isTrueWhenEqual(P.ContinuesIf))), B.getInt64(StepSize));
  proceedIf(B, B.CreateICmpULT(B.CreateSub(Backedges, B.getInt64(P.minIterations() - 1)), B.getInt64(MaxIterations)),
            Otherwise);
  Value *Last = B.CreateAdd(First, B.CreateTrunc(B.CreateMul(Backedges, B.getInt64(Step)), Kind));
  Value *Before = B.CreateSub(Last, ConstantInt::getSigned(Kind, Step));
  Value *Ends = B.CreateICmp(CmpInst::getInversePredicate(P.ContinuesIf), Last, Bound);
  proceedIf(B,
            B.CreateAnd({Ends, B.CreateICmp(P.ContinuesIf, Before, Bound), B.CreateICmp(P.ContinuesIf, First, Bound)}),
            Otherwise);
  return Backedges;
}

void testRange(IRBuilder<> &B, const Range &R, Value *Backedges, BasicBlock *Otherwise) {
  auto Stride = static_cast<int64_t>(R.Start.Stride);
  Value *Distance = B.CreateMul(Backedges, B.getInt64(std::abs(Stride)));
  Value *Begin = B.CreateAdd(R.Start.first(B), B.getInt64(R.Bytes.Begin));
  FunctionCallee Test = Otherwise->getModule()->getOrInsertFunction("__sanshift_is_clean", B.getInt32Ty(),
                                                                    B.getInt64Ty(), B.getInt64Ty());
  cast<Function>(Test.getCallee())->setDSOLocal(true);
  CallInst *Clean = B.CreateCall(
      Test, {Stride < 0 ? B.CreateSub(Begin, Distance) : Begin, B.CreateAdd(Distance, B.getInt64(R.Bytes.size()))});
  Clean->setDoesNotThrow();
  proceedIf(B, B.CreateIsNotNull(Clean), Otherwise);
}

// Adds Hits to an edge counter. Ours wraps from 255 to 1, and libFuzzer's to 0.
void countInAdvance(IRBuilder<> &B, Value *Count, Value *Hits) {
  Value *Sum = B.CreateAdd(B.CreateZExt(B.CreateLoad(B.getInt8Ty(), Count), B.getInt32Ty()),
                           B.CreateTrunc(Hits, B.getInt32Ty()));
  if (sectionOf(*Count) == EdgeSection)
    Sum = B.CreateAdd(B.CreateURem(B.CreateSub(Sum, B.getInt32(1)), B.getInt32(255)), B.getInt32(1));
  B.CreateStore(B.CreateTrunc(Sum, B.getInt8Ty()), Count);
}

void addUncheckedCopy(const CountedLoop &P) {
  BasicBlock *Header = P.L->getHeader();
  Function &F = *Header->getParent();
  BasicBlock *Checked = P.Entry->splitBasicBlock(P.Entry->getTerminator());
  IRBuilder<> B(P.Entry->getContext());
  B.SetCurrentDebugLocation(P.Exiting->getTerminator()->getDebugLoc());
  P.Entry->getTerminator()->eraseFromParent();
  B.SetInsertPoint(P.Entry);
  Value *Backedges = countBackedges(B, P, Checked);
  for (const Range &R : P.Ranges)
    testRange(B, R, Backedges, Checked);
  for (auto [Store, SkipsLast] : P.Counts)
    countInAdvance(B, Store->getPointerOperand(), B.CreateAdd(Backedges, B.getInt64(!SkipsLast)));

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
  // A table that is clean from its base on is one object.
  for (Instruction *Access : P.TableAccesses)
    cast<Instruction>(Copies[Access])->setMetadata(StaysInside, MDNode::get(F.getContext(), {}));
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
  for (Loop *L : Simple)
    if (!L->getLoopPreheader())
      InsertPreheaderForLoop(L, &Dominators, &Loops, nullptr, false);
  // Only now are the exits final: one loop may have led straight into the header of the next.
  for (Loop *L : Simple)
    formLCSSA(*L, Dominators, &Loops, nullptr);
  std::vector<CountedLoop> Counted;
  for (Loop *L : Simple)
    if (std::optional<CountedLoop> P = analyseLoop(*L, Dominators))
      Counted.push_back(std::move(*P));
  for (const CountedLoop &P : Counted)
    addUncheckedCopy(P);
  // A release build of clang would turn a mistake here into wrong code, in silence.
  if (!Counted.empty() && verifyFunction(F, &errs()))
    report_fatal_error("sanshift has copied a loop wrongly: report this, and add -fsanitize-recover=address", false);
}

} // namespace sanshift
