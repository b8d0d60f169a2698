// Removes the checks of loads from constant tables whose index cannot leave the table.
//
// LLVM's analyses assume that the program has no undefined behaviour, which is what we are looking for. So a bound
// comes only from what the machine's instructions do for any operands. LLVM is asked only to rule bounds out: if it
// believes that a mask changes nothing, the back end may drop the mask, which then bounds nothing.
#include "clangplug/pass/passes.h"

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Operator.h"

using namespace llvm;

namespace sanshift {
namespace {

// Not even the value's type bounds it: a narrow one lives in a wider register.
constexpr uint64_t Unbounded = UINT64_MAX;
constexpr unsigned MaxBoundDepth = 6, MaxBoundChoices = 8;

unsigned widthOf(const Value &V) { return V.getType()->getScalarSizeInBits(); }
uint64_t typeLimit(const Value &V) { return maxUIntN(std::min(widthOf(V), 64U)); }
uint64_t allBitsUpTo(uint64_t Bound) { return maskTrailingOnes<uint64_t>(bit_width(Bound)); }

// The bound of a value about which nothing is known. Below 32 bits there is none, because only the ABI promises that
// the rest of its register is zero.
uint64_t registerLimit(const Value &V) { return widthOf(V) >= 32 ? typeLimit(V) : Unbounded; }

// The bound of a value that is, or may be, extended by its sign.
uint64_t ifNotNegative(const Value &V, uint64_t Bound) { return Bound <= typeLimit(V) / 2 ? Bound : Unbounded; }

// A result that may wrap stays within its type, unless nuw or disjoint lets the back end compute it in a wider one.
uint64_t afterWrapping(const Instruction &I, uint64_t Exact) {
  if (Exact <= typeLimit(I))
    return Exact;
  return I.getOpcode() == Instruction::Or || I.hasNoUnsignedWrap() ? Unbounded : typeLimit(I);
}

class Bounds {
  Function &F;
  FunctionAnalysisManager &Analyses;

  // The bits that the back end may assume to be zero.
  APInt believedZero(Value &V, Instruction &At) {
    auto &Evolution = Analyses.getResult<ScalarEvolutionAnalysis>(F);
    auto &Assumptions = Analyses.getResult<AssumptionAnalysis>(F);
    auto &Dominators = Analyses.getResult<DominatorTreeAnalysis>(F);
    APInt Zero = knownBitsAt(V, At, Assumptions, Dominators).Zero;
    Zero.setBitsFrom(Evolution.getUnsignedRangeMax(Evolution.getSCEV(&V)).getActiveBits());
    return Zero;
  }

  // The bound of a value after a mask. The back end drops or widens a mask only if it believes that the bit just above
  // it is zero, and then the mask bounds nothing.
  uint64_t masked(Instruction &I, Value &V, uint64_t Bound, uint64_t Mask) {
    unsigned Above = bit_width(Mask);
    return Bound <= Mask || Above >= widthOf(V) || believedZero(V, I)[Above] ? Bound : Mask;
  }

  // The back end divides by multiplying, with a factor that is right only for the dividends that it believes possible.
  bool dividesExactly(Instruction &I, uint64_t Bound) {
    return Bound <= (~believedZero(*I.getOperand(0), I)).getLimitedValue();
  }

  uint64_t ofBinary(BinaryOperator &I, unsigned Depth) {
    if (I.isExact())
      return Unbounded;
    Value &Left = *I.getOperand(0), &Right = *I.getOperand(1);
    uint64_t A = largest(Left, Depth), B = largest(Right, Depth);
    bool Fixed = isa<ConstantInt>(Right), FixedShift = Fixed && B < widthOf(I);
    switch (I.getOpcode()) {
    case Instruction::And:
      return A < B ? masked(I, Right, B, A) : masked(I, Left, A, B);
    case Instruction::Or:
      if (isDisjoint(I)) // it may become an addition
        return afterWrapping(I, SaturatingAdd(A, B));
      [[fallthrough]];
    case Instruction::Xor:
      return std::min(SaturatingAdd(A, B), allBitsUpTo(A | B));
    case Instruction::Add:
      return afterWrapping(I, SaturatingAdd(A, B));
    case Instruction::Sub:
      return afterWrapping(I, Unbounded);
    case Instruction::Mul:
      return afterWrapping(I, SaturatingMultiply(A, B));
    case Instruction::Shl:
      return FixedShift ? afterWrapping(I, SaturatingMultiply(A, uint64_t{1} << B)) : registerLimit(I);
    case Instruction::LShr:
      return FixedShift && A <= typeLimit(I) ? A >> B : A;
    case Instruction::UDiv:
      return Fixed && B && dividesExactly(I, A) ? A / B : registerLimit(I);
    case Instruction::URem:
      return Fixed && B && dividesExactly(I, A) ? B - 1 : registerLimit(I);
    default:
      return registerLimit(I);
    }
  }

  uint64_t ofCast(CastInst &I, unsigned Depth) {
    if (!isa<ZExtInst, SExtInst, TruncInst>(I))
      return registerLimit(I);
    Value &From = *I.getOperand(0);
    uint64_t Bound = largest(From, Depth);
    if (!isa<TruncInst>(I))
      return isa<SExtInst>(I) || isNotNegative(I) ? ifNotNegative(From, Bound) : Bound;
    if (!losesNoBits(I))
      Bound = masked(I, From, Bound, typeLimit(I));
    return Bound <= typeLimit(I) ? Bound : registerLimit(I);
  }

  uint64_t ofIntrinsic(IntrinsicInst &I, unsigned Depth) {
    if (I.getIntrinsicID() == Intrinsic::ctpop)
      return 64;
    if (I.getIntrinsicID() != Intrinsic::umin || !isa<ConstantInt>(I.getArgOperand(1)))
      return registerLimit(I);
    Value &Free = *I.getArgOperand(0);
    uint64_t Cap = largest(*I.getArgOperand(1), Depth), Bound = largest(Free, Depth);
    return (~believedZero(Free, I)).ule(Cap) ? Bound : std::min(Bound, Cap);
  }

  uint64_t ofAny(User::op_range Choices, unsigned Depth) {
    uint64_t Bound = 0;
    for (Value *Choice : Choices)
      Bound = std::max(Bound, largest(*Choice, Depth));
    return Bound;
  }

public:
  Bounds(Function &F, FunctionAnalysisManager &Analyses) : F(F), Analyses(Analyses) {}

  // The largest unsigned value that an integer can have in the machine code.
  uint64_t largest(Value &V, unsigned Depth = 0) {
    if (widthOf(V) > 64)
      return Unbounded;
    if (auto *Constant = dyn_cast<ConstantInt>(&V))
      return Constant->getZExtValue();
    // A bool or an enum in memory can hold whatever its bytes can.
    if (isa<CmpInst>(V) || (isa<LoadInst>(V) && widthOf(V) % 8 == 0))
      return typeLimit(V);
    if (Depth++ >= MaxBoundDepth)
      return registerLimit(V);
    if (auto *Binary = dyn_cast<BinaryOperator>(&V))
      return ofBinary(*Binary, Depth);
    if (auto *Cast = dyn_cast<CastInst>(&V))
      return ofCast(*Cast, Depth);
    if (auto *Intrinsic = dyn_cast<IntrinsicInst>(&V))
      return ofIntrinsic(*Intrinsic, Depth);
    if (isa<SelectInst, FreezeInst>(V))
      return ofAny(drop_begin(cast<User>(V).operands(), isa<SelectInst>(V)), Depth);
    if (auto *Phi = dyn_cast<PHINode>(&V); Phi && Phi->getNumOperands() <= MaxBoundChoices)
      return ofAny(Phi->operands(), Depth + 1);
    return registerLimit(V);
  }
};

// Another module's copy of an inline table is only promised to have this one's size.
bool hasCertainSize(const GlobalVariable &Table, Checks Mode) {
  return Table.hasExactDefinition() && !mayBeReplaced(Table, Mode);
}

// Flags such as inbounds are what a bug violates, so they are not consulted.
bool insideConstant(LoadInst &Load, Bounds &Known, Checks Mode) {
  const DataLayout &Layout = Load.getModule()->getDataLayout();
  Value *Pointer = Load.getPointerOperand();
  auto *Table = dyn_cast<GlobalVariable>(getUnderlyingObject(Pointer));
  if (!Table || !Table->isConstant() || !hasCertainSize(*Table, Mode))
    return false;
  uint64_t End = Layout.getTypeStoreSize(Load.getType());
  while (auto *Step = dyn_cast<GEPOperator>(Pointer)) {
    VariableOffsets Indices;
    APInt Offset(64, 0);
    if (!Step->collectOffset(Layout, 64, Indices, Offset))
      return false;
    End = SaturatingAdd(End, Offset.getZExtValue());
    for (auto &[Index, Scale] : Indices)
      End = SaturatingMultiplyAdd(ifNotNegative(*Index, Known.largest(*Index)), Scale.getZExtValue(), End);
    Pointer = Step->getPointerOperand();
  }
  return Pointer == Table && End <= Layout.getTypeAllocSize(Table->getValueType());
}

} // namespace

// Assumes that no other module poisons this one's constants by hand.
void exemptConstantTables(Module &M, FunctionAnalysisManager &Analyses, Checks Mode) {
  if (M.getFunction("__asan_poison_memory_region"))
    return;
  for (Function &F : M) {
    Bounds Known(F, Analyses);
    for (Instruction &I : instructions(F))
      if (auto *Load = dyn_cast<LoadInst>(&I); Load && insideConstant(*Load, Known, Mode))
        leaveUnchecked(Load);
  }
}

} // namespace sanshift
