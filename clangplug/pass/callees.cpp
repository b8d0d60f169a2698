// What can be known of a callee. Attributes such as `pure` may be wrong in a buggy program, so a callee is judged by
// its body, or else by a name that belongs to libc.
#include "clangplug/pass/passes.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;

namespace sanshift {

bool mayBeReplaced(const GlobalValue &Symbol, Checks Mode) {
  return Symbol.isDeclarationForLinker() || Symbol.isInterposable() ||
         (Mode == Checks::Library && !Symbol.isDSOLocal());
}

bool isPlainLibcCall(const CallBase &Call) {
  const Function *Callee = Call.getCalledFunction();
  if (!Callee || !Callee->isDeclarationForLinker() || Call.doesNotReturn())
    return false;
  StringRef Name = Callee->getName();
  if (Name == "__errno_location" || Name == "strerror" || Name.starts_with("__ctype_"))
    return true;
  if (Name.starts_with("__") && Name.ends_with("_chk"))
    Name = Name.drop_front(2).drop_back(4);
  static const TargetLibraryInfoImpl Library{Triple(Callee->getParent()->getTargetTriple())};
  LibFunc Which{};
  return Library.getLibFunc(Name, Which) && Which != LibFunc_qsort;
}

bool isUndefinedHandler(const Instruction &I) {
  return calleeName(I).starts_with("__ubsan_handle_") && calleeOf(I)->isDeclaration();
}

FunctionSet functionsMadeOf(Module &M, Checks Mode, function_ref<bool(Instruction &)> IsAllowed) {
  FunctionSet Passing;
  DenseMap<const Function *, SmallVector<const Function *>> Callers;
  SmallVector<const Function *> Failing;
  for (Function &F : M) {
    if (mayBeReplaced(F, Mode))
      continue;
    Passing.insert(&F);
    for (Instruction &I : instructions(F)) {
      if (IsAllowed(I))
        continue;
      const Function *Callee = calleeOf(I);
      if (!Callee || mayBeReplaced(*Callee, Mode)) {
        Failing.push_back(&F);
        break;
      }
      Callers[Callee].push_back(&F);
    }
  }
  while (!Failing.empty())
    if (const Function *F = Failing.pop_back_val(); Passing.erase(F))
      append_range(Failing, Callers[F]);
  return Passing;
}

} // namespace sanshift
