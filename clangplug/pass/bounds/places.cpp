// Finds the arrays that a pointer must stay in, by walking the steps that have made it. Whatever may be one of the
// idioms in docs/overflows.md leaves it with none.
#include "clangplug/pass/bounds/bounds.h"

#include "llvm/Demangle/Demangle.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

using namespace llvm;

namespace sanshift {
namespace {

Type *elementOf(Type *Kind) { return Kind->isArrayTy() ? elementOf(Kind->getArrayElementType()) : Kind; }

bool isRowOf(Type *Row, Type *Array) {
  return Row == Array || (Array && Array->isArrayTy() && isRowOf(Row, Array->getArrayElementType()));
}

bool isUnion(const StructType &Record) { return Record.hasName() && Record.getName().starts_with("union."); }

// The global that a thread-local address stands for, or else the value itself.
Value *variableAt(Value *Pointer) {
  auto *Call = dyn_cast<IntrinsicInst>(Pointer);
  return Call && Call->getIntrinsicID() == Intrinsic::threadlocal_address ? Call->getArgOperand(0) : Pointer;
}

std::optional<ArraySite> siteOfVariable(Value &Variable) {
  if (auto *Local = dyn_cast<AllocaInst>(&Variable)) {
    if (Local->isArrayAllocation())
      return ArraySite{ARRAY_DYNAMIC, "a block on the stack"};
    return ArraySite{ARRAY_LOCAL, ("local variable '" + Local->getName().split('.').first + "'").str()};
  }
  // The linker joins a section's variables into one table.
  auto *Global = dyn_cast<GlobalVariable>(&Variable);
  if (!Global || Global->hasSection() || Global->hasImplicitSection() || !Global->getValueType()->isSized() ||
      (Global->hasSanitizerMetadata() && Global->getSanitizerMetadata().NoAddress))
    return std::nullopt;
  std::string Name = Global->getName().starts_with(".str")
                         ? "a string literal"
                         : "global variable '" + demangle(Global->getName().str()) + "'";
  bool MayDiffer = Global->isDeclarationForLinker() || Global->isInterposable();
  return ArraySite{static_cast<uint32_t>(MayDiffer ? ARRAY_DECLARED : ARRAY_GLOBAL), Name};
}

} // namespace

class Walk {
  Places &Known;
  const Use &Pointer;
  // The type of what the pointer stands for, if that is known.
  Type *At = nullptr;
  // Something follows that, so no array at its end can be longer than it is declared.
  bool IsClosed = false;
  bool IsIndexed = false;

  int64_t sizeOf(Type *Kind) const { return static_cast<int64_t>(Known.Layout.getTypeAllocSize(Kind)); }

  void move(int64_t Bytes) {
    for (Extent &E : Found.Extents)
      E.Constant += Bytes;
  }

  void index(Value *Index, Type *Element) {
    auto *Literal = dyn_cast<ConstantInt>(Index);
    if (Literal)
      move(Literal->getSExtValue() * sizeOf(Element));
    for (Extent &E : Found.Extents) {
      if (!Literal)
        E.Terms.push_back({Index, sizeOf(Element)});
      E.MayJump |= !Literal || Literal->getValue().abs().ugt(LeastRedzone / std::max<int64_t>(sizeOf(Element), 1));
      E.MayBeDistant |= Known.Distances.contains(Index);
    }
    IsIndexed |= !Literal;
    // Structs that are indexed all have one size.
    if (!Literal || Element != At)
      IsClosed = !Literal;
    At = Element;
  }

  void enter(Extent E) {
    // A struct that is known to lie inside an array needs no check against that.
    if (E.Size != OpenEnded)
      erase_if(Found.Extents, [](const Extent &Outer) {
        return !Outer.Loaded && Outer.Terms.empty() && static_cast<uint64_t>(Outer.Constant) < Outer.Size;
      });
    if (Found.Extents.empty())
      Found.IsIndexedOnlyInside = !IsIndexed && E.Size != OpenEnded;
    Found.Extents.insert(Found.Extents.begin(), std::move(E));
  }

  void select(StructType *Record, unsigned Index, bool IsBound = true, StringRef Name = "") {
    const StructLayout &Offsets = *Known.Layout.getStructLayout(Record);
    uint64_t Begin = Offsets.getElementOffset(Index);
    move(static_cast<int64_t>(Begin));
    At = Record->getElementType(Index);
    // An array after a struct may be the room for that struct's last member.
    if (Type *Next = Known.Members.after(Record, Index))
      IsClosed = At->isArrayTy() || !Next->isArrayTy();
    if (!IsBound || !At->isArrayTy() || At->getArrayNumElements() <= 1 || isUnion(*Record))
      return;
    Extent Field;
    Field.Site = Known.Members.siteOf(Record, Index, Name);
    Field.Size = IsClosed ? sizeOf(At) : OpenEnded;
    Field.Element = elementOf(At);
    Field.IsField = true;
    for (unsigned Later = Index + 1; Later < Record->getNumElements(); Later++) {
      Field.MemberEnds.push_back(Offsets.getElementOffset(Later) - Begin);
      Field.MemberEnds.push_back(Field.MemberEnds.back() + sizeOf(Record->getElementType(Later)));
    }
    Field.MemberEnds.push_back(Offsets.getSizeInBytes() - Begin);
    enter(std::move(Field));
  }

  void step(GEPOperator &Step) {
    Type *Source = Step.getSourceElementType();
    // A cast to a struct may be container_of.
    if (Source->isStructTy() && !isRowOf(Source, At))
      leaveFields();
    auto *Literal = dyn_cast<ConstantInt>(Step.getOperand(1));
    Found.StepsBack = Step.getNumIndices() == 1 && Literal && Literal->getSExtValue() <= 0;
    index(Step.getOperand(1), Source);
    for (Value *Index : drop_begin(Step.indices())) {
      if (auto *Record = dyn_cast<StructType>(At))
        select(Record, cast<ConstantInt>(Index)->getZExtValue());
      else
        index(Index, GetElementPtrInst::getTypeAtIndex(At, Index));
    }
  }

  void beginAt(Value *Root) {
    if (auto Local =
            isa<LoadInst>(Root) ? Known.Locals.find(cast<LoadInst>(Root)->getPointerOperand()) : Known.Locals.end();
        Local != Known.Locals.end()) {
      Found.Extents.push_back(Local->second);
      Found.Extents[0].Loaded = cast<LoadInst>(Root);
      Found.IsIndexedOnlyInside = false; // it may hold some other pointer
      At = Local->second.Element;
      return;
    }
    Value *Variable = variableAt(Root);
    if (auto *Local = dyn_cast<AllocaInst>(Variable))
      At = Local->getAllocatedType();
    else if (auto *Global = dyn_cast<GlobalVariable>(Variable); Global && Global->getValueType()->isSized())
      At = Global->getValueType();
    if (std::optional<ArraySite> Site = siteOfVariable(*Variable); Site && sizeOf(At)) {
      Extent &Whole = Found.Extents.emplace_back();
      Whole.Variable = Variable;
      Whole.Size = Site->Kind == ARRAY_DYNAMIC ? 0 : sizeOf(At);
      Whole.Site = *Site;
      Whole.Element = elementOf(At);
    }
  }

  // Whether an array ends at this offset of an object.
  bool endsArray(Type *Kind, int64_t Offset) const {
    if (Offset <= 0 || Offset > sizeOf(Kind) || !Kind->isAggregateType())
      return false;
    if (auto *Record = dyn_cast<StructType>(Kind)) {
      const StructLayout &Offsets = *Known.Layout.getStructLayout(Record);
      unsigned Index = Offsets.getElementContainingOffset(Offset - 1);
      return endsArray(Record->getElementType(Index), Offset - static_cast<int64_t>(Offsets.getElementOffset(Index)));
    }
    Type *Element = Kind->getArrayElementType();
    return Offset == sizeOf(Kind) || endsArray(Element, (Offset - 1) % sizeOf(Element) + 1);
  }

  // Takes the steps that clang has folded into a constant offset from a global. Next is the step after those, if any.
  void unfold(int64_t Offset, GEPOperator *Next) {
    Type *Wanted = Next && Next->getSourceElementType()->isAggregateType() ? Next->getSourceElementType() : nullptr;
    std::optional<Spelling> Source;
    auto Spelled = [&]() -> const Spelling & {
      return Source ? *Source : Source.emplace(Known.Texts.of(Wanted ? Next->getOperandUse(0) : Pointer));
    };
    // libc touches what follows a pointer, but any other use may walk back from the end of an array.
    bool MayBeEnd = At && !Wanted && (Next || !isa<CallBase>(Pointer.getUser())) && endsArray(At, Offset);
    for (unsigned Depth = 0; At && Offset >= 0 && Offset < sizeOf(At) && !(Offset == 0 && isRowOf(Wanted, At));) {
      auto *Record = dyn_cast<StructType>(At);
      if (Record && !isUnion(*Record)) {
        const StructLayout &Offsets = *Known.Layout.getStructLayout(Record);
        unsigned Index = Offsets.getElementContainingOffset(Offset);
        Type *Member = Record->getElementType(Index);
        bool IsBound = Member->isArrayTy(), IsSpelled = IsBound && Spelled().Members.size() > Depth;
        if (Wanted)
          IsBound &= Offset > 0 || isRowOf(Wanted, Member) || IsSpelled;
        else if (IsBound)
          IsBound = (Offset > 0 || IsSpelled) && (!MayBeEnd || Spelled().IsPlain);
        select(Record, Index, IsBound, IsSpelled ? Spelled().Members[Depth] : "");
        Offset -= static_cast<int64_t>(Offsets.getElementOffset(Index));
        Depth++;
      } else if (At->isArrayTy()) {
        int64_t Size = sizeOf(At->getArrayElementType());
        index(ConstantInt::get(Type::getInt64Ty(At->getContext()), Offset / Size), At->getArrayElementType());
        Offset %= Size;
      } else {
        break;
      }
    }
    move(Offset);
    if (Wanted && !isRowOf(Wanted, At))
      leaveFields();
  }

public:
  Place Found;

  void leaveFields() {
    erase_if(Found.Extents, [](const Extent &E) { return E.IsField; });
    IsClosed = false;
  }

  Walk(Places &Known, const Use &Pointer) : Known(Known), Pointer(Pointer) {
    SmallVector<GEPOperator *> Steps;
    Value *Root = Pointer;
    for (; isa<GetElementPtrInst>(Root); Root = Steps.back()->getPointerOperand())
      Steps.push_back(cast<GEPOperator>(Root));
    if (Pointer->getType() != PointerType::get(Root->getContext(), 0))
      return;
    APInt Offset(64, 0);
    if (isa<Constant>(Root))
      Root = Root->stripAndAccumulateConstantOffsets(Known.Layout, Offset, true);
    beginAt(Root);
    bool IsPlainAccess = Steps.empty() && getLoadStorePointerOperand(Pointer.getUser()) == Pointer;
    if (isa<Constant>(Root) && !IsPlainAccess)
      unfold(Offset.getSExtValue(), Steps.empty() ? nullptr : Steps.back());
    else
      move(Offset.getSExtValue());
    for (GEPOperator *Step : reverse(Steps))
      step(*Step);
  }
};

Place Places::of(const Use &Pointer) { return Walk(*this, Pointer).Found; }

Place Places::ofEscaping(const Use &Pointer) {
  Walk W(*this, Pointer);
  const auto *Store = dyn_cast<StoreInst>(Pointer.getUser());
  const LoadInst *From = W.Found.Extents.empty() ? nullptr : W.Found.Extents[0].Loaded;
  bool WalksDown = Store && From && From->getPointerOperand() == Store->getPointerOperand();
  if (W.Found.StepsBack && !WalksDown)
    W.leaveFields();
  return W.Found;
}

void Places::followLocals(Function &F) {
  Locals.clear();
  std::vector<StoreInst *> Stores;
  for (Instruction &I : F.getEntryBlock())
    if (auto *Local = dyn_cast<AllocaInst>(&I);
        Local && Local->getAllocatedType()->isPointerTy() && isAllocaPromotable(Local))
      for (User *U : Local->users())
        if (isa<StoreInst>(U))
          Stores.push_back(cast<StoreInst>(U));
  // Each fact changes in one direction only, so this ends.
  for (bool Changed = true; std::exchange(Changed, false);) {
    for (StoreInst *Store : Stores) {
      Place Stored = ofEscaping(Store->getOperandUse(0));
      if (Stored.Extents.empty())
        continue;
      const Extent &New = Stored.Extents[0];
      auto [Entry, IsNew] = Locals.try_emplace(Store->getPointerOperand());
      Extent &All = Entry->second;
      auto Facts = [&] { return std::tuple(All.Element, All.IsField, All.MayJump, All.MayBeDistant); };
      auto Before = Facts();
      All.Element = IsNew || All.Element == New.Element ? New.Element : nullptr;
      All.IsField |= New.IsField;
      All.MayJump |= New.MayJump;
      All.MayBeDistant |= New.MayBeDistant;
      Changed |= IsNew || Before != Facts();
    }
  }
}

} // namespace sanshift
