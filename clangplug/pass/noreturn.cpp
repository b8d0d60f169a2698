// Keeps the stack's redzones across calls that do not return.
//
// Before such a call, ASan unpoisons the whole stack by __asan_handle_no_return, and from then on misses overflows in
// the frames that live on. We drop that call if the callee can only leave by a tracked jump: a longjmp or an exception,
// for which the runtime unpoisons exactly the frames that are left.
#include "clangplug/pass/passes.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace sanshift {
namespace {

// The runtime intercepts longjmp, and sees each landing pad being entered. exit and abort are not tracked: they run the
// program's handlers, which may jump.
bool isTrackedJump(const Function &Callee) {
  static const StringSet<> Names = {"longjmp",
                                    "_longjmp",
                                    "siglongjmp",
                                    "__longjmp_chk",
                                    "_Unwind_Resume",
                                    "__cxa_throw",
                                    "__cxa_rethrow",
                                    "__cxa_bad_cast",
                                    "__cxa_bad_typeid",
                                    "__cxa_throw_bad_array_new_length",
                                    "_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE"};
  StringRef Name = Callee.getName();
  return Callee.isDeclarationForLinker() &&
         (Names.contains(Name) || (Name.starts_with("_ZSt") && Name.contains("__throw_")));
}

// The parts of the C++ library that it takes to make an exception and its message.
bool preparesException(const Function &Callee) {
  StringRef Name = Callee.getName();
  if (!Callee.isDeclarationForLinker())
    return false;
  if (!Name.consume_front("_ZNSt") && !Name.consume_front("_ZNKSt"))
    return Name == "__cxa_allocate_exception" || Name == "__cxa_free_exception";
  static constexpr StringLiteral Classes[] = {"7__cxx1112basic_stringI", "9exception",         "11logic_error",
                                              "12domain_error",          "16invalid_argument", "12length_error",
                                              "12out_of_range",          "13runtime_error",    "14overflow_error",
                                              "11range_error",           "15underflow_error"};
  return any_of(Classes, [&](StringRef Class) { return Name.starts_with(Class); });
}

bool isUnpoisonCall(const Instruction *I) { return I && calleeName(*I) == "__asan_handle_no_return"; }

// Whether an instruction cannot abandon frames without the runtime's knowledge. A call of the program's own function
// gives false, and is judged by that function's body. Assumes that no signal handler or allocator jumps by other means.
bool leavesFramesTracked(Instruction &I) {
  auto *Call = dyn_cast<CallBase>(&I);
  if (!Call || isCoverageCallback(I) || isUndefinedHandler(I))
    return true;
  // This call unpoisons the stack itself, unless the linker picks an unchecked copy of the function that holds it.
  if (isUnpoisonCall(previousNonDebug(I)) && I.getFunction()->hasExactDefinition())
    return true;
  if (auto *Assembly = dyn_cast<InlineAsm>(Call->getCalledOperand()))
    return Assembly->getAsmString().empty();
  const Function *Callee = Call->getCalledFunction();
  if (!Callee)
    return false;
  if (Callee->isIntrinsic())
    return !Call->doesNotReturn() && !Callee->getName().starts_with("llvm.eh.return");
  return Callee->getName().starts_with("__asan_") || Callee->getName().starts_with("__sanshift_") ||
         Callee->getName() == "__clang_call_terminate" || isTrackedJump(*Callee) || preparesException(*Callee) ||
         isPlainLibcCall(*Call);
}

// A weak symbol that is defined if the function leaves only by tracked jumps. Callers in other modules test its
// address, and skip the unpoisoning if it is not null.
GlobalVariable *trackedMarker(Function &F) {
  Module &M = *F.getParent();
  Type *Byte = Type::getInt8Ty(M.getContext());
  auto *Mark = cast<GlobalVariable>(M.getOrInsertGlobal(("__sanshift_tracked." + F.getName()).str(), Byte));
  Mark->setLinkage(F.isDeclaration() ? GlobalValue::ExternalWeakLinkage : GlobalValue::WeakAnyLinkage);
  Mark->setVisibility(GlobalValue::HiddenVisibility);
  Mark->setDSOLocal(!F.isDeclaration());
  if (!F.isDeclaration())
    Mark->setInitializer(ConstantInt::get(Byte, 0));
  return Mark;
}

void refineUnpoisonCall(Instruction &Unpoison, const FunctionSet &Tracked) {
  auto *Call = dyn_cast<CallBase>(nextNonDebug(Unpoison));
  Function *Callee = Call && Call->doesNotReturn() ? Call->getCalledFunction() : nullptr;
  if (!Callee || Callee->isIntrinsic())
    return;
  if (isTrackedJump(*Callee) || Tracked.contains(Callee)) {
    Unpoison.eraseFromParent();
  } else if (Callee->isDeclaration()) {
    Value *Unknown = IRBuilder<>(&Unpoison).CreateIsNull(trackedMarker(*Callee));
    moveBefore(Unpoison, SplitBlockAndInsertIfThen(Unknown, &Unpoison, false));
  }
}

// Whether the call returns a second time, with abandoned frames below it that the runtime has not seen: those of a
// vfork's child, or of a cancelled thread.
bool resumesAboveDeadFrames(const Instruction &I) {
  auto RegistersCleanup = [](const Instruction &Other) { return calleeName(Other) == "__pthread_register_cancel"; };
  return isa<CallInst>(I) && (calleeName(I) == "vfork" || (calleeName(I) == "__sigsetjmp" &&
                                                           any_of(instructions(I.getFunction()), RegistersCleanup)));
}

bool isSetjmp(const Instruction &I) {
  return isa<CallInst>(I) && cast<CallInst>(I).canReturnTwice() && calleeName(I).ends_with("setjmp") &&
         I.getType()->isIntegerTy();
}

bool beginsScope(const Instruction &I) {
  return isa<IntrinsicInst>(I) && cast<IntrinsicInst>(I).getIntrinsicID() == Intrinsic::lifetime_start;
}

// Returns a place that runs only when a call returns for the second time.
Instruction *onSecondReturn(Instruction &Call) {
  Instruction *Next = Call.getNextNode();
  return SplitBlockAndInsertIfThen(IRBuilder<>(Next).CreateIsNotNull(&Call), Next, false);
}

} // namespace

// A longjmp may lead back into a scope that has ended, whose variables are poisoned. ASan's unpoisoning of the whole
// stack would hide that. Without it, the scopes around a setjmp must begin again when it returns a second time.
void reopenScopes(Function &F) {
  for (Instruction *Setjmp : instructionsWhere(F, isSetjmp)) {
    DominatorTree Dominators(F);
    std::vector<Instruction *> Scopes =
        instructionsWhere(F, [&](const Instruction &I) { return beginsScope(I) && Dominators.dominates(&I, Setjmp); });
    if (Scopes.empty())
      continue;
    Instruction *Again = onSecondReturn(*Setjmp);
    for (Instruction *Scope : Scopes)
      Scope->clone()->insertInto(Again->getParent(), Again->getIterator());
  }
}

void refineNoReturn(Module &M, Checks Mode) {
  FunctionSet Tracked = functionsMadeOf(M, Mode, leavesFramesTracked);
  for (Function &F : M) {
    if (F.doesNotReturn() && F.hasExternalLinkage() && Tracked.contains(&F))
      trackedMarker(F);
    // In an unchecked function, the program itself has called __asan_handle_no_return.
    if (F.hasFnAttribute(Attribute::SanitizeAddress))
      for (Instruction *Unpoison : instructionsWhere(F, [](const Instruction &I) { return isUnpoisonCall(&I); }))
        refineUnpoisonCall(*Unpoison, Tracked);
    for (Instruction *Call : instructionsWhere(F, resumesAboveDeadFrames)) {
      IRBuilder<> B(onSecondReturn(*Call));
      callRuntime(B, "__sanshift_clear_below", {B.CreatePtrToInt(stackPointer(B), B.getInt64Ty())});
    }
  }
}

} // namespace sanshift
