// Registers the pipelines.
#include "clangplug/pass/passes.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace sanshift {
namespace {

// Makes a pass of a function that needs no analyses.
template <void (*Transform)(Module &)> struct SimplePass : PassInfoMixin<SimplePass<Transform>> {
  static PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    Transform(M);
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

struct VariantPass : PassInfoMixin<VariantPass> {
  Checks Mode;
  bool ForLibFuzzer;

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &AM) const {
    if (ForLibFuzzer)
      addSanitizerCoverage(M, AM);
    else
      addCoverage(M);
    dirtyCharacterArrays(M);
    if (Mode == Checks::None)
      return PreservedAnalyses::none();
    // The stacks of allocations are found through frame pointers.
    for (Function &F : M)
      if (!F.isDeclaration() && !F.hasFnAttribute(Attribute::Naked) &&
          F.getFnAttribute("frame-pointer").getValueAsString() != "all")
        F.addFnAttr("frame-pointer", "non-leaf");

    bool Recover = M.getModuleFlag(RecoverFlag);
    AddressSanitizerOptions Options;
    Options.UseAfterScope = true;
    Options.Recover = Recover;
    if (Mode == Checks::Token || Mode == Checks::TokenLite || M.getModuleFlag(RealFramesFlag))
      Options.UseAfterReturn = AsanDetectStackUseAfterReturnMode::Never;
    if (Mode != Checks::Stock) {
      AM.invalidate(M, PreservedAnalyses::none());
      exemptConstantTables(M, AM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager(), Mode);
      for (Function &F : M)
        reopenScopes(F);
      Options.Recover = false;
      askForCalls(Options);
    } else {
      exemptResolvers(M);
    }
    AM.invalidate(M, PreservedAnalyses::none());
    AddressSanitizerPass(Options, GlobalsShareAConstructor).run(M, AM);
    if (Mode == Checks::Stock)
      return PreservedAnalyses::none();

    bool Merge = Mode == Checks::Shadow || Mode == Checks::Library;
    FunctionSet NonPoisoning = nonPoisoningFunctions(M, Mode);
    for (Function &F : M) {
      if (F.isDeclaration())
        continue;
      forgetPromisedAlignment(F);
      if (!Recover)
        pruneAccesses(F, NonPoisoning);
      if (!Recover && Mode == Checks::Shadow)
        checkLoopsByRange(F);
      emitChecks(F, collectAccesses(F, NonPoisoning, Merge), Mode, Recover);
      if (Mode == Checks::Shadow)
        inlineSmallCopies(F);
    }
    lowerFrames(M, Mode);
    refineNoReturn(M, Mode);
    if (ForLibFuzzer)
      for (Function &F : M)
        lowerCoverageCallbacks(F, Mode);
    if (Mode != Checks::Library)
      startRuntimeInResolvers(M);
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

void inspect(Module &M) {
  countFunctions(M);
  std::vector<GlobalValue *> Kept;
  for (Function &F : M) {
    if (F.isDeclarationForLinker() || F.hasFnAttribute(Attribute::Naked))
      continue;
    std::string Text;
    raw_string_ostream Notes(Text);
    if (GlobalVariable *Flags = flagLines(F, Notes))
      Kept.push_back(Flags);
    if (!F.hasFnAttribute(Attribute::NoSanitizeCoverage))
      logComparisons(F, Notes);
    if (!Text.empty())
      Kept.push_back(addToSection(M, "sanshift_notes", ConstantDataArray::getString(M.getContext(), Text, false), true,
                                  F.getComdat()));
  }
  appendToUsed(M, Kept);
  dirtyCharacterArrays(M);
}

bool parsePipeline(StringRef Name, ModulePassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
  if (Name == "sanshift-inspect") {
    Passes.addPass(SimplePass<inspect>());
    return true;
  }
  bool ForLibFuzzer = Name.consume_back("-libfuzzer");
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
    Passes.addPass(VariantPass{{}, *Mode, ForLibFuzzer});
  return Mode.has_value();
}

// If this is set, the input is bitcode that has been optimised already. clang's own passes are skipped, and the named
// pipeline runs instead.
cl::opt<std::string> Pipeline("sanshift-pipeline");

void registerPasses(PassBuilder &Builder) {
  if (!Pipeline.empty())
    Builder.getPassInstrumentationCallbacks()->registerShouldRunOptionalPassCallback([](auto...) { return false; });
  // A plugin's callback runs before the one that adds clang's sanitizers.
  Builder.registerOptimizerLastEPCallback([](ModulePassManager &Passes, OptimizationLevel Level, auto...) {
    if (!Pipeline.empty()) {
      if (!parsePipeline(Pipeline, Passes, {}))
        report_fatal_error("sanshift has no such pipeline", false);
      return;
    }
    if (getenv("SANSHIFT_PASS_FILLS")) { // this compile is an oracle's
      Passes.addPass(SimplePass<keepFills>());
      return;
    }
    // clang removes dead functions after this point. The bitcode must lose them too, or a variant would need
    // symbols that the program's link does not provide.
    if (Level != OptimizationLevel::O0)
      Passes.addPass(GlobalDCEPass());
    Passes.addPass(SimplePass<embed>());
  });
  Builder.registerPipelineParsingCallback(parsePipeline);
}

} // namespace
} // namespace sanshift

extern "C" __attribute__((visibility("default"))) PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "sanshift", "1", sanshift::registerPasses};
}
