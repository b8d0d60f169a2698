// Line coverage and the graph of control, for the inspecting variant. A segment is code that always runs as a whole.
// Each gets a flag in the coverage map, and notes of its source lines, of the segments that may follow it, and of the
// symbols that it refers to. internal/bundle/notes has the format.
#include "clangplug/pass/inspect.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Support/Path.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace sanshift {
namespace {

struct Segment {
  Instruction *Before;
  SmallSetVector<std::pair<const DISubprogram *, unsigned>, 4> Lines;
  References Symbols;
};

// A call may never return.
bool endsSegment(const Instruction &I) {
  const auto *Call = dyn_cast<CallInst>(&I);
  return Call && !isa<IntrinsicInst>(Call) && !Call->isMustTailCall();
}

// After such an instruction, the segment ends with its line. A plain use of a local variable cannot fail.
bool mayCrash(const Instruction &I) {
  if (const Value *Pointer = getLoadStorePointerOperand(&I))
    return !isa<AllocaInst, GlobalVariable>(Pointer);
  return I.isIntDivRem() || (I.mayReadOrWriteMemory() && !I.isLifetimeStartOrEnd() && !I.isDebugOrPseudoInst());
}

unsigned lineOf(const Instruction &I) {
  bool IsCode = !isa<UnreachableInst>(I) && !I.isLifetimeStartOrEnd() && !I.isDebugOrPseudoInst();
  return IsCode && I.getDebugLoc() ? I.getDebugLoc().getLine() : 0;
}

class Segments {
  // The first and the last of each block.
  DenseMap<const BasicBlock *, std::pair<unsigned, unsigned>> Ends;

  void split(BasicBlock &Block) {
    Ends[&Block].first = All.size();
    bool Begins = true, IsInTailCall = false;
    std::optional<unsigned> RiskyLine;
    for (auto At = Block.getFirstNonPHIOrDbgOrAlloca(); At != Block.end(); ++At) {
      if (!IsInTailCall && (Begins || (RiskyLine && lineOf(*At) && lineOf(*At) != *RiskyLine))) {
        All.push_back({&*At, {}, {}});
        RiskyLine.reset();
      }
      Begins = endsSegment(*At);
      IsInTailCall |= isa<CallInst>(*At) && cast<CallInst>(*At).isMustTailCall();
      if (mayCrash(*At))
        RiskyLine = lineOf(*At);
      addReferences(*At, All.back().Symbols);
      if (isa<UnreachableInst>(*At) || At->isLifetimeStartOrEnd() || At->isDebugOrPseudoInst())
        continue;
      for (const DILocation *Place = At->getDebugLoc().get(); Place; Place = Place->getInlinedAt()) {
        const DISubprogram *Owner = Place->getScope()->getSubprogram();
        if (Place->getLine() && Place->getFilename() == Owner->getFilename())
          All.back().Lines.insert({Owner, Place->getLine()});
      }
    }
    Ends[&Block].second = All.size() - 1;
  }

public:
  std::vector<Segment> All;

  explicit Segments(Function &F) {
    SplitAllCriticalEdges(F, CriticalEdgeSplittingOptions().setMergeIdenticalEdges());
    for (BasicBlock &Block : F)
      split(Block);
    for (BasicBlock &Block : F)
      for (PHINode &Choice : Block.phis())
        for (unsigned I = 0; I < Choice.getNumIncomingValues(); I++)
          addReferences(*Choice.getIncomingValue(I), All[last(Choice.getIncomingBlock(I))].Symbols);
  }

  unsigned first(const BasicBlock *Block) const { return Ends.lookup(Block).first; }
  unsigned last(const BasicBlock *Block) const { return Ends.lookup(Block).second; }

  SmallSetVector<unsigned, 2> after(unsigned Index) const {
    const BasicBlock *Block = All[Index].Before->getParent();
    SmallSetVector<unsigned, 2> Next;
    if (Index != last(Block))
      Next.insert(Index + 1);
    else
      for (const BasicBlock *Successor : successors(Block))
        Next.insert(first(Successor));
    return Next;
  }
};

// Numbers the functions of the source, and describes each when it first comes up.
class Owners {
  DenseMap<const DISubprogram *, unsigned> Numbers;
  raw_ostream &Notes;

public:
  explicit Owners(raw_ostream &Notes) : Notes(Notes) {}

  unsigned number(const DISubprogram &Owner) {
    if (!Numbers.try_emplace(&Owner, Numbers.size()).second)
      return Numbers[&Owner];
    SmallString<128> Path(Owner.getFilename());
    if (!sys::path::is_absolute(Path))
      (Path = Owner.getDirectory()).append({"/", Owner.getFilename()});
    StringRef Name = Owner.getLinkageName().empty() ? Owner.getName() : Owner.getLinkageName();
    Notes << "f " << Owner.getLine() << ' ' << toHex(Path) << ' ' << toHex(Name) << '\n';
    if (auto Checksum = Owner.getFile() ? Owner.getFile()->getChecksum() : std::nullopt)
      Notes << "k " << Checksum->Value << '\n';
    if (Owner.isOptimized())
      Notes << "o\n";
    return Numbers[&Owner];
  }
};

void describeBranches(Function &F, const Segments &Parts, Owners &Sources, Conditions &Tests, raw_ostream &Notes) {
  DenseMap<std::pair<const DILocation *, unsigned>, unsigned> Ordinals;
  for (BasicBlock &Block : F) {
    Instruction &Branch = *Block.getTerminator();
    const DILocation *Place = Branch.getDebugLoc().get();
    if (!isa<BranchInst, SwitchInst>(Branch) || !Place || !Place->getLine())
      continue;
    SmallSetVector<BasicBlock *, 4> Ways(succ_begin(&Block), succ_end(&Block));
    Ways.remove_if([](BasicBlock *Next) { return isa<UnreachableInst>(*Next->getFirstNonPHIOrDbgOrAlloca()); });
    const DISubprogram &Owner = *Place->getScope()->getSubprogram();
    if (Ways.size() < 2 || Place->getFilename() != Owner.getFilename())
      continue;
    unsigned Number = Sources.number(Owner);
    Notes << "b " << Number << ' ' << Place->getLine() << ' ' << Ordinals[{Place->getInlinedAt(), Place->getLine()}]++
          << ' ' << Parts.last(&Block) << '\n';
    for (BasicBlock *Next : Ways) {
      Notes << "e " << Parts.first(Next);
      for (uint64_t Key : Tests.keysOf(Branch, *Next))
        Notes << ' ' << Key;
      Notes << '\n';
    }
  }
}

} // namespace

GlobalVariable *flagLines(Function &F, raw_ostream &Notes) {
  if (!F.getSubprogram()) {
    References Symbols;
    for (Instruction &I : instructions(F))
      addReferences(I, Symbols);
    describeSymbol(symbolKey(F), Symbols, Notes);
    return nullptr;
  }
  Segments Parts(F);
  Owners Sources(Notes);
  Conditions Tests(F);
  Notes << "u " << symbolKey(F) << '\n';
  for (unsigned Index = 0; Index < Parts.All.size(); Index++) {
    std::string Lines = "c";
    for (auto [Owner, Line] : Parts.All[Index].Lines)
      Lines += " " + utostr(Sources.number(*Owner)) + " " + utostr(Line);
    Notes << Lines << "\n>";
    for (unsigned Next : Parts.after(Index))
      Notes << ' ' << Next;
    Notes << '\n';
    if (!Parts.All[Index].Symbols.empty())
      describeReferences("r", Parts.All[Index].Symbols, Notes);
  }
  describeBranches(F, Parts, Sources, Tests, Notes);
  GlobalVariable *Flags = makeCounters(*F.getParent(), Parts.All.size(), F.getComdat());
  for (unsigned Index = 0; Index < Parts.All.size(); Index++) {
    IRBuilder<> B(Parts.All[Index].Before);
    leaveUnchecked(B.CreateStore(B.getInt8(1), B.CreateConstGEP1_64(B.getInt8Ty(), Flags, Index), true));
  }
  Tests.emit();
  return Flags;
}

} // namespace sanshift
