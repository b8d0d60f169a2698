// Inline checks. Each is a fast test, which may raise a false alarm but never misses, and a cold block that asks the
// runtime for the exact answer.
#include "clangplug/pass/passes.h"

using namespace llvm;

namespace sanshift {
namespace {

// Builds the fast tests and their shared slow path in front of an instruction.
class InlineCheck {
  BasicBlock *Next;
  Checks Mode;

  Value *global(StringRef Name) { return loadRuntimeWord(Fast, Name); }

  Value *loadAt(Value *Address, unsigned Bytes) {
    return Fast.CreateAlignedLoad(Fast.getIntNTy(8 * Bytes), Fast.CreateIntToPtr(Address, Fast.getPtrTy()), Align(1));
  }

  // The shadow bytes of `Count` granules, as one integer.
  Value *shadowAt(Value *At, uint64_t Count) {
    Value *Bytes = loadAt(At, PowerOf2Ceil(Count));
    return isPowerOf2_64(Count) ? Bytes : Fast.CreateShl(Bytes, 8 * (PowerOf2Ceil(Count) - Count));
  }

  // The same, for the granules from Address + Offset on. Offset is a multiple of the granule.
  Value *shadow(Value *Address, int64_t Offset, uint64_t Count) {
    if (Mode == Checks::Shadow && Offset < MaxIndexOffset && Offset > -MaxIndexOffset)
      return shadowAt(Fast.CreateAdd(Fast.CreateLShr(Address, 3), Fast.getInt64(SHADOW_OFFSET + Offset / GRANULE)),
                      Count);
    Value *Index = Fast.CreateLShr(Offset ? Fast.CreateAdd(Address, Fast.getInt64(Offset)) : Address, 3);
    if (Mode == Checks::Shadow)
      return shadowAt(Fast.CreateAdd(Index, Fast.getInt64(SHADOW_OFFSET)), Count);
    Index = Fast.CreateAnd(Index, global("__sanshift_shadow_mask"));
    return shadowAt(Fast.CreateAdd(Index, global("__sanshift_shadow_base")), Count);
  }

  // Undoes a token's encoding. The result is below __sanshift_token_limit exactly if the word holds a token.
  Value *decode(Value *Word, Value *Nonce) { return Fast.CreateSub(Fast.CreateSub(loadAt(Word, 8), Word), Nonce); }

public:
  IRBuilder<> Fast, Slow;

  InlineCheck(Instruction *Before, Checks Mode) : Mode(Mode), Fast(Before), Slow(Before) {
    BasicBlock *Block = Before->getParent();
    Next = Block->splitBasicBlock(Before);
    Fast.SetInsertPoint(Block->getTerminator());
    Slow.SetInsertPoint(BasicBlock::Create(Before->getContext(), "", Block->getParent()));
    Slow.SetInsertPoint(Slow.CreateBr(Next));
  }

  void slowPathIf(Value *Condition) {
    BasicBlock *Block = Fast.GetInsertBlock();
    BasicBlock *Rest = Block->splitBasicBlock(Block->getTerminator());
    Block->getTerminator()->eraseFromParent();
    Fast.SetInsertPoint(Block);
    Fast.CreateCondBr(Condition, Slow.GetInsertBlock(), Rest, seldom(Block->getContext()));
    Fast.SetInsertPoint(Rest->getTerminator());
  }

  // ASan trusts the declared alignment, and so misses the end of a misaligned access that straddles two granules. We
  // test the alignment, unless the address's arithmetic or the compiler's own placement of a variable proves it.
  void requireAligned(Value *Address, uint64_t Alignment) {
    if (computeKnownBits(Address, Next->getModule()->getDataLayout()).countMinTrailingZeros() < Log2_64(Alignment))
      slowPathIf(Fast.CreateIsNotNull(Fast.CreateAnd(Address, Alignment - 1)));
  }

  void testAlignedShadow(Value *Address, int64_t Offset, uint64_t Size) {
    slowPathIf(Fast.CreateIsNotNull(shadow(Address, Offset, divideCeil(Size, GRANULE))));
  }

  void testAtIndex(Value *ShadowIndex, Span Granules) {
    Value *At = Fast.CreateAdd(ShadowIndex, Fast.getInt64(SHADOW_OFFSET + Granules.Begin / GRANULE));
    slowPathIf(Fast.CreateIsNotNull(shadowAt(At, Granules.size() / GRANULE)));
  }

  void testShadow(Value *Address, uint64_t Size) {
    Value *First = shadow(Address, 0, divideCeil(Size, GRANULE));
    if (Size % GRANULE != 1) {
      Value *Last = shadow(Fast.CreateAdd(Address, Fast.getInt64(Size - 1)), 0, 1);
      First = Fast.CreateOr(First, Fast.CreateZExt(Last, First->getType()));
    }
    slowPathIf(Fast.CreateIsNotNull(First));
  }

  void testTokens(Value *Address, uint64_t Size) {
    requireAligned(Address, std::min<uint64_t>(PowerOf2Ceil(Size), GRANULE));
    Value *Word = Size < GRANULE ? Fast.CreateAnd(Address, ~uint64_t{GRANULE - 1}) : Address;
    Value *Nonce = global("__sanshift_nonce");
    for (uint64_t Done = 0; Done < Size; Done += GRANULE) {
      slowPathIf(Fast.CreateICmpULT(decode(Word, Nonce), global("__sanshift_token_limit")));
      Word = Fast.CreateAdd(Word, Fast.getInt64(GRANULE));
    }
    if (Mode == Checks::TokenLite)
      return;
    // A token in the next word says whether the object ends inside this one. On another page, that word may be
    // unmapped, so the runtime is asked.
    slowPathIf(Fast.CreateIsNull(Fast.CreateAnd(Word, 4095)));
    slowPathIf(Fast.CreateICmpULT(Fast.CreateSub(decode(Word, Nonce), Fast.getInt64(1)), Fast.getInt64(GRANULE - 1)));
  }
};

Value *addressOf(IRBuilder<> &B, Value *Base, int64_t Offset) {
  if (!Base->getType()->isPointerTy())
    return B.CreateAdd(Base, B.getInt64(Offset));
  return B.CreatePtrToInt(Offset ? B.CreateConstGEP1_64(B.getInt8Ty(), Base, Offset) : Base, B.getInt64Ty());
}

void callCheck(IRBuilder<> &B, const Access &A, Checks Mode, bool Recover) {
  B.SetCurrentDebugLocation(A.Call->getDebugLoc());
  uint32_t How = A.Size << CHECK_SIZE_SHIFT | (A.Write ? CHECK_WRITE : 0) | (Recover ? CHECK_RECOVER : 0);
  // This entry preserves the vector registers too, which it can because it never returns after a report.
  bool Final = Mode == Checks::Shadow && !Recover && A.Size <= MaxInlineSize;
  callPreserving(B, Final ? "__asan_check_or_die" : "__sanshift_check",
                 {addressOf(B, A.Base, A.Offset), B.getInt32(How)},
                 Final ? CallingConv::PreserveAll : CallingConv::PreserveMost);
}

void testGroup(InlineCheck &G, const AccessGroup &Members) {
  auto [Begin, End] = spanOf(Members);
  // If an access declares enough alignment, testing that alignment tells where the granules begin.
  uint64_t Span = End - Begin, Wanted = std::min<uint64_t>(PowerOf2Ceil(Span), GRANULE);
  Value *Base = Members.front().Base;
  for (const Access &A : Members) {
    if (A.Alignment < Wanted || (Wanted < GRANULE && A.Offset != Begin))
      continue;
    Begin = A.Offset - static_cast<int64_t>(alignTo(A.Offset - Begin, Wanted));
    int64_t Whole = Begin % GRANULE ? 0 : Begin;
    Value *Address = addressOf(G.Fast, Base, Begin - Whole);
    G.requireAligned(Begin % static_cast<int64_t>(Wanted) ? Address : addressOf(G.Fast, Base, 0), Wanted);
    G.testAlignedShadow(Address, Whole, End - Begin);
    return;
  }
  G.testShadow(addressOf(G.Fast, Base, Begin), Span);
}

} // namespace

// Removes the alignments that `this`, references and assume_aligned declare. A buggy program may break them, but both
// computeKnownBits and the back end would trust them and drop our alignment test.
void forgetPromisedAlignment(Function &F) {
  for (Argument &Parameter : F.args())
    if (!Parameter.hasPassPointeeByValueCopyAttr()) {
      Parameter.removeAttr(Attribute::Alignment);
      // Without one, its type would stand for the alignment.
      if (Parameter.hasStructRetAttr())
        Parameter.addAttr(Attribute::getWithAlignment(F.getContext(), Align(1)));
    }
  for (Instruction &I : make_early_inc_range(instructions(F))) {
    I.setMetadata(LLVMContext::MD_align, nullptr);
    if (isa<AssumeInst>(I)) {
      I.eraseFromParent();
    } else if (auto *Call = dyn_cast<CallBase>(&I); Call && !isa<IntrinsicInst>(Call)) {
      Call->removeRetAttr(Attribute::Alignment);
      if (Function *Callee = Call->getCalledFunction())
        Callee->removeRetAttr(Attribute::Alignment);
    }
  }
}

// Whether a value leads to an effect or a decision in its own block.
static bool isNeededAtOnce(const Instruction &Value, unsigned &Budget) {
  return any_of(Value.users(), [&](const User *By) {
    const auto &Next = *cast<Instruction>(By);
    if (!Budget)
      return false;
    Budget--;
    return Next.getParent() == Value.getParent() && !isa<PHINode>(Next) &&
           (Next.isTerminator() || Next.mayHaveSideEffects() || isNeededAtOnce(Next, Budget));
  });
}

// Unmapped memory has no poison, so only the access itself finds a wild address. The code generator would move a load
// into the one branch that needs its value.
static void pinLoad(const Access &A) {
  auto *Load = dyn_cast<LoadInst>(A.Call->getNextNode());
  unsigned Budget = 64;
  if (Load && succ_size(Load->getParent()) > 1 && !isa<AllocaInst, GlobalVariable>(A.Base) &&
      !isNeededAtOnce(*Load, Budget))
    Load->setVolatile(true);
}

void emitChecks(Function &F, const std::vector<AccessGroup> &Groups, Checks Mode, bool Recover) {
  for (const AccessGroup &Members : Groups)
    for_each(Members, pinLoad);
  ShadowIndices Shared = hasShadow(Mode) ? shareShadowIndices(F, Groups, Mode) : ShadowIndices();
  // Backwards, because splitting a block moves all that follows.
  for (const AccessGroup &Members : reverse(Groups)) {
    const Access &First = Members.front();
    if (Mode == Checks::Calls || First.Size > MaxInlineSize) {
      IRBuilder<> B(First.Call);
      callCheck(B, First, Mode, Recover);
    } else {
      InlineCheck G(First.Call, Mode);
      if (Mode == Checks::Token || Mode == Checks::TokenLite)
        G.testTokens(addressOf(G.Fast, First.Base, First.Offset), First.Size);
      else if (Value *ShadowIndex = Shared.lookup(&Members))
        G.testAtIndex(ShadowIndex, spanOf(Members).inGranules());
      else
        testGroup(G, Members);
      for (const Access &A : Members)
        callCheck(G.Slow, A, Mode, Recover);
    }
    for (const Access &A : Members)
      A.Call->eraseFromParent();
  }
}

// ASan's pass turns every struct assignment into a call of __asan_memcpy. This does a small copy inline if source and
// target are unpoisoned and do not overlap, and leaves the call as the slow path.
void inlineSmallCopies(Function &F, Checks Mode) {
  std::vector<CallInst *> Calls;
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallInst>(&I); Call && calleeName(I).starts_with("__asan_mem") && I.use_empty())
      if (auto *Size = dyn_cast<ConstantInt>(Call->getArgOperand(2)); Size && Size->getZExtValue() - 1 < MaxInlineSize)
        Calls.push_back(Call);

  for (CallInst *Call : reverse(Calls)) {
    Value *To = Call->getArgOperand(0), *From = Call->getArgOperand(1);
    uint64_t Size = cast<ConstantInt>(Call->getArgOperand(2))->getZExtValue();
    InlineCheck G(Call, Mode);
    Value *Target = addressOf(G.Fast, To, 0);
    G.testShadow(Target, Size);
    if (calleeName(*Call) == "__asan_memset") {
      G.Fast.CreateMemSetInline(To, Align(1), G.Fast.CreateTrunc(From, G.Fast.getInt8Ty()), G.Fast.getInt64(Size));
    } else {
      Value *Source = addressOf(G.Fast, From, 0);
      G.testShadow(Source, Size);
      Value *Distance = G.Fast.CreateAdd(G.Fast.CreateSub(Target, Source), G.Fast.getInt64(Size - 1));
      G.slowPathIf(G.Fast.CreateICmpULT(Distance, G.Fast.getInt64(2 * Size - 1)));
      G.Fast.CreateMemCpyInline(To, Align(1), From, Align(1), G.Fast.getInt64(Size));
    }
    moveBefore(*Call, &*G.Slow.GetInsertPoint());
  }
}

} // namespace sanshift
