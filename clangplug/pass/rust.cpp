// rustc's bitcode has not been through clang's front end, which is what asks for checks.
#include "clangplug/pass/passes.h"

using namespace llvm;

namespace sanshift {

bool isRust(const Module &M) {
  const NamedMDNode *Producers = M.getNamedMetadata("llvm.ident");
  return Producers && any_of(Producers->operands(), [](const MDNode *Producer) {
           return cast<MDString>(Producer->getOperand(0))->getString().starts_with("rustc ");
         });
}

void adoptRust(Module &M) {
  for (Function &F : M) {
    if (F.isDeclaration() || F.hasFnAttribute(Attribute::Naked))
      continue;
    F.addFnAttr(Attribute::SanitizeAddress);
    // Branches then stay branches, which a fuzzer can tell apart.
    if (!F.hasOptNone())
      F.addFnAttr(Attribute::OptForFuzzing);
  }
}

} // namespace sanshift
