// Runs before MemorySanitizer's pass. It adds calls by which the runtime keeps a known fill byte in all uninitialised
// memory, and compares each load with it. A byte that differs has been written by uninstrumented code, and is
// unpoisoned. child/stock/memory/fills.c has the other half.
#include "clangplug/pass/passes.h"

using namespace llvm;

namespace sanshift {
namespace {

class Filler {
  const DataLayout &Layout;
  FunctionCallee ForLoad, ForPoison, ForHandPoison, ClearParameters;

  // The call is marked nosanitize, so that MSan does not instrument it.
  static Value *call(IRBuilder<> &B, FunctionCallee Callee, ArrayRef<Value *> Arguments) {
    CallInst *Call = B.CreateCall(Callee, Arguments);
    Call->setDoesNotThrow();
    leaveUnchecked(Call);
    return Call;
  }

  static bool isOrdinary(const Value *Address) { return Address->getType()->getPointerAddressSpace() == 0; }

  Value *sizeOf(IRBuilder<> &B, Type *Of) const { return B.getInt64(Layout.getTypeStoreSize(Of)); }

  void refillAfter(Instruction &I, Value *Address, function_ref<Value *(IRBuilder<> &)> Size) {
    Instruction *Next = I.getNextNode();
    // The entry block's allocas must stay together, or they would become dynamic.
    while (isa<AllocaInst>(Next))
      Next = Next->getNextNode();
    IRBuilder<> B(Next);
    if (isOrdinary(Address))
      call(B, ForPoison, {Address, B.CreateZExtOrTrunc(Size(B), B.getInt64Ty())});
  }

  void refillVariable(Instruction &After, AllocaInst &Variable) {
    refillAfter(After, &Variable, [&](IRBuilder<> &B) {
      return B.CreateMul(B.getInt64(Layout.getTypeAllocSize(Variable.getAllocatedType())),
                         B.CreateZExtOrTrunc(Variable.getArraySize(), B.getInt64Ty()));
    });
  }

  void unpoisonIfWritten(Instruction &Before, Value *Address, Type *Of) {
    IRBuilder<> B(&Before);
    if (!isOrdinary(Address))
      return;
    // This load makes MSan check that the pointer itself is initialised. The pointer that the runtime returns always
    // counts as initialised.
    B.CreateLoad(B.getInt8Ty(), Address);
    Value *From = call(B, ForLoad, {Address, sizeOf(B, Of)});
    if (auto *Load = dyn_cast<LoadInst>(&Before); Load && Load->isSimple())
      Load->setOperand(0, From);
  }

  void visitCall(CallInst &Call) {
    StringRef Name = calleeName(Call);
    auto *Intrinsic = dyn_cast<IntrinsicInst>(&Call);
    if (Intrinsic && Intrinsic->getIntrinsicID() == Intrinsic::lifetime_start) {
      if (AllocaInst *Variable = findAllocaForValue(Call.getArgOperand(Call.arg_size() - 1)))
        refillVariable(Call, *Variable);
    } else if (Name.starts_with("__sanitizer_dtor_callback")) {
      refillAfter(Call, Call.getArgOperand(0),
                  [&](IRBuilder<> &B) { return Call.arg_size() > 1 ? Call.getArgOperand(1) : B.getInt64(8); });
    } else if (Name == "__msan_poison" || Name == "__msan_allocated_memory" || Name == "__msan_poison_stack" ||
               Name == "__msan_partial_poison") {
      IRBuilder<> B(Call.getNextNode());
      Value *Size = B.CreateZExtOrTrunc(Call.getArgOperand(Call.arg_size() - 1), B.getInt64Ty());
      call(B, ForHandPoison, {Call.getArgOperand(0), Size});
    } else if (Name == "__msan_check_mem_is_initialized") {
      IRBuilder<> B(&Call);
      call(B, ForLoad, {Call.getArgOperand(0), Call.getArgOperand(1)});
    }
  }

  // MSan passes the shadow of arguments in thread-local storage, which an uninstrumented caller does not write. It is
  // cleared on entry, or a later call from such a caller would seem to pass the old, uninitialised values.
  void forgetParameters(Function &F) {
    uint64_t Words = 0;
    bool HasShadow = false;
    for (Argument &A : F.args()) {
      Words += (Layout.getTypeAllocSize(A.hasByValAttr() ? A.getParamByValType() : A.getType()) + 7) / 8;
      HasShadow |= A.hasByValAttr() || !A.hasAttribute(Attribute::NoUndef);
    }
    constexpr uint64_t MostWords = 100;
    IRBuilder<> B(&*F.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    if (HasShadow)
      call(B, ClearParameters, {B.getInt64(std::min(Words, MostWords))});
  }

public:
  explicit Filler(Module &M) : Layout(M.getDataLayout()) {
    IRBuilder<> B(M.getContext());
    ForLoad = M.getOrInsertFunction("__sanshift_for_load", B.getPtrTy(), B.getPtrTy(), B.getInt64Ty());
    ForPoison = M.getOrInsertFunction("__sanshift_for_poison", B.getVoidTy(), B.getPtrTy(), B.getInt64Ty());
    ForHandPoison = M.getOrInsertFunction("__sanshift_for_hand_poison", B.getVoidTy(), B.getPtrTy(), B.getInt64Ty());
    ClearParameters = M.getOrInsertFunction("__msan_unpoison_param", B.getVoidTy(), B.getInt64Ty());
  }

  void run(Function &F) {
    for (Instruction *I : to_vector(make_pointer_range(instructions(F)))) {
      if (I->hasMetadata(LLVMContext::MD_nosanitize) && !isa<CallInst>(I))
        continue;
      if (auto *Load = dyn_cast<LoadInst>(I))
        unpoisonIfWritten(*Load, Load->getPointerOperand(), Load->getType());
      else if (auto *Store = dyn_cast<StoreInst>(I); Store && !Store->isAtomic())
        refillAfter(*Store, Store->getPointerOperand(),
                    [&](IRBuilder<> &B) { return sizeOf(B, Store->getValueOperand()->getType()); });
      else if (auto *Variable = dyn_cast<AllocaInst>(I))
        refillVariable(*Variable, *Variable);
      else if (auto *Call = dyn_cast<CallInst>(I))
        visitCall(*Call);
    }
    forgetParameters(F);
  }
};

} // namespace

void keepFills(Module &M) {
  Filler Fills(M);
  for (Function &F : M)
    if (!F.isDeclaration() && F.hasFnAttribute(Attribute::SanitizeMemory) && !F.hasFnAttribute(Attribute::Naked))
      Fills.run(F);
}

} // namespace sanshift
