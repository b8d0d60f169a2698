package target

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/text/shell"
)

// Target is a program, and the way that inputs reach it.
type Target struct {
	Program Program `json:"program"`
	// Args are nil, and Socket is too, if a folder that had no record gave no clue to them.
	Args   []string `json:"args"`
	Socket *string  `json:"socket"`
}

// New describes a target of which everything is known. The socket is empty if inputs come in a file or on stdin.
func New(p Program, args []string, socket string) Target {
	return Target{p, append([]string{}, args...), &socket}
}

// Difference names the first way in which a target is not the recorded one, or is empty. What is not known makes none.
func (t Target) Difference(recorded Target) string {
	switch {
	case !t.Program.IsRebuildOf(recorded.Program) && t.Program.String() == recorded.Program.String():
		return fmt.Sprintf("its program is another %s, with other functions than this one", shell.Printable(t.Program.String()))
	case !t.Program.IsRebuildOf(recorded.Program):
		return shell.Printable(fmt.Sprintf("its program is %s, and this one is %s", recorded.Program, t.Program))
	case t.Args != nil && recorded.Args != nil && !slices.Equal(t.telling(t.Args), t.telling(recorded.Args)):
		return fmt.Sprintf("its program has %s, and this one has %s", spell(recorded.Args), spell(t.Args))
	case t.Socket != nil && recorded.Socket != nil && *t.Socket != *recorded.Socket:
		return shell.Printable(fmt.Sprintf("its socket is %s, and this one's is %s", cmp.Or(*recorded.Socket, "none"), cmp.Or(*t.Socket, "none")))
	default:
		return ""
	}
}

// telling leaves out an argument that makes no difference to the program.
func (t Target) telling(args []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "@@" && t.Program.IsHarness })
}

func spell(args []string) string {
	if len(args) == 0 {
		return "no arguments"
	}
	return "the arguments `-- " + shell.Printable(shell.Line(args...)) + "`"
}

// Check fails if the target is not the one that a place has recorded, which may be none.
func (t Target) Check(place string, recorded *Target) error {
	if recorded == nil {
		return nil
	}
	if difference := t.Difference(*recorded); difference != "" {
		return &Mismatch{strings.TrimSuffix(place, "/"), difference}
	}
	return nil
}

// Mismatch is the error of Check.
type Mismatch struct{ Place, Difference string }

func (m *Mismatch) Error() string {
	return fmt.Sprintf("%s belongs to another command: %s: correct the command, use another folder, or add --accept-change if this is meant", m.Place, m.Difference)
}
