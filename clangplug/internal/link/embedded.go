package link

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/internal/bundle/variants"
)

// Embedded is what an object, a program or a library carries.
type Embedded struct {
	Modules []BitcodeModule
	// Copies are the objects that are linked as they are, by their digests, and foreign lists them.
	Copies map[string][]byte
	copied []LinkedObject
	Link   *Recording
	// Unchecked are the contents of the records of that kind.
	Unchecked [][]byte
}

// BitcodeModule is one translation unit.
type BitcodeModule struct {
	// Digest stands for the bitcode and the assembly.
	Digest   string
	Bitcode  []byte
	llvm     int // of LLVM
	Assembly AssemblerInputs
	Oracles  map[string][]byte
}

// ReadEmbedded reads a file's records. Its errors call the file by the name, and its result is never nil.
func ReadEmbedded(name string, file *elf.File) (*Embedded, error) {
	e := &Embedded{Copies: map[string][]byte{}}
	records, err := readRecords(file)
	if err == nil {
		err = e.add(records)
	}
	if err != nil {
		return e, fmt.Errorf("%s %w", name, err)
	}
	return e, nil
}

func (e *Embedded) add(records []record) (err error) {
	oracles := variants.Names(variants.Oracles())
	for _, r := range records {
		switch last := len(e.Modules) - 1; {
		case r.kind == bitcodeRecord:
			e.Modules = append(e.Modules, BitcodeModule{Digest: files.Digest(r.content), Bitcode: r.content, Oracles: map[string][]byte{}})
		case r.kind == llvmRecord && last >= 0:
			e.Modules[last].llvm, err = strconv.Atoi(string(r.content))
		case (r.kind == assemblerRecord || r.kind == includedRecord) && last >= 0:
			e.Modules[last].Digest = files.Digest([]byte(e.Modules[last].Digest), r.content)
			e.Modules[last].Assembly.add(r)
		case slices.Contains(oracles, r.kind) && last >= 0:
			e.Modules[last].Oracles[r.kind] = r.content
		case r.kind == objectRecord || r.kind == memberRecord:
			object := LinkedObject{Copy: files.Digest(r.content), Lazy: r.kind == memberRecord}
			e.Copies[object.Copy], e.copied = r.content, append(e.copied, object)
		case r.kind == linkRecord:
			err = json.Unmarshal(r.content, &e.Link)
		case r.kind == uncheckedRecord:
			e.Unchecked = append(e.Unchecked, r.content)
		}
		if err != nil {
			return errDamaged
		}
	}
	return nil
}

func (e *Embedded) digests() (digests []string) {
	for _, m := range e.Modules {
		digests = append(digests, m.Digest)
	}
	return digests
}

// allObjects lists all that is embedded, for want of a recording: the modules, the objects, and then the members.
func (e *Embedded) allObjects(name, archive string) (objects []*LinkedObject) {
	for _, m := range e.Modules {
		objects = append(objects, &LinkedObject{Name: name, Archive: archive, Module: m.Digest})
	}
	for _, lazy := range []bool{false, true} {
		for _, object := range e.copied {
			if object.Lazy == lazy {
				objects = append(objects, &object)
			}
		}
	}
	return objects
}

// AssemblerInputs is what the assembly in a module's bitcode depends on, since that is only text.
type AssemblerInputs struct {
	// Flags are clang's.
	Flags []string
	// Files are those of .include and .incbin, by the paths that they were found under.
	Files []files.NamedContent
}

// The flags that the wrapper has the pass keep, besides -I and -Wa.
const (
	IntelSyntax       = "-masm=intel"
	ExternalAssembler = "-fno-integrated-as"
)

func (a *AssemblerInputs) add(r record) {
	if r.kind == assemblerRecord {
		a.Flags = strings.FieldsFunc(string(r.content), func(c rune) bool { return c == '\n' })
	} else {
		path, content, _ := bytes.Cut(r.content, []byte{0})
		a.Files = append(a.Files, files.NamedContent{Name: string(path), Content: content})
	}
}

func (a AssemblerInputs) IsEmpty() bool { return len(a.Flags) == 0 && len(a.Files) == 0 }

// LLVMRelease is the one of LLVM that compiled all modules, or 0 if there are none.
// A variant has one plugin and one stock runtime, and oracles' objects are compiled already.
func (e *Embedded) LLVMRelease() (int, error) {
	for _, m := range e.Modules {
		if first := e.Modules[0]; m.llvm != first.llvm {
			return 0, fmt.Errorf("%s was compiled by LLVM %d, and %s by LLVM %d: compile everything again with one of them (SANSHIFT_CLANG chooses)",
				e.titleOf(first), first.llvm, e.titleOf(m), m.llvm)
		}
	}
	if len(e.Modules) == 0 {
		return 0, nil
	}
	return e.Modules[0].llvm, nil
}

func (e *Embedded) titleOf(m BitcodeModule) string {
	for o := range e.Link.Objects() {
		if o.Module == m.Digest {
			return cmp.Or(o.Title(), "one object")
		}
	}
	return "one object"
}
