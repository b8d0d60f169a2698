// Counts a module's functions with and without checks, which `sanshift build` and `sanshift doctor` print. It runs for
// the inspecting variant only. internal/bundle/notes describes the format.
#include "clangplug/pass/passes.h"

#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace sanshift {
namespace {

bool getsChecks(const Function &F) {
  return F.hasFnAttribute(Attribute::SanitizeAddress) && !F.hasFnAttribute(Attribute::DisableSanitizerInstrumentation);
}

// Whether the lack of checks matters. clang emits some helpers without checks, but those access no memory.
bool missesChecks(const Function &F) {
  return !F.getName().ends_with(".resolver") && any_of(instructions(F), [](const Instruction &I) {
    return isa<LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst, MemIntrinsic>(I);
  });
}

} // namespace

void countFunctions(Module &M) {
  std::vector<GlobalValue *> Pieces;
  auto Note = [&](const Twine &Line, Comdat *SectionGroup) {
    Constant *Text = ConstantDataArray::getString(M.getContext(), (Line + "\n").str(), false);
    Pieces.push_back(addToSection(M, "sanshift_function_counts", Text, true, SectionGroup));
  };
  Note("m " + toHex(M.getSourceFileName()), nullptr);
  unsigned Checked = 0, Unchecked = 0;
  for (Function &F : M) {
    if (F.isDeclarationForLinker() || F.getName().starts_with("__sanshift_") || !(getsChecks(F) || missesChecks(F)))
      continue;
    // An inline function counts for whichever copy the linker keeps.
    if (F.hasComdat())
      Note(getsChecks(F) ? "f 1 0" : "f 0 1", F.getComdat());
    else
      ++(getsChecks(F) ? Checked : Unchecked);
  }
  Note("f " + Twine(Checked) + " " + Twine(Unchecked), nullptr);
  appendToUsed(M, Pieces);
}

} // namespace sanshift
