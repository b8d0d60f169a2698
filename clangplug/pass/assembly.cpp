// Finds the files that a module's assembly reads by .include and .incbin. Their
// names may come from the assembler's own macros, so only its parser can tell.
#include "clangplug/pass/passes.h"

#include "llvm/IR/InlineAsm.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCObjectFileInfo.h"
#include "llvm/MC/MCParser/MCAsmParser.h"
#include "llvm/MC/MCParser/MCTargetAsmParser.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

namespace sanshift {
namespace {

// Operands are still placeholders here, so instructions may fail to parse. Only the directives matter.
void parse(const Module &M, SourceMgr &Sources) {
  std::string Error;
  Triple Machine(M.getTargetTriple());
  const Target *T = BY_TARGET(Machine, TargetRegistry::lookupTarget(Key, Error));
  if (!T || !T->hasMCAsmParser())
    return;
  MCTargetOptions Options;
  std::unique_ptr<MCRegisterInfo> Registers(BY_TARGET(Machine, T->createMCRegInfo(Key)));
  std::unique_ptr<MCAsmInfo> Syntax(BY_TARGET(Machine, T->createMCAsmInfo(*Registers, Key, Options)));
  std::unique_ptr<MCSubtargetInfo> Processor(BY_TARGET(Machine, T->createMCSubtargetInfo(Key, "", "")));
  std::unique_ptr<MCInstrInfo> Instructions(T->createMCInstrInfo());
  MCContext Context(Machine, Syntax.get(), Registers.get(), Processor.get(), &Sources);
  std::unique_ptr<MCObjectFileInfo> Sections(T->createMCObjectFileInfo(Context, false));
  Context.setObjectFileInfo(Sections.get());
  // The compile itself reports any real error.
  Sources.setDiagHandler([](const SMDiagnostic &, void *) {});
  Context.setDiagnosticHandler([](const SMDiagnostic &, bool, const SourceMgr &, std::vector<const MDNode *> &) {});
  std::unique_ptr<MCStreamer> Nowhere(createNullStreamer(Context));
  T->createNullTargetStreamer(*Nowhere);
  std::unique_ptr<MCAsmParser> Parser(createMCAsmParser(Sources, Context, *Nowhere, *Syntax));
  std::unique_ptr<MCTargetAsmParser> TargetParser(T->createMCAsmParser(*Processor, *Parser, *Instructions, Options));
  Parser->setTargetParser(*TargetParser);
  Parser->Run(false, true);
}

} // namespace

std::string assemblyOf(const Module &M) {
  std::string Text = M.getModuleInlineAsm();
  for (const Function &F : M)
    for (const Instruction &I : instructions(F))
      if (const auto *Call = dyn_cast<CallBase>(&I); Call && Call->isInlineAsm())
        Text += (cast<InlineAsm>(Call->getCalledOperand())->getAsmString() + Twine("\n")).str();
  return Text;
}

std::map<std::string, std::string> includedFiles(const Module &M, StringRef Assembly,
                                                 const std::vector<std::string> &Folders) {
  if (!Assembly.contains_insensitive(".include") && !Assembly.contains_insensitive(".incbin"))
    return {};
  SourceMgr Sources;
  Sources.setIncludeDirs(Folders);
  Sources.AddNewSourceBuffer(MemoryBuffer::getMemBufferCopy(Assembly), SMLoc());
  parse(M, Sources);
  std::map<std::string, std::string> Files;
  // A macro's expansion is a buffer too, but has no include location.
  for (unsigned Number = 1; Number <= Sources.getNumBuffers(); ++Number)
    if (const MemoryBuffer *Buffer = Sources.getMemoryBuffer(Number); Sources.getParentIncludeLoc(Number).isValid())
      Files[Buffer->getBufferIdentifier().str()] = Buffer->getBuffer().str();
  return Files;
}

} // namespace sanshift
