// The pass plugin. sanshift-cc embeds the optimised bitcode, and `sanshift build` makes each variant from that:
// coverage first, so that all variants number their edges alike, then ASan's pass, and then our lowering of its
// callbacks for the store. With -fsanitize=address, the object's own code is lowered too. README.md has an overview.
#pragma once

#include "child/abi/control.h"
#include "clangplug/pass/releases.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/MDBuilder.h"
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

inline bool hasShadow(Checks Mode) { return Mode == Checks::Shadow || Mode == Checks::Library; }

// The module flag for -fsanitize-recover.
constexpr const char *RecoverFlag = "sanshift.recover";
// The module flags for -fsanitize-address-use-after-return=never, and for =always.
constexpr const char *RealFramesFlag = "sanshift.real-frames", *FakeFramesFlag = "sanshift.fake-frames";

constexpr const char *EdgeSection = "sanshift_edges";

// A load or store that ASan's pass wants checked.
struct Access {
  llvm::CallInst *Call; // the __asan_load or __asan_store callback
  llvm::Value *Base;
  int64_t Offset;
  uint64_t Size;
  uint64_t Alignment; // as the IR declares it, which may be wrong
  bool Write;

  int64_t end() const { return Offset + static_cast<int64_t>(Size); }
};

// Accesses near one base that a single inline test can clear.
using AccessGroup = llvm::SmallVector<Access, 2>;

// One 8-byte load from the shadow covers 64 bytes of memory, and so any 56 bytes, however they are aligned.
constexpr uint64_t MaxInlineSize = 56;

// A shared shadow index serves the fields that lie within so many bytes of its pointer. The runtime provides
// poisoned shadow for that range, where the index of a misaligned pointer is made to point.
constexpr int64_t MaxIndexOffset = ANCHOR_REACH;

// Offsets from a base.
struct Span {
  int64_t Begin, End;

  uint64_t size() const { return End - Begin; }
  Span inGranules() const { return {Begin & -GRANULE, (End + GRANULE - 1) & -GRANULE}; }
};

inline Span spanOf(const AccessGroup &Members) {
  Span S = {Members.front().Offset, Members.front().end()};
  for (const Access &A : Members)
    S = {std::min(S.Begin, A.Offset), std::max(S.End, A.end())};
  return S;
}

// Adds bytes to a section whose pieces the linker joins without gaps.
inline llvm::GlobalVariable *addToSection(llvm::Module &M, llvm::StringRef Section, llvm::Constant *Bytes,
                                          bool ReadOnly, llvm::Comdat *SectionGroup) {
  auto *Piece =
      new llvm::GlobalVariable(M, Bytes->getType(), ReadOnly, llvm::GlobalValue::PrivateLinkage, Bytes, "piece");
  Piece->setSection(Section);
  Piece->setAlignment(llvm::Align(1));
  Piece->setComdat(SectionGroup);
  leaveUnchecked(Piece);
  return Piece;
}

inline llvm::GlobalVariable *makeCounters(llvm::Module &M, uint64_t Count, llvm::Comdat *SectionGroup) {
  auto *Type = llvm::ArrayType::get(llvm::Type::getInt8Ty(M.getContext()), Count);
  return addToSection(M, EdgeSection, llvm::Constant::getNullValue(Type), false, SectionGroup);
}

// counts.cpp
void countFunctions(llvm::Module &M);

// assembly.cpp
std::string assemblyOf(const llvm::Module &M);
std::map<std::string, std::string> includedFiles(const llvm::Module &M, llvm::StringRef Assembly,
                                                 const std::vector<std::string> &Folders);

// Reads one of the SANSHIFT_PASS_* variables that the wrapper sets. It is empty if unset.
inline llvm::StringRef variable(const char *Name) {
  const char *Value = getenv(Name);
  return Value ? Value : "";
}

// embed.cpp
// Whether the module embeds its records already, as the output of `sanshift-cc -emit-llvm` does.
bool hasRecords(const llvm::Module &M);
void embed(llvm::Module &M);
void embedPreparedRecords(llvm::Module &M);
// Makes it an ordinary, unchecked module, which links without a runtime.
void dropChecks(llvm::Module &M);
// A project may call MSan's functions because of an option of its own, and so also in code that is for another runtime.
void dropMemoryInterface(llvm::Module &M);

bool isRust(const llvm::Module &M);
// Gives its functions the attributes that clang gives those of C.
void adoptRust(llvm::Module &M);

void addCoverage(llvm::Module &M);
void dirtyCharacterArrays(llvm::Module &M);
void keepFills(llvm::Module &M);

// libfuzzer.cpp
constexpr llvm::StringLiteral LibFuzzerCoverage = "inline-8bit-counters,pc-table,trace-cmp,indirect-calls,stack-depth";
// The kinds are those of -fsanitize-coverage.
void addSanitizerCoverage(llvm::Module &M, llvm::ModuleAnalysisManager &AM, llvm::StringRef Kinds);
// Whether it calls one of the callbacks of addSanitizerCoverage. They always return, and touch none of the program's
// memory.
bool isCoverageCallback(const llvm::Instruction &I);
void lowerCoverageCallbacks(llvm::Function &F, Checks Mode);

// callees.cpp
using FunctionSet = llvm::DenseSet<const llvm::Function *>;
// Whether the linker or the loader may choose another definition, whose body we cannot see.
bool mayBeReplaced(const llvm::GlobalValue &Symbol, Checks Mode);
// Whether it calls a function of libc that returns, and that takes no callback.
bool isPlainLibcCall(const llvm::CallBase &Call);
// Whether it calls one of UBSan's handlers. Those free nothing, and leave only by returning or by ending the process.
bool isUndefinedHandler(const llvm::Instruction &I);
// The functions that hold only allowed instructions and calls to other such functions.
FunctionSet functionsMadeOf(llvm::Module &M, Checks Mode, llvm::function_ref<bool(llvm::Instruction &)> IsAllowed);

// tables.cpp
void exemptConstantTables(llvm::Module &M, llvm::FunctionAnalysisManager &Analyses, Checks Mode);

// The functions that cannot poison memory, as free does.
FunctionSet nonPoisoningFunctions(llvm::Module &M, Checks Mode);
std::optional<Access> parseAccess(llvm::Instruction &I);
bool mayPoison(llvm::Instruction &I, const FunctionSet &NonPoisoning);
void pruneAccesses(llvm::Function &F, const FunctionSet &NonPoisoning);
std::vector<AccessGroup> collectAccesses(llvm::Function &F, const FunctionSet &NonPoisoning, bool Merge);

// ranges.cpp
void checkLoopsByRange(llvm::Function &F);

// shadow_indices.cpp
using ShadowIndices = llvm::DenseMap<const AccessGroup *, llvm::Value *>;
ShadowIndices shareShadowIndices(llvm::Function &F, const std::vector<AccessGroup> &Groups, Checks Mode);

// checks.cpp
void forgetPromisedAlignment(llvm::Function &F);
void emitChecks(llvm::Function &F, const std::vector<AccessGroup> &Groups, Checks Mode, bool Recover);
void inlineSmallCopies(llvm::Function &F, Checks Mode);

// frames.cpp
bool writesShadow(const llvm::Instruction &I);
void lowerFrames(llvm::Module &M, Checks Mode);
void startRuntimeInResolvers(llvm::Module &M);

// noreturn.cpp
void reopenScopes(llvm::Function &F);
void refineNoReturn(llvm::Module &M, Checks Mode);

// bounds/
// An access with this metadata is kept by some other check inside the object that it began in.
constexpr const char *StaysInside = "sanshift.inside";
inline bool isChecked(const llvm::Function &F) {
  return !F.isDeclaration() && F.hasFnAttribute(llvm::Attribute::SanitizeAddress);
}
void markArrays(llvm::Module &M);
void markContainers(llvm::Module &M);
bool isMark(const llvm::Instruction &I);
void eraseMark(llvm::CallInst &Call);
// These two say whether they may have changed the function. The first is the quick part of the second.
bool dropPlainMarks(llvm::Function &F);
bool simplifyMarks(llvm::Function &F, llvm::FunctionAnalysisManager &AM);
// Every pipeline ends with one of these.
void dropMarks(llvm::Module &M);
void lowerMarks(llvm::Module &M, bool Recover);
// The tests are emitted while the blocks are still whole. Their branches follow once the other checks have split those.
struct StrayTest {
  llvm::Value *HasStrayed, *Base, *Address;
};
std::vector<StrayTest> testStrays(llvm::Function &F, Checks Mode);
void branchOnStrays(const std::vector<StrayTest> &Tests);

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

// Calls a function of the runtime that returns nothing.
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

// The same for one that keeps its caller's integer registers. Two such calls are never merged, since the runtime tells
// them apart by their return addresses.
inline llvm::CallInst *callPreserving(llvm::IRBuilder<> &B, llvm::StringRef Name,
                                      llvm::ArrayRef<llvm::Value *> Arguments,
                                      llvm::CallingConv::ID Convention = llvm::CallingConv::PreserveMost) {
  llvm::CallInst *Call = callRuntime(B, Name, Arguments);
  Call->setCallingConv(Convention);
  Call->getCalledFunction()->setCallingConv(Convention);
  Call->setCannotMerge();
  return Call;
}

// The weights of a branch that is almost never taken.
inline llvm::MDNode *seldom(llvm::LLVMContext &Context) {
  return llvm::MDBuilder(Context).createBranchWeights(1, (1U << 20) - 1);
}

// Loads a 64-bit variable that the runtime defines in the same executable or library.
inline llvm::LoadInst *loadRuntimeWord(llvm::IRBuilder<> &B, llvm::StringRef Name, bool Volatile = false) {
  llvm::Module *M = B.GetInsertBlock()->getModule();
  auto *Variable = llvm::cast<llvm::GlobalVariable>(M->getOrInsertGlobal(Name, B.getInt64Ty()));
  Variable->setDSOLocal(true);
  return B.CreateLoad(B.getInt64Ty(), Variable, Volatile);
}

} // namespace sanshift
