// Adapts ASan's poisoning of stack frames to each store. ASan's pass writes the shadow inline. For minshadow the
// shadow's base becomes a constant, and for any other store each write becomes a call. A library chooses as it runs.
#include "clangplug/pass/passes.h"

#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace sanshift {
namespace {

constexpr StringLiteral ShadowBase = "__asan_shadow_memory_dynamic_address";

// A frame's shadow is the base plus its address, and a variable's is that plus an offset.
bool derivesFromShadowBase(const Value &V, unsigned Depth = 0) {
  if (const auto *Load = dyn_cast<LoadInst>(&V))
    return Load->getPointerOperand()->getName() == ShadowBase;
  return Depth < 4 && isa<BinaryOperator, IntToPtrInst>(V) &&
         any_of(cast<User>(V).operands(), [&](const Value *Part) { return derivesFromShadowBase(*Part, Depth + 1); });
}

// Does the write inline if the program that has loaded the library has a shadow. Returns where to go on if it has none.
Instruction *writeIfShadowed(StoreInst &Store, Value *Index) {
  IRBuilder<> B(&Store);
  Instruction *Inline = nullptr, *Otherwise = nullptr;
  SplitBlockAndInsertIfThenElse(B.CreateIsNotNull(loadRuntimeWord(B, "__sanshift_shadow_mask")), &Store, &Inline,
                                &Otherwise);
  B.SetInsertPoint(Inline);
  Value *At = B.CreateIntToPtr(B.CreateAdd(Index, B.getInt64(SHADOW_OFFSET)), B.getPtrTy());
  B.CreateAlignedStore(Store.getValueOperand(), At, Align(1));
  return Otherwise;
}

// Replaces each shadow write whose address derives from this value by a call of the runtime. The shadow's base is then
// set to 0, so the address of the memory is eight times that of its shadow.
void replaceShadowWrites(Instruction &Derived, Checks Mode) {
  for (User *U : make_early_inc_range(Derived.users())) {
    auto &I = cast<Instruction>(*U);
    if (isa<BinaryOperator, IntToPtrInst>(I)) {
      replaceShadowWrites(I, Mode);
      continue;
    }
    Value *Index = isa<IntToPtrInst>(Derived) ? Derived.getOperand(0) : &Derived;
    auto *Store = dyn_cast<StoreInst>(&I);
    IRBuilder<> B(Store && Mode == Checks::Library ? writeIfShadowed(*Store, Index) : &I);
    Value *Address = B.CreateShl(Index, 3);
    StringRef Name = calleeName(I);
    uint64_t Byte = 0;
    if (Store) {
      Value *Bytes = Store->getValueOperand();
      callRuntime(
          B, "__sanshift_mark",
          {Address, B.CreateZExt(Bytes, B.getInt64Ty()), B.getInt64(Bytes->getType()->getIntegerBitWidth() / 8)});
    } else if (Name.consume_front("__asan_set_shadow_") && !Name.getAsInteger(16, Byte)) {
      callRuntime(B, "__sanshift_paint", {Address, B.getInt64(Byte), I.getOperand(1)});
    } else {
      report_fatal_error("sanshift: ASan's pass uses the shadow in an unknown way: please report this", false);
    }
    I.eraseFromParent();
  }
}

} // namespace

// In newer releases of LLVM, such a write is the only trace that ASan's pass leaves of a scope's end.
bool writesShadow(const Instruction &I) {
  return isa<StoreInst>(I) && derivesFromShadowBase(*cast<StoreInst>(I).getPointerOperand());
}

void lowerFrames(Module &M, Checks Mode) {
  GlobalVariable *Base = M.getGlobalVariable(ShadowBase);
  if (!Base)
    return;
  for (User *U : make_early_inc_range(Base->users())) {
    auto *Load = cast<LoadInst>(U);
    if (Mode != Checks::Shadow)
      replaceShadowWrites(*Load, Mode);
    Load->replaceAllUsesWith(ConstantInt::get(Load->getType(), Mode == Checks::Shadow ? SHADOW_OFFSET : 0));
    Load->eraseFromParent();
  }
  Base->eraseFromParent();
}

// The loader runs ifunc resolvers before any constructor, so each must start the runtime itself.
void startRuntimeInResolvers(Module &M) {
  for (GlobalIFunc &Indirect : M.ifuncs()) {
    if (Function *Resolver = Indirect.getResolverFunction(); Resolver && !Resolver->isDeclaration()) {
      IRBuilder<> B(&*Resolver->getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
      callRuntime(B, "__sanshift_early", {});
    }
  }
}

} // namespace sanshift
