// Tests whether a pointer has strayed from the heap chunk of the pointer that it was computed from. That is no bug in
// itself, so a test may be made too early or too often: it costs only a second run. child/compiled/strays.c has the
// table.
#include "clangplug/pass/bounds/bounds.h"
#include "clangplug/pass/loops.h"

#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace sanshift {
namespace {

// A literal offset from a block's beginning can pass its redzone from the first of these on. A member of a struct is so
// common, and so seldom outside its block, that it is tested only from the second.
constexpr int64_t FarIndex = 2 * LeastRedzone, FarMember = 256;
constexpr uint64_t RareInLoop = 16;

// ASan's pass addresses a frame by sums of integers. A program masks its own, or loads them.
bool mayBeOnHeap(const Value &Base) {
  SmallVector<const Value *> Objects;
  getUnderlyingObjects(&Base, Objects);
  return any_of(Objects, [](const Value *Object) {
    if (const auto *Cast = dyn_cast<IntToPtrInst>(Object)) {
      const auto *Number = dyn_cast<Instruction>(Cast->getOperand(0));
      return !Number || Number->isBitwiseLogicOp() || Number->isShift() || isa<LoadInst>(Number);
    }
    return !isa<AllocaInst, Constant>(Object);
  });
}

// Whether the pointer is used here, or goes where its base is forgotten.
bool letsGo(const Use &U) {
  const auto *I = cast<Instruction>(U.getUser());
  if (!isa<GetElementPtrInst>(U) || U->getType() != PointerType::get(I->getContext(), 0) ||
      I->hasMetadata(LLVMContext::MD_nosanitize))
    return false;
  if (isa<CallBase>(I))
    return !isMark(*I) && (!isa<IntrinsicInst>(I) || calleeName(*I).contains("masked")) && !isUndefinedHandler(*I);
  return isa<LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst, PHINode, SelectInst, ReturnInst, InsertValueInst>(
      I);
}

// Types are left only on the loads and stores of optimised code, and only on the steps of other code.
bool isLiteralIndex(const Use &U) {
  const auto *I = cast<Instruction>(U.getUser());
  if (I->getFunction()->hasOptNone())
    return !cast<GEPOperator>(U)->getSourceElementType()->isStructTy();
  const MDNode *Tag = I->getMetadata(LLVMContext::MD_tbaa);
  if (!Tag || getLoadStorePointerOperand(I) != U || Tag->getOperand(0) != Tag->getOperand(1))
    return false;
  // A member of a union has the tag of a character.
  const auto *Name = dyn_cast<MDString>(cast<MDNode>(Tag->getOperand(1))->getOperand(0));
  return !Name || Name->getString() != "omnipotent char" ||
         getLoadStoreType(const_cast<Instruction *>(I))->isIntegerTy(8);
}

// A pointer, as a base and the steps from it.
struct Derived {
  Value *Pointer, *Base;
  VariableOffsets Indices;
  APInt Constant{64, 0};
  Instruction *Before;
};

// Where a base lies in its chunk.
struct Fraction {
  // A chunk is 2^32 long in this measure, in which a byte is Scale long.
  Value *Scale, *OfBase;
  // The same in bytes: how many of the chunk's lie before the base, from it on, and in all. These take longer to work
  // out, and less to test.
  Value *Before, *After, *Size;
};

Value *numberOf(IRBuilder<> &B, Value *V) {
  return V->getType()->isPointerTy() ? B.CreatePtrToInt(V, B.getInt64Ty()) : B.CreateSExtOrTrunc(V, B.getInt64Ty());
}

class StrayFinder {
  Checks Mode;
  const DataLayout &Layout;
  DominatorTree Dominators;
  LoopInfo Loops;
  BranchProbabilityInfo Probabilities;
  BlockFrequencyInfo Frequencies;
  std::vector<Derived> Wanted;
  DenseMap<Value *, SmallVector<size_t, 2>> WantedOf;
  DenseMap<Value *, SmallVector<Fraction, 1>> Fractions;
  DenseMap<Value *, Value *> Rooms;
  DenseMap<const Loop *, SmallVector<std::pair<Affine, int64_t>, 4>> Walkers;

  bool isNear(const Derived &D, int64_t Far) const {
    uint64_t Reach = D.Constant.abs().getZExtValue();
    for (const auto &[Index, Scale] : D.Indices)
      Reach = SaturatingMultiplyAdd(computeKnownBits(Index, Layout).getMaxValue().getLimitedValue(),
                                    Scale.abs().getZExtValue(), Reach);
    return Reach < static_cast<uint64_t>(Far);
  }

  // One test serves all that it comes before, if they differ by little, or lie between it and the base.
  void want(Derived D) {
    for (size_t Index : WantedOf[D.Base]) {
      Derived &Earlier = Wanted[Index];
      if (!equal(Earlier.Indices, D.Indices) ||
          (Earlier.Before != D.Before && !Dominators.dominates(Earlier.Before, D.Before)))
        continue;
      bool SameSide = D.Indices.empty() && Earlier.Constant.isNegative() == D.Constant.isNegative();
      if (SameSide ? D.Constant.abs().ule(Earlier.Constant.abs())
                   : (D.Constant - Earlier.Constant).abs().slt(FarMember))
        return;
      if (SameSide && Earlier.Before->getParent() == D.Before->getParent()) {
        Earlier.Constant = D.Constant;
        return;
      }
    }
    WantedOf[D.Base].push_back(Wanted.size());
    Wanted.push_back(std::move(D));
  }

  // Accesses that advance in each iteration, and leave no gap as long as a redzone, cannot pass one.
  std::optional<Affine> walkOf(Value *Pointer, const Loop &L) {
    std::optional<Affine> Walk = L.getLoopPreheader() && L.getLoopLatch() ? affineOf(Pointer, L, true) : std::nullopt;
    if (!Walk)
      return std::nullopt;
    auto [Accesses, IsNew] = Walkers.try_emplace(&L);
    for (BasicBlock *Block : IsNew ? L.getBlocks() : ArrayRef<BasicBlock *>())
      for (Instruction &I : *Block)
        if (isa<LoadInst, StoreInst>(I) && Dominators.dominates(Block, L.getLoopLatch()))
          if (std::optional<Affine> Other = affineOf(getLoadStorePointerOperand(&I), L, true))
            Accesses->second.push_back({*Other, Layout.getTypeStoreSize(getLoadStoreType(&I)).getKnownMinValue()});
    int64_t Covered = 0;
    for (const auto &[Other, Size] : Accesses->second)
      Covered += Other.differsOnlyByOffset(*Walk) ? Size + LeastRedzone : 0;
    return std::abs(static_cast<int64_t>(Walk->Stride)) <= Covered ? Walk : std::nullopt;
  }

  void consider(Use &U) {
    auto *User = cast<Instruction>(U.getUser());
    auto *Phi = dyn_cast<PHINode>(User);
    Derived D = {U, U, {}, APInt(64, 0), Phi ? Phi->getIncomingBlock(U)->getTerminator() : User};
    for (; isa<GEPOperator>(D.Base); D.Base = cast<GEPOperator>(D.Base)->getPointerOperand())
      if (!cast<GEPOperator>(D.Base)->collectOffset(Layout, 64, D.Indices, D.Constant))
        return;
    bool IsStride = D.Base == Phi;
    if (isNear(D, !D.Indices.empty() || IsStride || isLiteralIndex(U) ? FarIndex : FarMember) ||
        !mayBeOnHeap(*D.Base) || (User->getMetadata(StaysInside) && getLoadStorePointerOperand(User) == U) ||
        D.Before->isEHPad() || !Dominators.isReachableFromEntry(D.Before->getParent()))
      return;
    Loop *L = Loops.getLoopFor(D.Before->getParent());
    std::optional<Affine> Walk = L && (IsStride || L->isLoopInvariant(D.Base)) ? walkOf(U, *L) : std::nullopt;
    if (Walk && IsStride)
      return;
    if (Walk && Walk->Terms[D.Base] == 1) { // only its first step can be a long one
      D = {nullptr, D.Base, {}, APInt(64, Walk->Offset), L->getLoopPreheader()->getTerminator()};
      for (auto [Term, Factor] : Walk->Terms)
        if (Term != D.Base)
          D.Indices.insert({Term, APInt(64, Factor)});
      if (D.Indices.empty() && isNear(D, FarMember))
        return;
    }
    want(std::move(D));
  }

  // A chunk never changes its place, so what depends only on these values can be done before any loop that they
  // outlast. Gives the point for that which is reached least often.
  Instruction *coldestFor(Value *Base, Instruction *Before) {
    Instruction *Coldest = Before;
    for (Loop *L = Loops.getLoopFor(Before->getParent()); L && L->isLoopInvariant(Base); L = L->getParentLoop()) {
      // One case of an interpreter's many may never run, however long the loop seems.
      if (frequencyOf(*Coldest) < frequencyOf(*L->getHeader()->getTerminator()) / RareInLoop)
        break;
      Instruction *Entry = Dominators.getNode(L->getHeader())->getIDom()->getBlock()->getTerminator();
      if (Entry != Base && !Entry->isEHPad() && frequencyOf(*Entry) < frequencyOf(*Coldest))
        Coldest = Entry;
    }
    return Coldest;
  }

  Fraction fractionOf(Value *Base, Instruction *Before) {
    for (const Fraction &Known : Fractions[Base])
      if (Dominators.dominates(Known.After, Before))
        return Known;
    IRBuilder<> B(coldestFor(Base, Before));
    Value *Address = B.CreateFreeze(B.CreatePtrToInt(Base, B.getInt64Ty()));
    bool IsLibrary = Mode == Checks::Library;
    Value *Mask = B.getInt64((CHUNK_UNITS - 1) * sizeof(chunk_entry)), *Table = B.getInt64(CHUNK_TABLE);
    if (IsLibrary) {
      Mask = loadRuntimeWord(B, "__sanshift_chunk_mask");
      Table = loadRuntimeWord(B, "__sanshift_chunk_table");
    }
    Value *Index = B.CreateAnd(B.CreateLShr(Address, CHUNK_UNIT_SHIFT - Log2_64(sizeof(chunk_entry))), Mask);
    auto Entry = [&](size_t Offset) {
      return B.CreateLoad(B.getInt32Ty(),
                          B.CreateIntToPtr(B.CreateAdd(Index, B.CreateAdd(Table, B.getInt64(Offset))), B.getPtrTy()));
    };
    Value *Scale = Entry(offsetof(chunk_entry, scale));
    Value *OfBase =
        B.CreateAdd(B.CreateMul(B.CreateTrunc(Address, B.getInt32Ty()), Scale), Entry(offsetof(chunk_entry, phase)));
    Fraction F = {B.CreateZExt(Scale, B.getInt64Ty()), B.CreateZExt(OfBase, B.getInt64Ty()), nullptr, nullptr, nullptr};
    F.Size = B.CreateZExt(B.CreateNot(Entry(offsetof(chunk_entry, inverted_size))), B.getInt64Ty());
    // An empty entry puts the base in the middle of 4 GiB.
    Value *Share = B.CreateSelect(B.CreateIsNull(Scale), B.getInt64(1U << 31), F.OfBase);
    F.Before = B.CreateLShr(B.CreateMul(Share, F.Size), 32);
    F.After = B.CreateSub(F.Size, F.Before);
    return Fractions[Base].emplace_back(F);
  }

  uint64_t frequencyOf(const Value &V) const {
    const auto *I = dyn_cast<Instruction>(&V);
    return Frequencies.getBlockFreq(I ? I->getParent() : Dominators.getRoot()).getFrequency();
  }

  // An interpreter's base passes through many phis, and seldom changes. Then its room is worked out where it does, and
  // passes through phis of its own. Gives null for any other base.
  Value *carriedRoom(Value *Base, const Instruction &Before) {
    if (auto Known = Rooms.find(Base); Known != Rooms.end() || !isa<PHINode>(Base))
      return Known != Rooms.end() ? Known->second : nullptr;
    SetVector<Value *> Web;
    Web.insert(Base);
    uint64_t Changes = 0;
    for (size_t Next = 0; Next < Web.size(); Next++) {
      if (auto *Phi = dyn_cast<PHINode>(Web[Next]))
        Web.insert(Phi->value_op_begin(), Phi->value_op_end());
      else
        Changes = SaturatingAdd(Changes, isa<InvokeInst, CallBrInst>(Web[Next]) ? UINT64_MAX : frequencyOf(*Web[Next]));
    }
    if (Changes >= frequencyOf(Before) / 2)
      return Rooms[Base] = nullptr;
    SmallVector<PHINode *> New;
    for (Value *Member : Web) {
      if (Rooms.lookup(Member))
        continue;
      auto *I = dyn_cast<Instruction>(Member);
      if (auto *Phi = dyn_cast<PHINode>(Member))
        Rooms[New.emplace_back(Phi)] =
            IRBuilder<>(Phi).CreatePHI(Type::getInt64Ty(Phi->getContext()), Phi->getNumOperands());
      else
        Rooms[Member] =
            fractionOf(Member, I ? I->getParent()->getTerminator() : Dominators.getRoot()->getTerminator()).After;
    }
    for (PHINode *Phi : New)
      for (const Use &Incoming : Phi->incoming_values())
        cast<PHINode>(Rooms[Phi])->addIncoming(Rooms[Incoming], Phi->getIncomingBlock(Incoming));
    return Rooms[Base];
  }

  bool goesOnlyUp(const Derived &D) const {
    return D.Constant.isNonNegative() && all_of(D.Indices, [&](const auto &Term) {
             return Term.second.isNonNegative() && computeKnownBits(Term.first, Layout).isNonNegative();
           });
  }

  // The test with a chunk's bounds at hand. Each takes one comparison.
  Value *leavesBounds(IRBuilder<> &B, const Derived &D, const Fraction &F, Value *Address) {
    IRBuilder<> Early(cast<Instruction>(F.After)->getNextNode());
    if (D.Indices.size() == 1 && goesOnlyUp(D) && D.Indices.front().second.isPowerOf2()) {
      const auto &[Index, Scale] = D.Indices.front();
      Value *Room = Early.CreateBinaryIntrinsic(Intrinsic::usub_sat, F.After, Early.getInt(D.Constant));
      return B.CreateICmpUGT(B.CreateFreeze(numberOf(B, Index)), Early.CreateLShr(Room, Scale.logBase2()));
    }
    Value *Begin = Early.CreateSub(numberOf(Early, D.Base), F.Before);
    return B.CreateICmpUGT(B.CreateFreeze(B.CreateSub(Address, Begin)), F.Size);
  }

  StrayTest test(Derived D) {
    if (D.Indices.empty())
      D.Before = coldestFor(D.Base, D.Before);
    IRBuilder<> B(D.Before);
    Value *Offset = B.getInt(D.Constant);
    for (const auto &[Index, Scale] : D.Indices)
      Offset = B.CreateAdd(B.CreateMul(numberOf(B, Index), B.getInt(Scale)), Offset);
    // ASan's check has the address in a register already.
    Value *Address =
        D.Pointer && !D.Indices.empty() ? numberOf(B, D.Pointer) : B.CreateAdd(numberOf(B, D.Base), Offset);
    if (Value *Room =
            goesOnlyUp(D) && coldestFor(D.Base, D.Before) == D.Before ? carriedRoom(D.Base, *D.Before) : nullptr)
      return {B.CreateICmpUGT(B.CreateFreeze(Offset), Room), D.Base, Address};
    Fraction F = fractionOf(D.Base, D.Before);
    if (frequencyOf(*F.After) < frequencyOf(*D.Before) / 2)
      return {leavesBounds(B, D, F, Address), D.Base, Address};
    Value *Within = B.CreateAdd(B.CreateMul(Offset, F.Scale), F.OfBase);
    return {B.CreateIsNotNull(B.CreateLShr(B.CreateFreeze(Within), 32)), D.Base, Address};
  }

public:
  StrayFinder(Function &F, Checks Mode)
      : Mode(Mode), Layout(F.getParent()->getDataLayout()), Dominators(F), Loops(Dominators), Probabilities(F, Loops),
        Frequencies(F, Probabilities, Loops) {}

  std::vector<StrayTest> run() {
    for (DomTreeNode *Node : depth_first(Dominators.getRootNode()))
      for (Instruction &I : *Node->getBlock())
        for (Use &U : make_filter_range(I.operands(), letsGo))
          consider(U);
    std::vector<StrayTest> Tests;
    for (const Derived &D : Wanted)
      Tests.push_back(test(D));
    return Tests;
  }
};

} // namespace

std::vector<StrayTest> testStrays(Function &F, Checks Mode) { return StrayFinder(F, Mode).run(); }

void branchOnStrays(const std::vector<StrayTest> &Tests) {
  // Backwards, because splitting a block moves all that follows.
  for (const StrayTest &T : reverse(Tests)) {
    auto *Condition = cast<Instruction>(T.HasStrayed);
    IRBuilder<> B(
        SplitBlockAndInsertIfThen(Condition, Condition->getNextNode(), false, seldom(Condition->getContext())));
    B.SetCurrentDebugLocation(Condition->getDebugLoc());
    callPreserving(B, "__sanshift_stray", {T.Base, T.Address});
  }
}

} // namespace sanshift
