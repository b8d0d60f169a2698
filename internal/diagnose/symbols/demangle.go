package symbols

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

var spacing = strings.NewReplacer("operator<< <", "operator<<<", "operator< <", "operator<<", ", >", ">")

// rustHash ends a name in the older of Rust's two schemes, which otherwise looks like C++'s.
var rustHash = regexp.MustCompile(`17h[0-9a-f]{16}E(\.|$)`)

// Demangle spells a name as LLVM does, since the ids of bugs that users keep were made of those spellings. The two
// differ where a name refers to the parameters of several templates, which LLVM mixes up.
func Demangle(name string) string {
	if !strings.HasPrefix(name, "_Z") || rustHash.MatchString(name) {
		return demangle.Filter(name, demangle.LLVMStyle)
	}
	mangled, clone, isClone := strings.Cut(name, ".")
	text := withScopesAsCalls(mangled)
	if text == "" {
		tree, err := demangle.ToAST(mangled, demangle.LLVMStyle, demangle.NoRust)
		if err != nil {
			return name
		}
		text = demangle.ASTToString(tree, demangle.LLVMStyle)
	}
	if isClone {
		text += " (." + clone + ")"
	}
	return spacing.Replace(text)
}

// scopeMark begins the name of a scope that has been written as a call.
const scopeMark = "\x01"

var (
	scopeStart = regexp.MustCompile(`sr[1-9]`)
	digits     = regexp.MustCompile(`^\d+`)
)

// withScopesAsCalls demangles a name that has an expression like is_array<T>::value. The library counts is_array among
// the parts that can be referred to again, which clang does not, and so gets all later references wrong. It does
// not count it in is_array<T>().value, so that is parsed, and turned back. The result is empty for any other name.
func withScopesAsCalls(mangled string) string {
	var rewritten strings.Builder
	done := 0
	for _, at := range scopeStart.FindAllStringIndex(mangled, -1) {
		if scope, rest := sourceNames(mangled[at[0]+len("sr"):]); at[0] >= done && strings.HasPrefix(rest, "I") {
			fmt.Fprintf(&rewritten, "%sdtcl%d%s", mangled[done:at[0]], len(scopeMark+scope), scopeMark+scope)
			done = len(mangled) - len(rest)
		}
	}
	if done == 0 {
		return ""
	}
	tree, err := demangle.ToAST(rewritten.String()+mangled[done:], demangle.LLVMStyle, demangle.NoRust)
	if err != nil {
		return ""
	}
	if restored := tree.Copy(restoreScope, func(demangle.AST) bool { return false }); restored != nil {
		tree = restored
	}
	if text := demangle.ASTToString(tree, demangle.LLVMStyle); !strings.Contains(text, scopeMark) {
		return text
	}
	return ""
}

// sourceNames joins the names, each after its length, with which a text begins.
func sourceNames(text string) (joined, rest string) {
	var names []string
	for {
		number := digits.FindString(text)
		length, err := strconv.Atoi(number)
		if err != nil || length > len(text)-len(number) {
			return strings.Join(names, "::"), text
		}
		names, text = append(names, text[len(number):][:length]), text[len(number)+length:]
	}
}

func restoreScope(node demangle.AST) demangle.AST {
	member, ok := node.(*demangle.Binary)
	if !ok {
		return nil
	}
	call, ok := member.Left.(*demangle.Binary)
	if !ok {
		return nil
	}
	template, ok := call.Left.(*demangle.Template)
	if !ok {
		return nil
	}
	name, ok := template.Name.(*demangle.Name)
	inner, isCall := call.Right.(*demangle.ExprList)
	if !ok || !isCall || !strings.HasPrefix(name.Name, scopeMark) {
		return nil
	}
	var scope demangle.AST = &demangle.Template{Name: &demangle.Name{Name: name.Name[len(scopeMark):]}, Args: template.Args}
	for _, part := range inner.Exprs {
		scope = &demangle.Qualified{Scope: scope, Name: part}
	}
	return &demangle.Qualified{Scope: scope, Name: member.Right}
}
