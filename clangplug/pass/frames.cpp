// Stack frames: their poison in each store, and what happens to it when a frame
// is left without returning.
#include "clangplug/pass/passes.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace sanshift {
namespace {

// Turns each write to the shadow that derives from a value into a call. The
// shadow's base is then 0, so an address is eight times its shadow's.
void replaceShadowWrites(Instruction &Derived) {
  for (User *U : make_early_inc_range(Derived.users())) {
    auto &I = cast<Instruction>(*U);
    if (isa<BinaryOperator, IntToPtrInst>(I)) {
      replaceShadowWrites(I);
      continue;
    }
    IRBuilder<> B(&I);
    Value *Address = B.CreateShl(isa<IntToPtrInst>(Derived) ? Derived.getOperand(0) : &Derived, 3);
    StringRef Name = calleeName(I);
    uint64_t Byte = 0;
    if (auto *Store = dyn_cast<StoreInst>(&I)) {
      Value *Bytes = Store->getValueOperand();
      callRuntime(
          B, "__sanshift_mark",
          {Address, B.CreateZExt(Bytes, B.getInt64Ty()), B.getInt64(Bytes->getType()->getIntegerBitWidth() / 8)});
    } else if (Name.consume_front("__asan_set_shadow_") && !Name.getAsInteger(16, Byte)) {
      callRuntime(B, "__sanshift_paint", {Address, B.getInt64(Byte), I.getOperand(1)});
    } else {
      report_fatal_error("sanshift: ASan's pass uses the shadow in an unknown way: please report this", false);
    }
    I.eraseFromParent();
  }
}

// These end the process, or jump by a way that the runtime follows exactly.
// _exit is not among them: it may end a child that shares our memory.
bool isAccountedFor(StringRef Name) {
  static const StringSet<> Names = {"exit",
                                    "quick_exit",
                                    "abort",
                                    "__assert_fail",
                                    "__stack_chk_fail",
                                    "err",
                                    "errx",
                                    "longjmp",
                                    "_longjmp",
                                    "siglongjmp",
                                    "__longjmp_chk",
                                    "_Unwind_Resume",
                                    "_ZSt9terminatev",
                                    "_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE"};
  return Names.contains(Name) || Name.starts_with("__cxa_") || (Name.starts_with("_ZSt") && Name.contains("__throw_"));
}

// An instrumented function sees to its own jumps. Other modules learn that at
// link time, from this symbol.
GlobalVariable *instrumentedMark(Function &F) {
  Module &M = *F.getParent();
  Type *Byte = Type::getInt8Ty(M.getContext());
  auto *Mark = cast<GlobalVariable>(M.getOrInsertGlobal(("__sanshift_instrumented." + F.getName()).str(), Byte));
  Mark->setLinkage(F.isDeclaration() ? GlobalValue::ExternalWeakLinkage : GlobalValue::WeakAnyLinkage);
  Mark->setVisibility(GlobalValue::HiddenVisibility);
  Mark->setDSOLocal(!F.isDeclaration());
  if (!F.isDeclaration())
    Mark->setInitializer(ConstantInt::get(Byte, 0));
  return Mark;
}

// The child of a vfork, and a cancelled thread, leave frames behind unseen.
bool resumesAboveDeadFrames(const Instruction &I) {
  auto RegistersCleanup = [](const Instruction &Other) { return calleeName(Other) == "__pthread_register_cancel"; };
  return calleeName(I) == "vfork" ||
         (calleeName(I) == "__sigsetjmp" && any_of(instructions(I.getFunction()), RegistersCleanup));
}

} // namespace

void lowerFrames(Module &M, Checks Mode) {
  GlobalVariable *Base = M.getGlobalVariable("__asan_shadow_memory_dynamic_address");
  if (!Base)
    return;
  for (User *U : make_early_inc_range(Base->users())) {
    auto *Load = cast<LoadInst>(U);
    if (Mode != Checks::Shadow)
      replaceShadowWrites(*Load);
    Load->replaceAllUsesWith(ConstantInt::get(Load->getType(), Mode == Checks::Shadow ? SHADOW_OFFSET : 0));
    Load->eraseFromParent();
  }
  Base->eraseFromParent();
}

// Before any call that does not return, ASan wipes the redzones of the whole
// stack, and then misses overflows in the frames that live on.
void refineNoReturn(Module &M) {
  std::vector<Instruction *> Wipes, Resumptions;
  for (Function &F : M) {
    if (F.doesNotReturn() && F.hasExternalLinkage() && !F.isDeclaration() &&
        F.hasFnAttribute(Attribute::SanitizeAddress))
      instrumentedMark(F);
    for (Instruction &I : instructions(F)) {
      if (calleeName(I) == "__asan_handle_no_return")
        Wipes.push_back(&I);
      else if (isa<CallInst>(I) && resumesAboveDeadFrames(I))
        Resumptions.push_back(&I);
    }
  }
  for (Instruction *Wipe : Wipes) {
    auto *Call = dyn_cast<CallBase>(Wipe->getNextNonDebugInstruction());
    Function *Callee = Call && Call->doesNotReturn() ? Call->getCalledFunction() : nullptr;
    if (!Callee || Callee->isIntrinsic())
      continue;
    if (isAccountedFor(Callee->getName()) ||
        (!Callee->isDeclaration() && Callee->hasFnAttribute(Attribute::SanitizeAddress))) {
      Wipe->eraseFromParent();
    } else if (Callee->isDeclaration()) {
      Value *Unknown = IRBuilder<>(Wipe).CreateIsNull(instrumentedMark(*Callee));
      Wipe->moveBefore(SplitBlockAndInsertIfThen(Unknown, Wipe, false));
    }
  }
  for (Instruction *Call : Resumptions) {
    Instruction *Next = Call->getNextNode();
    IRBuilder<> B(SplitBlockAndInsertIfThen(IRBuilder<>(Next).CreateIsNotNull(Call), Next, false));
    callRuntime(B, "__sanshift_clear_below", {B.CreatePtrToInt(B.CreateStackSave(), B.getInt64Ty())});
  }
}

void startRuntimeInResolvers(Module &M) {
  for (GlobalIFunc &Indirect : M.ifuncs()) {
    if (Function *Resolver = Indirect.getResolverFunction(); Resolver && !Resolver->isDeclaration()) {
      IRBuilder<> B(&*Resolver->getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
      callRuntime(B, "__sanshift_early", {});
    }
  }
}

} // namespace sanshift
