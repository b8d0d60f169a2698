// The address of a global's member is a constant, and has lost what the source called it. So `g.name` looks just like
// `&g` if it is the first member, and like the end of an array that comes before it. The source's text tells them
// apart.
#include "clangplug/pass/bounds/bounds.h"

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

namespace sanshift {
namespace {

bool isWordCharacter(char C) { return isAlnum(C) || C == '_' || C == ':'; }

// Drops the text up to the first of these characters that is in no brackets, and that too.
StringRef dropPast(StringRef Text, StringRef Ends) {
  for (int Depth = 0; !Text.empty() && Depth >= 0 && Text.front() != ';'; Text = Text.drop_front()) {
    if (Depth == 0 && Ends.contains(Text.front()))
      return Text.drop_front().ltrim();
    Depth += int{StringRef("([{").contains(Text.front())} - int{StringRef(")]}").contains(Text.front())};
  }
  return "";
}

// The parenthesis with which a text ends, and all that follows it. Empty if there is none.
StringRef lastParenthesis(StringRef Text) {
  Text = Text.rtrim();
  size_t At = Text.size();
  for (int Depth = 0; At && Text.ends_with(")");) {
    At--;
    Depth += int{Text[At] == ')'} - int{Text[At] == '('};
    if (Depth == 0)
      return Text.drop_front(At);
  }
  return "";
}

// Takes the text at the user's location, and what its line has before that.
StringRef operandIn(StringRef Before, StringRef Text, const Use &Pointer) {
  // An assignment lies at its operator, as in "*(g.name + i) += 1".
  bool IsAddress = Pointer.getOperandNo() == unsigned{isa<StoreInst>(Pointer.getUser())};
  if (isa<LoadInst, StoreInst>(Pointer.getUser()) && IsAddress && Text.ltrim("+-*/%&|^<>").starts_with("="))
    return lastParenthesis(Before);
  if (const auto *Call = dyn_cast<CallBase>(Pointer.getUser())) {
    bool IsMacro = !calleeName(*Call).contains(Text.take_while(isWordCharacter));
    Text = dropPast(Text, "(");
    // A macro may take its arguments in another order, and a whole struct's address among them.
    if (IsMacro && Text.split(';').first.contains('&'))
      return "";
    for (unsigned Index = 0; Index < Pointer.getOperandNo(); Index++)
      Text = dropPast(Text, ",");
  } else if (isa<StoreInst>(Pointer.getUser())) {
    Text = Pointer.getOperandNo() == 0 ? dropPast(Text, "=") : "";
  }
  return Text;
}

Spelling parseSpelling(StringRef Text) {
  // A parenthesis that ends in a star is a cast.
  for (Text = Text.ltrim("&* "); Text.consume_front("("); Text = Text.ltrim("& "))
    if (StringRef Type = Text.split(')').first; Type.rtrim().ends_with("*"))
      Text = Text.drop_front(Type.size()).ltrim(")");
  Spelling Found;
  for (Text = Text.drop_while(isWordCharacter); !Text.empty(); Text = Text.ltrim()) {
    if (Text.consume_front(".") || Text.consume_front("->")) {
      Text = Text.drop_front(Found.Members.emplace_back(Text.take_while(isWordCharacter)).size());
      Found.IsPlain = true;
    } else if (Text.consume_front("[")) {
      Text = dropPast(Text, "]");
      Found.IsPlain = false;
    } else {
      break;
    }
  }
  Text = Text.ltrim(") ");
  Found.IsPlain &= !Text.starts_with("+") && !Text.starts_with("-");
  return Found;
}

} // namespace

Spelling Sources::of(const Use &Pointer) {
  const auto *User = dyn_cast<Instruction>(Pointer.getUser());
  const DILocation *At = User ? User->getDebugLoc().get() : nullptr;
  if (!At || !At->getLine() || !At->getColumn())
    return {};
  auto [File, IsNew] = Files.try_emplace(At->getFilename());
  if (IsNew) {
    // With a prefix map, only the name that the compiler was given may still lead to the file.
    const std::string &Given = At->getFile() == At->getScope()->getSubprogram()->getUnit()->getFile()
                                   ? User->getModule()->getSourceFileName()
                                   : "";
    for (const std::string &Path :
         {At->getFilename().str(), (At->getDirectory() + "/" + At->getFilename()).str(), Given})
      if (File->second.empty() && sys::fs::is_regular_file(Path))
        if (auto Content = MemoryBuffer::getFile(Path))
          File->second = (*Content)->getBuffer();
  }
  StringRef Text = File->second;
  for (unsigned Line = 1; Line < At->getLine() && !Text.empty(); Line++)
    Text = Text.split('\n').second;
  return parseSpelling(operandIn(Text.take_front(At->getColumn() - 1), Text.substr(At->getColumn() - 1), Pointer));
}

} // namespace sanshift
