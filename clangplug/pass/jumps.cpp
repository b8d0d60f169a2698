// What happens to the stack's poison when frames are left without returning.
//
// Before any call that does not return, ASan wipes the redzones of the whole
// stack, and then misses overflows in the frames that live on. We drop the wipe
// where each way out of the callee is one that the runtime follows exactly.
#include "clangplug/pass/passes.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace sanshift {
namespace {

// The runtime replaces longjmp, and sees each landing pad being entered. exit
// and abort are not among these: they run the program's handlers, which may jump.
bool isFollowedJump(const Function &Callee) {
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

bool isWipe(const Instruction *I) { return I && calleeName(*I) == "__asan_handle_no_return"; }

// Whether an instruction, leaving aside its callee's body, abandons no frame
// unseen. Assumes that no signal handler or allocator does so behind its back.
bool leavesNoFrameUnseen(Instruction &I) {
  auto *Call = dyn_cast<CallBase>(&I);
  if (!Call || guidesLibFuzzer(I))
    return true;
  // This call has a wipe of its own, unless the linker picks an unchecked copy of the function.
  if (isWipe(previousReal(I)) && I.getFunction()->hasExactDefinition())
    return true;
  if (auto *Assembly = dyn_cast<InlineAsm>(Call->getCalledOperand()))
    return Assembly->getAsmString().empty();
  const Function *Callee = Call->getCalledFunction();
  if (!Callee)
    return false;
  if (Callee->isIntrinsic())
    return !Call->doesNotReturn() && !Callee->getName().starts_with("llvm.eh.return");
  return Callee->getName().starts_with("__asan_") || Callee->getName().starts_with("__sanshift_") ||
         Callee->getName() == "__clang_call_terminate" || isFollowedJump(*Callee) || preparesException(*Callee) ||
         isPlainLibcCall(*Call);
}

// Other modules learn at link time, from this symbol, that a function needs no wipe.
GlobalVariable *followedMark(Function &F) {
  Module &M = *F.getParent();
  Type *Byte = Type::getInt8Ty(M.getContext());
  auto *Mark = cast<GlobalVariable>(M.getOrInsertGlobal(("__sanshift_followed." + F.getName()).str(), Byte));
  Mark->setLinkage(F.isDeclaration() ? GlobalValue::ExternalWeakLinkage : GlobalValue::WeakAnyLinkage);
  Mark->setVisibility(GlobalValue::HiddenVisibility);
  Mark->setDSOLocal(!F.isDeclaration());
  if (!F.isDeclaration())
    Mark->setInitializer(ConstantInt::get(Byte, 0));
  return Mark;
}

void refineWipe(Instruction &Wipe, const FunctionSet &Followed) {
  auto *Call = dyn_cast<CallBase>(nextReal(Wipe));
  Function *Callee = Call && Call->doesNotReturn() ? Call->getCalledFunction() : nullptr;
  if (!Callee || Callee->isIntrinsic())
    return;
  if (isFollowedJump(*Callee) || Followed.contains(Callee)) {
    Wipe.eraseFromParent();
  } else if (Callee->isDeclaration()) {
    Value *Unknown = IRBuilder<>(&Wipe).CreateIsNull(followedMark(*Callee));
    moveBefore(Wipe, SplitBlockAndInsertIfThen(Unknown, &Wipe, false));
  }
}

// The child of a vfork, and a cancelled thread, leave frames behind unseen.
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

// A longjmp may lead back into a block that has ended. ASan's wipe lets its
// variables be used again, so without the wipe their scopes must begin anew.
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
  FunctionSet Followed = harmlessFunctions(M, Mode, leavesNoFrameUnseen);
  for (Function &F : M) {
    if (F.doesNotReturn() && F.hasExternalLinkage() && Followed.contains(&F))
      followedMark(F);
    // In any other function, a wipe is the program's own.
    if (F.hasFnAttribute(Attribute::SanitizeAddress))
      for (Instruction *Wipe : instructionsWhere(F, [](const Instruction &I) { return isWipe(&I); }))
        refineWipe(*Wipe, Followed);
    for (Instruction *Call : instructionsWhere(F, resumesAboveDeadFrames)) {
      IRBuilder<> B(onSecondReturn(*Call));
      callRuntime(B, "__sanshift_clear_below", {B.CreatePtrToInt(stackPointer(B), B.getInt64Ty())});
    }
  }
}

} // namespace sanshift
