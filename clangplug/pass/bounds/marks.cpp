// A mark is a call that stands for a check. It is made before the optimiser runs, while the IR still has the source's
// types, and becomes a comparison only where our own checks are added. So it adds no edge to the coverage.
#include "clangplug/pass/bounds/bounds.h"

#include "llvm/Support/ModRef.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace sanshift {
namespace {

constexpr StringLiteral MarkName = "__sanshift_bound";
constexpr unsigned HowOperand = 5;

std::vector<CallInst *> allMarks(Module &M) {
  std::vector<CallInst *> Marks;
  if (Function *Callee = M.getFunction(MarkName))
    for (User *Call : Callee->users())
      Marks.push_back(cast<CallInst>(Call));
  return Marks;
}

Constant *privateConstant(Module &M, StringRef Key, Constant *Content) {
  std::string Name = ("sanshift.site." + Key).str();
  if (GlobalVariable *Made = M.getNamedGlobal(Name))
    return Made;
  auto *Made = new GlobalVariable(M, Content->getType(), true, GlobalValue::PrivateLinkage, Content, Name);
  Made->setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
  leaveUnchecked(Made);
  return Made;
}

// The condition under which the runtime is asked.
Value *mayFail(IRBuilder<> &B, const Mark &M) {
  if (M.How & BOUND_TEXT)
    return B.getTrue();
  // The optimiser may have found that a bad index is poison.
  Value *Offset = B.CreateFreeze(M.Offset), *Size = B.CreateFreeze(M.Size);
  auto *Length = dyn_cast<ConstantInt>(M.Length);
  if (Length && Length->getZExtValue() <= 1)
    return B.CreateICmp(Length->isZero() ? CmpInst::ICMP_UGT : CmpInst::ICMP_UGE, Offset, Size);
  if (auto *Room = dyn_cast<ConstantInt>(M.Size); Length && Room && Length->getValue().ule(Room->getValue()))
    return B.CreateICmpUGT(Offset, B.CreateSub(Room, Length));
  return B.CreateICmpUGT(B.CreateFreeze(M.Length), B.CreateBinaryIntrinsic(Intrinsic::usub_sat, Size, Offset));
}

} // namespace

bool isMark(const Instruction &I) { return calleeName(I) == MarkName; }

Mark partsOf(const CallInst &Call) {
  auto Part = [&](unsigned Index) { return Call.getArgOperand(Index); };
  auto How = static_cast<uint32_t>(cast<ConstantInt>(Part(HowOperand))->getZExtValue());
  return {Part(0), Part(1), Part(2), Part(3), Part(4), How, Part(6)};
}

CallInst *emitMark(IRBuilder<> &B, const Mark &M) {
  Value *Function = M.Function ? M.Function : ConstantPointerNull::get(B.getPtrTy());
  CallInst *Call =
      callRuntime(B, MarkName, {M.Address, M.Offset, M.Length, M.Size, M.Site, B.getInt32(M.How), Function});
  // It keeps its place among the program's effects, and hinders nothing else.
  MemoryEffects Effects = MemoryEffects::inaccessibleMemOnly();
  Call->setMemoryEffects(M.How & BOUND_TEXT ? Effects | MemoryEffects::argMemOnly(ModRefInfo::Ref) : Effects);
  Call->addFnAttr(Attribute::WillReturn);
  Call->addFnAttr(Attribute::NoFree);
  Call->addFnAttr(Attribute::NoSync);
  Call->addFnAttr(Attribute::get(B.getContext(), "call-inline-cost", "0"));
  Call->addParamAttr(0, notCaptured(B.getContext()));
  Call->addParamAttr(0, M.How & BOUND_TEXT ? Attribute::ReadOnly : Attribute::ReadNone);
  Call->setCannotMerge();
  return Call;
}

Constant *textConstant(Module &M, StringRef Text) {
  return privateConstant(M, Text, ConstantDataArray::getString(M.getContext(), Text));
}

Constant *siteConstant(Module &M, const ArraySite &S) {
  SmallVector<uint32_t> Numbers;
  std::string Key = S.Name;
  for (uint64_t Number : {uint64_t{S.Kind}, S.Unit, S.Size, S.Before, S.After})
    Key += "." + std::to_string(Numbers.emplace_back(std::min<uint64_t>(Number, UINT32_MAX)));
  return privateConstant(M, Key,
                         ConstantStruct::getAnon({ConstantDataArray::get(M.getContext(), Numbers),
                                                  ConstantDataArray::getString(M.getContext(), S.Name)}));
}

void eraseMark(CallInst &Call) {
  SmallVector<WeakTrackingVH> Parts(Call.args());
  Call.eraseFromParent();
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(Parts);
}

void dropMarks(Module &M) {
  for (CallInst *Call : allMarks(M))
    eraseMark(*Call);
  for (GlobalVariable &Site : make_early_inc_range(M.globals()))
    if (Site.getName().starts_with("sanshift.site.") && Site.use_empty())
      Site.eraseFromParent();
}

void lowerMarks(Module &M, bool Recover) {
  for (CallInst *Call : allMarks(M)) {
    IRBuilder<> B(Call);
    Mark Parts = partsOf(*Call);
    Value *Fails = mayFail(B, Parts);
    if (!isa<Constant>(Fails))
      B.SetInsertPoint(SplitBlockAndInsertIfThen(Fails, Call, false, seldom(M.getContext())));
    B.SetCurrentDebugLocation(Call->getDebugLoc());
    SmallVector<Value *> Arguments(Call->args());
    Arguments[HowOperand] = B.getInt32(Parts.How | (Recover ? BOUND_RECOVER : 0));
    callPreserving(B, "__sanshift_overrun", Arguments);
    Call->eraseFromParent();
  }
}

} // namespace sanshift
