// Line coverage, for the inspecting variant. Each stretch of code that runs as a
// whole gets a flag among the edge counters, and a note of its lines. So does each way out of a branch.
#include "clangplug/pass/passes.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Support/Path.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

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

// A conditional branch or a switch. Each way out of it is taken by running an instruction.
struct Fork {
  const DISubprogram *Owner;
  unsigned Line, Turn; // among the forks of that line
  SmallVector<Instruction *, 2> Ways;
};

std::vector<Fork> findForks(Function &F) {
  SplitAllCriticalEdges(F, CriticalEdgeSplittingOptions().setMergeIdenticalEdges());
  std::vector<Fork> All;
  DenseMap<std::pair<const DILocation *, unsigned>, unsigned> Turns;
  for (BasicBlock &Block : F) {
    const DILocation *Place = Block.getTerminator()->getDebugLoc().get();
    if (!isa<BranchInst, SwitchInst>(Block.getTerminator()) || !Place || !Place->getLine())
      continue;
    Fork One = {Place->getScope()->getSubprogram(), Place->getLine(), 0, {}};
    for (BasicBlock *Next : SmallSetVector<BasicBlock *, 4>(succ_begin(&Block), succ_end(&Block)))
      if (Instruction *First = &*Next->getFirstNonPHIOrDbgOrAlloca(); !isa<UnreachableInst>(First))
        One.Ways.push_back(First);
    if (One.Ways.size() > 1 && Place->getFilename() == One.Owner->getFilename()) {
      One.Turn = Turns[{Place->getInlinedAt(), One.Line}]++;
      All.push_back(One);
    }
  }
  return All;
}

void describe(const DISubprogram &Owner, raw_ostream &Notes) {
  SmallString<128> Path(Owner.getFilename());
  if (!sys::path::is_absolute(Path))
    (Path = Owner.getDirectory()).append({"/", Owner.getFilename()});
  StringRef Name = Owner.getLinkageName().empty() ? Owner.getName() : Owner.getLinkageName();
  Notes << "f " << Owner.getLine() << ' ' << toHex(Path) << ' ' << toHex(Name) << '\n';
  if (auto Checksum = Owner.getFile() ? Owner.getFile()->getChecksum() : std::nullopt)
    Notes << "k " << Checksum->Value << '\n';
  if (Owner.isOptimized())
    Notes << "o\n";
}

} // namespace

GlobalVariable *flagLines(Function &F, raw_ostream &Notes) {
  std::vector<Stretch> Stretches = findStretches(F);
  if (Stretches.empty())
    return nullptr;
  std::vector<Fork> Forks = findForks(F);
  uint64_t Count = Stretches.size(), Next = 0;
  for (const Fork &One : Forks)
    Count += One.Ways.size();
  GlobalVariable *Flags = makeCounters(*F.getParent(), Count, F.getComdat());
  auto Flag = [&](Instruction *Before) {
    IRBuilder<> B(Before);
    B.CreateStore(B.getInt8(1), B.CreateConstGEP1_64(B.getInt8Ty(), Flags, Next++), true);
  };
  DenseMap<const DISubprogram *, unsigned> Numbers;
  auto Introduce = [&](const DISubprogram *Owner) {
    if (Numbers.try_emplace(Owner, Numbers.size()).second)
      describe(*Owner, Notes);
  };
  Notes << "u\n";
  for (const Stretch &S : Stretches) {
    for (auto [Owner, Line] : S.Lines)
      Introduce(Owner);
    Notes << 'c';
    for (auto [Owner, Line] : S.Lines)
      Notes << ' ' << Numbers[Owner] << ' ' << Line;
    Notes << '\n';
    Flag(S.Before);
  }
  for (const Fork &One : Forks) {
    Introduce(One.Owner);
    Notes << "b " << Numbers[One.Owner] << ' ' << One.Line << ' ' << One.Turn << ' ' << One.Ways.size() << '\n';
    for_each(One.Ways, Flag);
  }
  return Flags;
}

} // namespace sanshift
