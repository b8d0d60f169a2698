// Line and branch coverage, for the inspecting variant. A segment is code that always runs as a whole: a basic block,
// cut after each call. Each segment and each edge out of a branch gets a flag in the coverage map, and a note of its
// source lines.
#include "clangplug/pass/passes.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Support/Path.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace sanshift {
namespace {

struct Segment {
  Instruction *Before;
  SmallSetVector<std::pair<const DISubprogram *, unsigned>, 4> Lines;
};

// A call may never return, and so ends a segment.
bool endsSegment(const Instruction &I) {
  const auto *Call = dyn_cast<CallInst>(&I);
  return Call && !isa<IntrinsicInst>(Call) && !Call->isMustTailCall();
}

std::vector<Segment> findSegments(Function &F) {
  std::vector<Segment> All;
  for (BasicBlock &Block : F) {
    bool Begins = true;
    for (auto At = Block.getFirstNonPHIOrDbgOrAlloca(); At != Block.end(); ++At) {
      if (Begins)
        All.push_back({&*At, {}});
      Begins = endsSegment(*At);
      if (isa<UnreachableInst>(*At) || At->isLifetimeStartOrEnd() || At->isDebugOrPseudoInst())
        continue;
      for (const DILocation *Place = At->getDebugLoc().get(); Place; Place = Place->getInlinedAt()) {
        const DISubprogram *Owner = Place->getScope()->getSubprogram();
        if (Place->getLine() && Place->getFilename() == Owner->getFilename())
          All.back().Lines.insert({Owner, Place->getLine()});
      }
    }
  }
  erase_if(All, [](const Segment &S) { return S.Lines.empty(); });
  return All;
}

// A conditional branch or a switch. Edges holds the first instruction on each edge out of it.
struct BranchSite {
  const DISubprogram *Owner;
  unsigned Line, Ordinal; // among the branches of that line
  SmallVector<Instruction *, 2> Edges;
};

std::vector<BranchSite> findBranches(Function &F) {
  SplitAllCriticalEdges(F, CriticalEdgeSplittingOptions().setMergeIdenticalEdges());
  std::vector<BranchSite> All;
  DenseMap<std::pair<const DILocation *, unsigned>, unsigned> Ordinals;
  for (BasicBlock &Block : F) {
    const DILocation *Place = Block.getTerminator()->getDebugLoc().get();
    if (!isa<BranchInst, SwitchInst>(Block.getTerminator()) || !Place || !Place->getLine())
      continue;
    BranchSite One = {Place->getScope()->getSubprogram(), Place->getLine(), 0, {}};
    for (BasicBlock *Next : SmallSetVector<BasicBlock *, 4>(succ_begin(&Block), succ_end(&Block)))
      if (Instruction *First = &*Next->getFirstNonPHIOrDbgOrAlloca(); !isa<UnreachableInst>(First))
        One.Edges.push_back(First);
    if (One.Edges.size() > 1 && Place->getFilename() == One.Owner->getFilename()) {
      One.Ordinal = Ordinals[{Place->getInlinedAt(), One.Line}]++;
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
  std::vector<Segment> Segments = findSegments(F);
  if (Segments.empty())
    return nullptr;
  std::vector<BranchSite> Branches = findBranches(F);
  uint64_t Count = Segments.size(), Next = 0;
  for (const BranchSite &One : Branches)
    Count += One.Edges.size();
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
  for (const Segment &S : Segments) {
    for (auto [Owner, Line] : S.Lines)
      Introduce(Owner);
    Notes << 'c';
    for (auto [Owner, Line] : S.Lines)
      Notes << ' ' << Numbers[Owner] << ' ' << Line;
    Notes << '\n';
    Flag(S.Before);
  }
  for (const BranchSite &One : Branches) {
    Introduce(One.Owner);
    Notes << "b " << Numbers[One.Owner] << ' ' << One.Line << ' ' << One.Ordinal << ' ' << One.Edges.size() << '\n';
    for_each(One.Edges, Flag);
  }
  return Flags;
}

} // namespace sanshift
