// The pass plugin. At compile time it only embeds the optimised bitcode. Each
// variant is made from that later: coverage first, so that all variants number
// their edges alike, then ASan's pass, whose output is lowered for the store.
#pragma once

#include "child/abi/control.h"
#include "clangplug/pass/releases.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"

#include <map>

namespace sanshift {

enum class Checks {
  None,
  Stock,     // ASan's own
  Shadow,    // inline, against the shadow
  Calls,     // a call for each access
  Token,     // inline, exact to the byte
  TokenLite, // inline, exact to the word
  Library,   // inline, for whichever store the program has
};

// The module flag for -fsanitize-recover.
constexpr const char *RecoverFlag = "sanshift.recover";
// The module flag for -fsanitize-address-use-after-return=never.
constexpr const char *RealFramesFlag = "sanshift.real-frames";

constexpr const char *EdgeSection = "sanshift_edges";

// A load or store that ASan's pass wants checked.
struct Access {
  llvm::CallInst *Call; // the pass's callback
  llvm::Value *Base;
  int64_t Offset;
  uint64_t Size;
  uint64_t Alignment; // as the code claims it
  bool Write;

  int64_t end() const { return Offset + static_cast<int64_t>(Size); }
};

// Accesses near one base that a single inline test can clear.
using Group = llvm::SmallVector<Access, 2>;

// One load from the shadow covers eight granules, wherever so many bytes begin.
constexpr uint64_t MaxInlineSize = 56;

// Offsets from a base.
struct Span {
  int64_t Begin, End;

  uint64_t size() const { return End - Begin; }
  Span inGranules() const { return {Begin & -GRANULE, (End + GRANULE - 1) & -GRANULE}; }
};

inline Span spanOf(const Group &Members) {
  Span S = {Members.front().Offset, Members.front().end()};
  for (const Access &A : Members)
    S = {std::min(S.Begin, A.Offset), std::max(S.End, A.end())};
  return S;
}

// Adds bytes to a section whose pieces the linker joins without gaps.
inline llvm::GlobalVariable *addToSection(llvm::Module &M, llvm::StringRef Section, llvm::Constant *Bytes,
                                          bool ReadOnly, llvm::Comdat *Group) {
  auto *Piece =
      new llvm::GlobalVariable(M, Bytes->getType(), ReadOnly, llvm::GlobalValue::PrivateLinkage, Bytes, "piece");
  Piece->setSection(Section);
  Piece->setAlignment(llvm::Align(1));
  Piece->setComdat(Group);
  leaveUnchecked(Piece);
  return Piece;
}

inline llvm::GlobalVariable *makeCounters(llvm::Module &M, uint64_t Count, llvm::Comdat *Group) {
  auto *Type = llvm::ArrayType::get(llvm::Type::getInt8Ty(M.getContext()), Count);
  return addToSection(M, EdgeSection, llvm::Constant::getNullValue(Type), false, Group);
}

// For the inspecting variant. The notes are read by internal/bundle/notes.
llvm::GlobalVariable *flagLines(llvm::Function &F, llvm::raw_ostream &Notes);
void logComparisons(llvm::Function &F, llvm::raw_ostream &Notes);
void takeCensus(llvm::Module &M);

// assembly.cpp
std::string assemblyOf(const llvm::Module &M);
std::map<std::string, std::string> includedFiles(const llvm::Module &M, llvm::StringRef Assembly,
                                                 const std::vector<std::string> &Folders);

void embed(llvm::Module &M);
void addCoverage(llvm::Module &M);
void fillCharacterArrays(llvm::Module &M);
void keepFills(llvm::Module &M);

// libfuzzer.cpp
void addGuidance(llvm::Module &M, llvm::ModuleAnalysisManager &AM);
// Whether it is one of the callbacks that addGuidance makes. Those touch none of the program's memory, and return.
bool guidesLibFuzzer(const llvm::Instruction &I);
void lowerGuidance(llvm::Function &F, Checks Mode);

// callees.cpp
using FunctionSet = llvm::DenseSet<const llvm::Function *>;
// Whether the linker or the loader may choose a definition from other source.
bool mayBeReplaced(const llvm::GlobalValue &Symbol, Checks Mode);
// Whether a call goes to a function of libc that returns, and is given none of the program's to call.
bool isPlainLibcCall(const llvm::CallBase &Call);
// The functions made only of harmless instructions and of calls to one another.
FunctionSet harmlessFunctions(llvm::Module &M, Checks Mode, llvm::function_ref<bool(llvm::Instruction &)> IsHarmless);

// tables.cpp
void exemptConstantTables(llvm::Module &M, llvm::FunctionAnalysisManager &Analyses, Checks Mode);

// accesses.cpp
// The functions that leave all poison as it is.
FunctionSet quietFunctions(llvm::Module &M, Checks Mode);
std::optional<Access> parseAccess(llvm::Instruction &I);
bool mayPoison(llvm::Instruction &I, const FunctionSet &Quiet);
void pruneAccesses(llvm::Function &F, const FunctionSet &Quiet);
std::vector<Group> collectAccesses(llvm::Function &F, const FunctionSet &Quiet, bool Merge);

// ranges.cpp
void checkLoopsByRange(llvm::Function &F);

// anchors.cpp
using Anchors = llvm::DenseMap<const Group *, llvm::Value *>;
Anchors placeAnchors(llvm::Function &F, const std::vector<Group> &Groups);

// guards.cpp
void forgetPromisedAlignment(llvm::Function &F);
void emitChecks(llvm::Function &F, const std::vector<Group> &Groups, Checks Mode, bool Recover);
void inlineSmallCopies(llvm::Function &F);

// frames.cpp
bool writesShadow(const llvm::Instruction &I);
void lowerFrames(llvm::Module &M, Checks Mode);
void startRuntimeInResolvers(llvm::Module &M);

// jumps.cpp
void reopenScopes(llvm::Function &F);
void refineNoReturn(llvm::Module &M, Checks Mode);

inline const llvm::Function *calleeOf(const llvm::Instruction &I) {
  const auto *Call = llvm::dyn_cast<llvm::CallBase>(&I);
  return Call ? Call->getCalledFunction() : nullptr;
}

inline llvm::StringRef calleeName(const llvm::Instruction &I) { return calleeOf(I) ? calleeOf(I)->getName() : ""; }

inline std::vector<llvm::Instruction *> instructionsWhere(llvm::Function &F,
                                                          llvm::function_ref<bool(const llvm::Instruction &)> Wanted) {
  std::vector<llvm::Instruction *> Found;
  for (llvm::Instruction &I : llvm::instructions(F))
    if (Wanted(I))
      Found.push_back(&I);
  return Found;
}

// Calls a function of the runtime that takes integers and returns nothing.
inline llvm::CallInst *callRuntime(llvm::IRBuilder<> &B, llvm::StringRef Name,
                                   llvm::ArrayRef<llvm::Value *> Arguments) {
  llvm::SmallVector<llvm::Type *> Types;
  for (llvm::Value *Argument : Arguments)
    Types.push_back(Argument->getType());
  llvm::FunctionCallee Callee =
      B.GetInsertBlock()->getModule()->getOrInsertFunction(Name, llvm::FunctionType::get(B.getVoidTy(), Types, false));
  llvm::cast<llvm::Function>(Callee.getCallee())->setDSOLocal(true);
  llvm::CallInst *Call = B.CreateCall(Callee, Arguments);
  Call->setDoesNotThrow();
  return Call;
}

// Loads a word that the runtime defines in the same file.
inline llvm::LoadInst *loadRuntimeWord(llvm::IRBuilder<> &B, llvm::StringRef Name, bool Volatile = false) {
  llvm::Module *M = B.GetInsertBlock()->getModule();
  auto *Variable = llvm::cast<llvm::GlobalVariable>(M->getOrInsertGlobal(Name, B.getInt64Ty()));
  Variable->setDSOLocal(true);
  return B.CreateLoad(B.getInt64Ty(), Variable, Volatile);
}

} // namespace sanshift
