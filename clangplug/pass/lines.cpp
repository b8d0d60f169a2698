// Line coverage, for the inspecting variant. Each stretch of code that runs as a
// whole gets a flag among the edge counters, and a note of its lines.
#include "clangplug/pass/passes.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace sanshift {
namespace {

struct Stretch {
  Instruction *Before;
  SmallSetVector<std::pair<const DISubprogram *, unsigned>, 4> Lines;
};

// A call may never return, and so ends a stretch.
bool endsStretch(const Instruction &I) {
  const auto *Call = dyn_cast<CallInst>(&I);
  return Call && !isa<IntrinsicInst>(Call) && !Call->isMustTailCall();
}

std::vector<Stretch> findStretches(Function &F) {
  std::vector<Stretch> All;
  for (BasicBlock &Block : F) {
    bool Begins = true;
    for (auto At = Block.getFirstNonPHIOrDbgOrAlloca(); At != Block.end(); ++At) {
      if (Begins)
        All.push_back({&*At, {}});
      Begins = endsStretch(*At);
      if (isa<UnreachableInst>(*At) || At->isLifetimeStartOrEnd() || At->isDebugOrPseudoInst())
        continue;
      for (const DILocation *Place = At->getDebugLoc().get(); Place; Place = Place->getInlinedAt()) {
        const DISubprogram *Owner = Place->getScope()->getSubprogram();
        if (Place->getLine() && Place->getFilename() == Owner->getFilename())
          All.back().Lines.insert({Owner, Place->getLine()});
      }
    }
  }
  erase_if(All, [](const Stretch &S) { return S.Lines.empty(); });
  return All;
}

void describe(const DISubprogram &Owner, raw_ostream &Notes) {
  SmallString<128> Path(Owner.getFilename());
  if (!sys::path::is_absolute(Path))
    (Path = Owner.getDirectory()).append({"/", Owner.getFilename()});
  StringRef Name = Owner.getLinkageName().empty() ? Owner.getName() : Owner.getLinkageName();
  Notes << "f " << Owner.getLine() << ' ' << toHex(Path) << ' ' << toHex(Name) << '\n';
}

} // namespace

GlobalVariable *flagLines(Function &F, raw_ostream &Notes) {
  std::vector<Stretch> Stretches = findStretches(F);
  if (Stretches.empty())
    return nullptr;
  GlobalVariable *Flags = makeCounters(*F.getParent(), Stretches.size(), F.getComdat());
  DenseMap<const DISubprogram *, unsigned> Numbers;
  Notes << "u\n";
  for (auto [Index, S] : enumerate(Stretches)) {
    for (auto [Owner, Line] : S.Lines)
      if (Numbers.try_emplace(Owner, Numbers.size()).second)
        describe(*Owner, Notes);
    Notes << 'c';
    for (auto [Owner, Line] : S.Lines)
      Notes << ' ' << Numbers[Owner] << ' ' << Line;
    Notes << '\n';
    IRBuilder<> B(S.Before);
    B.CreateStore(B.getInt8(1), B.CreateConstGEP1_64(B.getInt8Ty(), Flags, Index), true);
  }
  return Flags;
}

} // namespace sanshift
