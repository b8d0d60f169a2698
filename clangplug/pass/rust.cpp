// rustc's bitcode has not been through clang's front end, which is what asks for checks.
#include "clangplug/pass/passes.h"

#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace sanshift {
namespace {

// Lets the runtime tell `std::process::abort` from an abort of the C's. Not every variant has a function for that.
void announceAborts(Module &M) {
  auto Abort = find_if(M, [](const Function &F) { return F.getName().contains("3std7process5abort"); });
  if (Abort == M.end())
    return;
  Function *Hook = Function::Create(FunctionType::get(Type::getVoidTy(M.getContext()), false),
                                    GlobalValue::WeakAnyLinkage, "__sanshift_rust_aborts", M);
  IRBuilder<>(BasicBlock::Create(M.getContext(), "", Hook)).CreateRetVoid();
  for (User *U : Abort->users())
    if (auto *Call = dyn_cast<CallBase>(U))
      IRBuilder<>(Call).CreateCall(Hook);
}

Function *declareWeak(Module &M, const Twine &Name, FunctionType *Type) {
  Function *Known = M.getFunction(Name.str());
  return Known ? Known : Function::Create(Type, GlobalValue::ExternalWeakLinkage, Name, M);
}

// Adds a constructor that tries the allocator with a few bytes. It sets the flag that is returned, unless those are a
// block of the sanitizer's heap with just that size.
GlobalVariable *probeAllocator(Function &Alloc, Function &Dealloc, Function &SystemAlloc) {
  Module &M = *Alloc.getParent();
  IRBuilder<> B(M.getContext());
  auto *Hides = new GlobalVariable(M, B.getInt1Ty(), false, GlobalValue::PrivateLinkage, B.getFalse());
  Function *Owns = declareWeak(M, "__sanitizer_get_ownership", FunctionType::get(B.getInt32Ty(), B.getPtrTy(), false));
  Function *SizeOf =
      declareWeak(M, "__sanitizer_get_allocated_size", FunctionType::get(B.getInt64Ty(), B.getPtrTy(), false));
  Function *Probe = Function::Create(FunctionType::get(B.getVoidTy(), false), GlobalValue::InternalLinkage,
                                     "__sanshift_probe_allocator", M);
  appendToGlobalCtors(M, Probe, 2); // after the runtime's, and before the program's
  B.SetInsertPoint(BasicBlock::Create(M.getContext(), "", Probe));
  B.SetInsertPoint(B.CreateRetVoid());
  // Makes all that is added from here on depend on the condition.
  auto OnlyIf = [&](Value *Condition) {
    B.SetInsertPoint(SplitBlockAndInsertIfThen(Condition, &*B.GetInsertPoint(), false));
  };

  Value *Size = B.getInt64(3), *Alignment = B.getInt64(1);
  OnlyIf(B.CreateAnd(B.CreateIsNotNull(Owns), B.CreateIsNotNull(&SystemAlloc)));
  Value *Block = B.CreateCall(&Alloc, {Size, Alignment});
  OnlyIf(B.CreateIsNotNull(Block));
  // The flag must not change before the block is freed.
  Value *Verdict = IRBuilder<>(&Probe->getEntryBlock().front()).CreateAlloca(B.getInt1Ty());
  Instruction *Freeing = B.CreateCall(&Dealloc, {Block, Size, Alignment});
  B.CreateStore(B.CreateLoad(B.getInt1Ty(), Verdict), Hides);
  B.SetInsertPoint(Freeing);
  B.CreateStore(B.getTrue(), Verdict);
  OnlyIf(B.CreateIsNotNull(B.CreateCall(Owns, Block)));
  B.CreateStore(B.CreateICmpNE(B.CreateCall(SizeOf, Block), Size), Verdict);
  return Hides;
}

// A #[global_allocator] with memory of its own would hide the heap from all checks, so System takes its place.
// One that passes each request on, as to count them, stays.
void replaceHidingAllocator(Module &M) {
  auto Alloc =
      find_if(M, [](const Function &F) { return !F.isDeclaration() && F.getName().ends_with("__rust_alloc"); });
  if (Alloc == M.end())
    return;
  // Newer releases mangle these names, with each one's length before it.
  StringRef Prefix = Alloc->getName();
  bool IsMangled = Prefix.consume_back("12___rust_alloc");
  auto Symbol = [&](const std::string &Name) {
    return IsMangled ? (Prefix + Twine(Name.size()) + "_" + Name).str() : Name;
  };
  if (M.getFunction(Symbol("__rdl_alloc"))) // this is System
    return;
  SmallVector<std::pair<Function *, Function *>> Pairs;
  for (std::string Job : {"alloc", "dealloc", "realloc", "alloc_zeroed"}) {
    Function *Own = M.getFunction(Symbol("__rust_" + Job));
    if (!Own || Own->isDeclaration())
      return;
    Pairs.emplace_back(Own, declareWeak(M, Symbol("__rdl_" + Job), Own->getFunctionType()));
  }
  GlobalVariable *Hides = probeAllocator(*Pairs[0].first, *Pairs[1].first, *Pairs[0].second);
  for (auto [Own, System] : Pairs) {
    // The optimiser would else take the constructor's calls for those of malloc and free, and leave them out.
    Own->removeFnAttr(Attribute::AllocKind);
    IRBuilder<> B(&*Own->getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    Instruction *End = SplitBlockAndInsertIfThen(B.CreateLoad(B.getInt1Ty(), Hides), &*B.GetInsertPoint(), true);
    B.SetInsertPoint(End);
    Value *Result = B.CreateCall(System, SmallVector<Value *>(make_pointer_range(Own->args())));
    B.CreateRet(Result->getType()->isVoidTy() ? nullptr : Result);
    End->eraseFromParent();
  }
}

} // namespace

bool isRust(const Module &M) {
  const NamedMDNode *Producers = M.getNamedMetadata("llvm.ident");
  return Producers && any_of(Producers->operands(), [](const MDNode *Producer) {
           return cast<MDString>(Producer->getOperand(0))->getString().starts_with("rustc ");
         });
}

void adoptRust(Module &M) {
  announceAborts(M);
  replaceHidingAllocator(M);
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
