// Registers the pipelines.
#include "clangplug/pass/inspect.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace sanshift {
namespace {

// Makes a pass of a function.
template <typename Transform> struct LambdaPass : PassInfoMixin<LambdaPass<Transform>> {
  Transform Run;
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &AM) {
    Run(M, AM);
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

template <typename Transform> void addPass(ModulePassManager &Passes, Transform Run) {
  Passes.addPass(LambdaPass<Transform>{{}, Run});
}

// The same for one function, of which Transform says whether it has changed it. It must leave the branches alone.
template <typename Transform> struct FunctionLambdaPass : PassInfoMixin<FunctionLambdaPass<Transform>> {
  Transform Run;
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &AM) {
    return Run(F, AM) ? PreservedAnalyses::allInSet<CFGAnalyses>() : PreservedAnalyses::all();
  }
};

template <typename Transform> void addPass(FunctionPassManager &Passes, Transform Run) {
  Passes.addPass(FunctionLambdaPass<Transform>{{}, Run});
}

// What comes before ASan's pass.
void prepareChecks(Module &M, ModuleAnalysisManager &AM, Checks Mode) {
  // The stacks of allocations are found through frame pointers.
  for (Function &F : M)
    if (!F.isDeclaration() && !F.hasFnAttribute(Attribute::Naked) &&
        F.getFnAttribute("frame-pointer").getValueAsString() != "all")
      F.addFnAttr("frame-pointer", "non-leaf");
  if (Mode == Checks::Stock) {
    exemptResolvers(M);
    return;
  }
  AM.invalidate(M, PreservedAnalyses::none());
  exemptConstantTables(M, AM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager(), Mode);
  for (Function &F : M)
    reopenScopes(F);
}

// Turns the callbacks that ASan's pass has left into our checks. Strays are worth a test only where an input can run
// again.
void lowerChecks(Module &M, Checks Mode, bool ForLibFuzzer, bool TestsStrays) {
  bool Recover = M.getModuleFlag(RecoverFlag), HasShadow = hasShadow(Mode);
  FunctionSet NonPoisoning = nonPoisoningFunctions(M, Mode);
  for (Function &F : M) {
    if (F.isDeclaration())
      continue;
    forgetPromisedAlignment(F);
    if (!Recover)
      pruneAccesses(F, NonPoisoning);
    if (!Recover && HasShadow)
      checkLoopsByRange(F);
    std::vector<AccessGroup> Groups = collectAccesses(F, NonPoisoning, HasShadow);
    std::vector<StrayTest> Strays = TestsStrays && isChecked(F) ? testStrays(F, Mode) : std::vector<StrayTest>();
    emitChecks(F, Groups, Mode, Recover);
    branchOnStrays(Strays);
    if (HasShadow)
      inlineSmallCopies(F, Mode);
  }
  lowerMarks(M, Recover);
  lowerFrames(M, Mode);
  refineNoReturn(M, Mode);
  if (ForLibFuzzer)
    for (Function &F : M)
      lowerCoverageCallbacks(F, Mode);
  if (Mode != Checks::Library)
    startRuntimeInResolvers(M);
}

// What a library's sources were compiled with, in the words of -fsanitize-coverage.
cl::opt<std::string> OwnCoverage("sanshift-coverage");

void inspect(Module &M) {
  countFunctions(M);
  std::vector<GlobalValue *> Kept;
  auto AddNotes = [&](Comdat *SectionGroup, function_ref<void(raw_ostream &)> Write) {
    std::string Text;
    raw_string_ostream Notes(Text);
    Write(Notes);
    if (!Text.empty())
      Kept.push_back(addToSection(M, "sanshift_notes", ConstantDataArray::getString(M.getContext(), Text, false), true,
                                  SectionGroup));
  };
  AddNotes(nullptr, [&](raw_ostream &Notes) { describeData(M, Notes); });
  for (Function &F : M) {
    if (F.isDeclarationForLinker() || F.hasFnAttribute(Attribute::Naked))
      continue;
    AddNotes(F.getComdat(), [&](raw_ostream &Notes) {
      if (GlobalVariable *Flags = flagLines(F, Notes))
        Kept.push_back(Flags);
      if (!F.hasFnAttribute(Attribute::NoSanitizeCoverage))
        logComparisons(F, Notes);
    });
  }
  appendToUsed(M, Kept);
}

// What a variant tells of the way that an input has taken.
enum class Feedback { Edges, LibFuzzer, Lines };

void makeVariant(Module &M, ModuleAnalysisManager &AM, Checks Mode, Feedback Kind) {
  // Reports say by this name where a global is defined, and it would be that of a temporary file.
  M.setModuleIdentifier(M.getSourceFileName());
  bool ForLibFuzzer = Kind == Feedback::LibFuzzer;
  if (Kind == Feedback::Edges)
    addCoverage(M);
  if (Kind == Feedback::Lines)
    inspect(M);
  if (ForLibFuzzer || !OwnCoverage.empty())
    addSanitizerCoverage(M, AM, ForLibFuzzer ? StringRef(LibFuzzerCoverage) : StringRef(OwnCoverage));
  dirtyCharacterArrays(M);
  dropMemoryInterface(M);
  // Only now, since what computes a mark may have a counter, and all variants must number those alike.
  if (Mode == Checks::None || Mode == Checks::Stock)
    dropMarks(M);
  if (Mode == Checks::None)
    return;
  prepareChecks(M, AM, Mode);
  AddressSanitizerOptions Options;
  Options.UseAfterScope = true;
  if (Mode == Checks::Token || Mode == Checks::TokenLite || M.getModuleFlag(RealFramesFlag))
    Options.UseAfterReturn = AsanDetectStackUseAfterReturnMode::Never;
  else if (M.getModuleFlag(FakeFramesFlag))
    Options.UseAfterReturn = AsanDetectStackUseAfterReturnMode::Always;
  if (Mode == Checks::Stock)
    Options.Recover = M.getModuleFlag(RecoverFlag);
  else
    askForCalls(Options);
  AM.invalidate(M, PreservedAnalyses::none());
  AddressSanitizerPass(Options, GlobalsShareAConstructor).run(M, AM);
  if (Mode != Checks::Stock)
    lowerChecks(M, Mode, ForLibFuzzer, Kind != Feedback::Lines);
}

// An object that may go into a shared library has to reach the runtime through the GOT. The loader's lazy binding would
// clobber registers that our calls preserve.
void allowSharing(Module &M) {
  if (M.getPICLevel() == PICLevel::NotPIC || M.getPIELevel() != PIELevel::Default)
    return;
  for (GlobalObject &Symbol : M.global_objects())
    if (Symbol.isDeclaration() && Symbol.hasDefaultVisibility() &&
        (Symbol.getName().starts_with("__sanshift_") || Symbol.getName().starts_with("__asan_"))) {
      Symbol.setDSOLocal(false);
      if (auto *Callee = dyn_cast<Function>(&Symbol))
        Callee->addFnAttr(Attribute::NonLazyBind);
    }
}

bool parsePipeline(StringRef Name, ModulePassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
  Feedback Kind = Name.consume_back("-libfuzzer") ? Feedback::LibFuzzer
                  : Name.consume_back("-inspect") ? Feedback::Lines
                                                  : Feedback::Edges;
  std::optional<Checks> Mode = StringSwitch<std::optional<Checks>>(Name)
                                   .Case("sanshift-none", Checks::None)
                                   .Case("sanshift-stock", Checks::Stock)
                                   .Case("sanshift-shadow", Checks::Shadow)
                                   .Case("sanshift-calls", Checks::Calls)
                                   .Case("sanshift-token", Checks::Token)
                                   .Case("sanshift-token-lite", Checks::TokenLite)
                                   .Case("sanshift-library", Checks::Library)
                                   .Default(std::nullopt);
  if (Mode)
    addPass(Passes, [=](Module &M, ModuleAnalysisManager &AM) { makeVariant(M, AM, *Mode, Kind); });
  return Mode.has_value();
}

// If this is set, the input is bitcode that has been optimised already. clang's own passes are skipped, and the named
// pipeline runs instead.
cl::opt<std::string> Pipeline("sanshift-pipeline");

// Bounds are marked before the optimiser forgets the source's types, and simplified as it learns more.
void registerMarks(PassBuilder &Builder) {
  Builder.registerPipelineStartEPCallback([](ModulePassManager &Passes, auto...) {
    addPass(Passes, [](Module &M, ModuleAnalysisManager &) {
      if (hasRecords(M))
        return;
      if (isRust(M)) // its code has no types for arrays and fields
        return adoptRust(M);
      markArrays(M);
      markContainers(M);
    });
  });
  Builder.registerPeepholeEPCallback([](FunctionPassManager &Passes, auto...) {
    addPass(Passes, [](Function &F, FunctionAnalysisManager &) { return dropPlainMarks(F); });
  });
  Builder.registerScalarOptimizerLateEPCallback(
      [](FunctionPassManager &Passes, auto...) { addPass(Passes, simplifyMarks); });
}

// The passes of a compile by sanshift-cc. Its modes are explained in clangplug/internal/wrapper/compiler.go.
void registerCompile(PassBuilder &Builder) {
  StringRef Mode = variable("SANSHIFT_PASS_MODE");
  bool Guided = Mode == "guided", Checked = Guided || Mode == "checked";
  if (Mode != "stock")
    registerMarks(Builder);
  // A plugin's callback runs before the one that adds clang's sanitizers.
  Builder.registerOptimizerLastEPCallback([=](ModulePassManager &Passes, OptimizationLevel Level, auto...) {
    // clang removes dead functions after this point. The bitcode must lose them too, or a variant would need
    // symbols that the program's link does not provide.
    if (Level != OptimizationLevel::O0) {
      // Unrolling has given more marks a constant offset.
      addPass(Passes, [](Module &M, ModuleAnalysisManager &) { for_each(M, dropPlainMarks); });
      Passes.addPass(GlobalDCEPass());
    }
    addPass(Passes, [=](Module &M, ModuleAnalysisManager &AM) {
      if (Mode == "stock")
        return embedPreparedRecords(M);
      embed(M);
      if (!Checked)
        return dropChecks(M);
      dirtyCharacterArrays(M);
      prepareChecks(M, AM, Checks::Shadow);
    });
  });
  // One that is registered while the pipeline is being built runs after them.
  if (Checked)
    Builder.registerPipelineStartEPCallback([=, &Builder](auto &&...) {
      Builder.registerOptimizerLastEPCallback([=](ModulePassManager &Passes, auto...) {
        addPass(Passes, [=](Module &M, ModuleAnalysisManager &) {
          lowerChecks(M, Checks::Shadow, Guided, M.getFunction("__sanitizer_cov_8bit_counters_init"));
          allowSharing(M);
        });
      });
    });
}

void registerPasses(PassBuilder &Builder) {
  if (!Pipeline.empty()) {
    Builder.getPassInstrumentationCallbacks()->registerShouldRunOptionalPassCallback([](auto...) { return false; });
    Builder.registerOptimizerLastEPCallback([](ModulePassManager &Passes, auto...) {
      if (!parsePipeline(Pipeline, Passes, {}))
        report_fatal_error("sanshift has no such pipeline", false);
    });
  } else if (!variable("SANSHIFT_PASS_FILLS").empty()) { // this compile is an oracle's
    Builder.registerOptimizerLastEPCallback([](ModulePassManager &Passes, auto...) {
      addPass(Passes, [](Module &M, ModuleAnalysisManager &) { keepFills(M); });
    });
  } else {
    registerCompile(Builder);
  }
  Builder.registerPipelineParsingCallback(parsePipeline);
}

} // namespace
} // namespace sanshift

extern "C" __attribute__((visibility("default"))) PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "sanshift", "1", sanshift::registerPasses};
}
