// Marks each index of a vector, a string, an array or a span with the container's size.
//
// The libraries' own assertions would do the same, but they come by a macro that changes the user's build, cannot be
// turned off as the program runs, and fail at `&v[0]` of an empty vector. So the size is read as the libraries' ABIs
// lay it out. A container that does not have the usual size in bytes, or is in another namespace, gets no mark.
#include "clangplug/pass/bounds/bounds.h"

#include "llvm/Demangle/Demangle.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace sanshift {
namespace {

constexpr uint64_t WordSize = 8, DynamicExtent = ~uint64_t{0};

struct Accessor {
  std::string Class, Method;
  std::string FirstArgument, LastArgument; // of the class's template
  bool IsOfLibcxx;
  bool BeginsWithSize = false; // of a view
};

std::optional<Accessor> parseAccessor(const Function &F) {
  if (!F.getName().starts_with("_ZNSt") && !F.getName().starts_with("_ZNKSt"))
    return std::nullopt;
  std::string Whole = demangle(F.getName().str());
  StringRef Rest = Whole;
  if (!Rest.consume_front("std::"))
    return std::nullopt;
  bool IsOfLibcxx = Rest.consume_front("__1::"), HasNewABI = Rest.consume_front("__cxx11::");
  StringRef Class = Rest.split('<').first;
  size_t End = Class.size();
  for (int Depth = 0; End < Rest.size() && (Depth += int{Rest[End] == '<'} - int{Rest[End] == '>'}) > 0;)
    End++;
  StringRef Arguments = Rest.slice(Class.size() + 1, End), Method = Rest.substr(End).ltrim(">:").split('(').first;
  Method = Method.split("[abi:").first;
  if (!isAmong(Class, "vector basic_string basic_string_view array span") ||
      !isAmong(Method, "operator[] front back pop_back first last subspan") ||
      (Class == "basic_string" && !IsOfLibcxx && !HasNewABI))
    return std::nullopt;
  return Accessor{Class.str(), Method.str(), Arguments.split(',').first.str(), Arguments.rsplit(' ').second.str(),
                  IsOfLibcxx};
}

// A class may be declared without its padding.
uint64_t sizeBy(AttributeSet Pointer) {
  return alignTo(std::max(Pointer.getDereferenceableBytes(), Pointer.getDereferenceableOrNullBytes()),
                 Pointer.getAlignment().valueOrOne());
}

// Whether the memory at a pointer is sure to be used, so that it is not just an address such as `&v[v.size()]`.
bool isUsed(Value &Pointer, bool ByCaller);

bool isUsedThrough(StoreInst &Reference, bool ByCaller) {
  for (Instruction *I = Reference.getNextNode(); I && isa<AllocaInst>(Reference.getPointerOperand());
       I = I->getNextNode()) {
    if (getLoadStorePointerOperand(I) == Reference.getPointerOperand() && (isa<StoreInst>(I) || isUsed(*I, ByCaller)))
      return isa<LoadInst>(I);
    if (isa<CallBase>(I) && !isa<IntrinsicInst>(I) && !isMark(*I)) // the container may grow
      break;
  }
  return false;
}

bool isUsed(Value &Pointer, bool ByCaller) {
  return any_of(Pointer.uses(), [&](Use &U) {
    User *By = U.getUser();
    if (auto *Store = dyn_cast<StoreInst>(By); Store && U.getOperandNo() == 0)
      return isUsedThrough(*Store, ByCaller);
    if (auto *Copy = dyn_cast<MemIntrinsic>(By))
      return isa<ConstantInt>(Copy->getLength()) && !cast<ConstantInt>(Copy->getLength())->isZero();
    if (auto *Step = dyn_cast<GetElementPtrInst>(By))
      return Step->getNumIndices() > 1 && isUsed(*Step, ByCaller);
    return isa<LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst>(By) || isReference(U) ||
           (ByCaller && isa<ReturnInst>(By));
  });
}

bool isWritten(Value &Pointer) {
  return any_of(Pointer.uses(), [](Use &U) {
    User *By = U.getUser();
    return isa<StoreInst>(By)      ? U.getOperandNo() == 1
           : isa<MemIntrinsic>(By) ? U.getOperandNo() == 0
                                   : isa<GEPOperator>(By) && isWritten(*By);
  });
}

class ContainerMarker {
  CallBase &Call;
  const Accessor &A;
  bool IsUsed;
  IRBuilder<> B;
  unsigned Self;
  uint64_t Bytes, Unit;

  // The loads have the types that clang would give them, so the optimiser treats them as it does the library's own.
  Value *word(uint64_t Index, Type *Kind) {
    MDBuilder Nodes(B.getContext());
    MDNode *Any = Nodes.createTBAAScalarTypeNode("omnipotent char", Nodes.createTBAARoot("Simple C++ TBAA"));
    MDNode *Scalar = Nodes.createTBAAScalarTypeNode(Kind->isPointerTy() ? "any pointer" : "long", Any);
    LoadInst *Load = B.CreateLoad(Kind, B.CreateConstInBoundsGEP1_64(B.getInt64Ty(), Call.getArgOperand(Self), Index));
    Load->setMetadata(LLVMContext::MD_tbaa, Nodes.createTBAAStructTagNode(Scalar, Scalar, 0));
    return Load;
  }
  Value *pointer(uint64_t Index) { return word(Index, B.getPtrTy()); }
  Value *number(uint64_t Index) { return word(Index, B.getInt64Ty()); }
  Value *scaled(Value *Count) { return B.CreateMul(Count, B.getInt64(Unit)); }
  Value *argument(unsigned Index) { return B.CreateZExt(Call.getArgOperand(Self + Index), B.getInt64Ty()); }
  Value *distance(Value *From, Value *To) {
    return B.CreateSub(B.CreatePtrToInt(To, B.getInt64Ty()), B.CreatePtrToInt(From, B.getInt64Ty()));
  }

  // Size is in the same unit as Unit is. Without Begin, there is no address that ASan could report.
  void mark(Value *Begin, Value *Size) {
    bool HasAddress = Begin && Call.getType()->isPointerTy();
    Value *Offset = B.getInt64(0), *Length = B.getInt64(1);
    if (A.Method == "operator[]") {
      Offset = scaled(argument(1));
      // A string's terminator may be read. A view has none.
      Length = B.getInt64(IsUsed && A.Class != "basic_string");
    } else if (A.Method == "back") {
      Offset = B.CreateSub(Size, B.getInt64(Unit));
    } else if (A.Method == "first" || A.Method == "last") {
      Length = argument(1);
    } else if (A.Method == "subspan") {
      Offset = argument(1);
      // The count may be -1, which stands for the rest.
      Length = B.CreateBinaryIntrinsic(Intrinsic::umin, argument(2), B.CreateAdd(argument(2), B.getInt64(1)));
    }
    uint32_t How = std::min<uint64_t>(Unit, 0xffff) << BOUND_WIDTH_SHIFT | (isWritten(Call) ? BOUND_WRITE : 0);
    Value *Address = HasAddress ? B.CreateGEP(B.getInt8Ty(), Begin, Offset) : Call.getArgOperand(Self);
    Constant *Site = siteConstant(*Call.getModule(), {ARRAY_CONTAINER, "std::" + A.Class, Unit});
    emitMark(B, {Address, Offset, Length, Size, Site, How | (HasAddress ? 0 : BOUND_NO_ADDRESS), nullptr});
  }

  // libc++ keeps a short string in the object itself. Its first bit says which kind it is.
  void markShortOrLong() {
    Value *First = B.CreateZExt(B.CreateLoad(B.getInt8Ty(), Call.getArgOperand(Self)), B.getInt64Ty());
    Instruction *Long = nullptr, *Short = nullptr;
    SplitBlockAndInsertIfThenElse(B.CreateTrunc(First, B.getInt1Ty()), &Call, &Long, &Short);
    B.SetInsertPoint(Long);
    mark(pointer(2), scaled(number(1)));
    B.SetInsertPoint(Short);
    mark(B.CreateConstGEP1_64(B.getInt8Ty(), Call.getArgOperand(Self), Unit), scaled(B.CreateLShr(First, 1)));
  }

  void markBits() {
    IsUsed = true;
    if (A.IsOfLibcxx && Bytes == 3 * WordSize)
      mark(nullptr, number(1));
    else if (!A.IsOfLibcxx && Bytes == 5 * WordSize)
      mark(nullptr,
           B.CreateAdd(B.CreateShl(distance(pointer(0), pointer(2)), 3),
                       B.CreateZExt(B.CreateLoad(B.getInt32Ty(),
                                                 B.CreateConstGEP1_64(B.getInt64Ty(), Call.getArgOperand(Self), 3)),
                                    B.getInt64Ty())));
  }

  void markSpan() {
    uint64_t Count = 0;
    if (StringRef(A.LastArgument).rtrim("ul").getAsInteger(10, Count))
      return;
    if (Count != DynamicExtent && Bytes == WordSize)
      mark(pointer(0), B.getInt64(Count * Unit));
    else if (Count == DynamicExtent && Bytes == 2 * WordSize)
      mark(pointer(A.BeginsWithSize), scaled(number(!A.BeginsWithSize)));
  }

public:
  ContainerMarker(CallBase &Call, const Accessor &A, bool ByCaller)
      : Call(Call), A(A), IsUsed(!Call.getType()->isPointerTy() || isUsed(Call, ByCaller)), B(&Call),
        Self(Call.hasStructRetAttr()), Bytes(sizeBy(Call.getAttributes().getParamAttrs(Self))),
        Unit(Call.getType()->isPointerTy() ? sizeBy(Call.getAttributes().getRetAttrs()) : 1) {}

  void run() {
    unsigned Arguments = A.Method == "subspan" ? 3 : isAmong(A.Method, "front back pop_back") ? 1 : 2;
    if (!Unit || !Bytes || Call.arg_size() != Self + Arguments || (Arguments == 1 && !IsUsed))
      return;
    if (A.Class == "vector" && A.FirstArgument == "bool")
      markBits();
    else if (A.Class == "vector" && Bytes == 3 * WordSize)
      mark(pointer(0), distance(pointer(0), pointer(1)));
    else if (A.Class == "array")
      mark(Call.getArgOperand(Self), B.getInt64(Bytes));
    else if (A.Class == "span")
      markSpan();
    else if (A.Class == "basic_string_view" && Bytes == 2 * WordSize)
      mark(pointer(A.BeginsWithSize), scaled(number(!A.BeginsWithSize)));
    else if (A.Class == "basic_string" && A.IsOfLibcxx && Bytes == 3 * WordSize)
      markShortOrLong();
    else if (A.Class == "basic_string" && !A.IsOfLibcxx && Bytes == 4 * WordSize)
      mark(pointer(0), scaled(number(1)));
    if (A.Class != "array" && IsUsed)
      for (User *Access : Call.users())
        if (isa<LoadInst, StoreInst>(Access) && getLoadStorePointerOperand(Access) == &Call)
          cast<Instruction>(Access)->setMetadata(StaysInside, MDNode::get(B.getContext(), {}));
  }
};

// A function such as `T &at(int i) { return v[i]; }` does not know whether its caller wants more than the address.
// Those that do are given a copy of it, whose marks are strict.
class Wrappers {
  const DenseMap<const Function *, Accessor> &Accessors;
  DenseMap<Function *, Function *> Copies;

  bool returnsElement(const Function &F) const {
    return F.getAttributes().getRetDereferenceableBytes() && isChecked(F) && !F.isInterposable() &&
           !Accessors.count(&F) && any_of(F, [&](const BasicBlock &Block) {
             const auto *Return = dyn_cast<ReturnInst>(Block.getTerminator());
             return Return && isa<Instruction>(Return->getReturnValue()) &&
                    Accessors.count(calleeOf(*cast<Instruction>(Return->getReturnValue())));
           });
  }

public:
  FunctionSet Strict;

  Wrappers(Module &M, const DenseMap<const Function *, Accessor> &Accessors) : Accessors(Accessors) {
    for (Function *F : to_vector(make_pointer_range(M)))
      if (returnsElement(*F))
        for (Use &U : make_early_inc_range(F->uses()))
          if (auto *Call = dyn_cast<CallBase>(U.getUser()); Call && Call->isCallee(&U) && isUsed(*Call, false))
            U.set(copyOf(*F));
  }

  Function *copyOf(Function &F) {
    Function *&Copy = Copies[&F];
    if (!Copy) {
      ValueToValueMapTy Values;
      Copy = CloneFunction(&F, Values);
      Copy->setLinkage(GlobalValue::InternalLinkage);
      Copy->setComdat(nullptr);
      Strict.insert(Copy);
    }
    return Copy;
  }
};

} // namespace

bool isReference(const Use &Argument) {
  const auto *Call = dyn_cast<CallBase>(Argument.getUser());
  return Call && Call->isArgOperand(&Argument) && !isa<IntrinsicInst>(Call) &&
         Call->getParamDereferenceableBytes(Argument.getOperandNo()) && !calleeName(*Call).contains("addressof");
}

void markContainers(Module &M) {
  DenseMap<const Function *, Accessor> Accessors;
  for (Function &F : M)
    if (std::optional<Accessor> A = parseAccessor(F))
      Accessors.try_emplace(&F, *A);
  if (Accessors.empty())
    return;
  // Before GCC 11, a span's size came before its pointer, as a string_view's still does.
  bool HasOldSpans = any_of(M.getIdentifiedStructTypes(), [](StructType *Record) {
    return Record->getName().starts_with("class.std::span") && Record->getNumElements() == 2 &&
           Record->getElementType(1)->isPointerTy();
  });
  for (Accessor &A : make_second_range(Accessors))
    A.BeginsWithSize = !A.IsOfLibcxx && (A.Class != "span" || HasOldSpans);
  FunctionSet Strict = Wrappers(M, Accessors).Strict;
  for (Function &F : M)
    if (isChecked(F) && !Accessors.count(&F))
      for (Instruction *Call : instructionsWhere(F, [&](const Instruction &I) { return Accessors.count(calleeOf(I)); }))
        ContainerMarker(*cast<CallBase>(Call), Accessors.find(calleeOf(*Call))->second, Strict.contains(&F)).run();
}

} // namespace sanshift
