// What can be known of a callee. Its attributes are only the programmer's word,
// so we go by its body, or else by a name that belongs to the system.
#include "clangplug/pass/passes.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/InstIterator.h"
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

FunctionSet harmlessFunctions(Module &M, Checks Mode, function_ref<bool(Instruction &)> IsHarmless) {
  FunctionSet Harmless;
  DenseMap<const Function *, SmallVector<const Function *>> Callers;
  SmallVector<const Function *> Harmful;
  for (Function &F : M) {
    if (mayBeReplaced(F, Mode))
      continue;
    Harmless.insert(&F);
    for (Instruction &I : instructions(F)) {
      if (IsHarmless(I))
        continue;
      const Function *Callee = calleeOf(I);
      if (!Callee || mayBeReplaced(*Callee, Mode)) {
        Harmful.push_back(&F);
        break;
      }
      Callers[Callee].push_back(&F);
    }
  }
  while (!Harmful.empty())
    if (const Function *F = Harmful.pop_back_val(); Harmless.erase(F))
      append_range(Harmful, Callers[F]);
  return Harmless;
}

} // namespace sanshift
