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
	"github.com/sanshift/sanshift/clangplug/internal/sanitize"
	"github.com/sanshift/sanshift/internal/bundle/variants"
)

// Embedded is what the records of an object, a program or a library hold.
type Embedded struct {
	Modules []BitcodeModule
	// Copies are the objects without usable bitcode, by digest. copied lists them in the order of their records.
	Copies map[string][]byte
	copied []LinkedObject
	// Link is nil for an object, and for what another compiler has linked.
	Link *Recording
	// Unchecked holds what [AddUnchecked] was given for each object of the link.
	Unchecked [][]byte
}

// BitcodeModule is one translation unit.
type BitcodeModule struct {
	// Digest covers the bitcode, Assembly and Sanitizers.
	Digest   string
	Bitcode  []byte
	llvm     int // the major release that compiled it
	Assembly AssemblerInputs
	// Sanitizers are the flags that it was compiled with. The bitcode has UBSan's checks, but neither ASan's nor coverage.
	Sanitizers sanitize.Flags
	// Oracles are the objects that were compiled from the same source for UBSan and MSan, by the oracle's name.
	Oracles map[string][]byte
}

// ReadEmbedded reads a file's records. Its errors call the file by the given name. Its result is never nil.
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

// HasRuntime reports whether a file is a program whose [Recording] says so.
func HasRuntime(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	e, err := ReadEmbedded(path, file)
	return err == nil && e.Link != nil && e.Link.HasRuntime
}

func (e *Embedded) add(records []record) (err error) {
	oracles := variants.Names(variants.Oracles())
	m := &BitcodeModule{Oracles: map[string][]byte{}} // the last module, which the records after it describe
	for _, r := range records {
		switch {
		case r.kind == bitcodeRecord:
			e.Modules = append(e.Modules, BitcodeModule{Digest: files.Digest(r.content), Bitcode: r.content, Oracles: map[string][]byte{}})
			m = &e.Modules[len(e.Modules)-1]
		case r.kind == llvmRecord:
			m.llvm, err = strconv.Atoi(string(r.content))
		case r.kind == flagsRecord:
			m.Digest, m.Sanitizers = files.Digest([]byte(m.Digest), r.content), strings.Fields(string(r.content))
		case r.kind == assemblerRecord:
			m.Digest = files.Digest([]byte(m.Digest), r.content)
			m.Assembly.Flags = strings.FieldsFunc(string(r.content), func(c rune) bool { return c == '\n' })
		case r.kind == includedRecord:
			path, content, _ := bytes.Cut(r.content, []byte{0})
			m.Digest = files.Digest([]byte(m.Digest), r.content)
			m.Assembly.Files = append(m.Assembly.Files, files.NamedContent{Name: string(path), Content: content})
		case slices.Contains(oracles, r.kind):
			m.Oracles[r.kind] = r.content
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

// allObjects lists all that is embedded, for when it is not known how that was linked: first the modules, then the
// copied objects, then the copied members of archives.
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

// AssemblerInputs is what a module's inline assembly depends on. Bitcode holds assembly as text, which gives the same
// code only with the same flags and files.
type AssemblerInputs struct {
	// Flags are clang's.
	Flags []string
	// Files are those of .include and .incbin, by the paths that they were found under.
	Files []files.NamedContent
}

// Besides these two, [AssemblerInputs.Flags] may hold -I and -Xassembler.
const (
	IntelSyntax       = "-masm=intel"
	ExternalAssembler = "-fno-integrated-as"
)

// IsEmpty reports whether the module compiles without special flags or files.
func (a AssemblerInputs) IsEmpty() bool { return len(a.Flags) == 0 && len(a.Files) == 0 }

// LLVMRelease is the major release that compiled all modules, or 0 if there are none. Releases cannot be mixed: a
// variant has one pass plugin and one sanitizer runtime, and the oracles' objects are compiled already.
func (e *Embedded) LLVMRelease() (int, error) {
	for _, m := range e.Modules {
		if first := e.Modules[0]; m.llvm != first.llvm {
			return 0, fmt.Errorf("%s was compiled by LLVM %d, and %s by LLVM %d: compile everything again with one of them (SANSHIFT_CLANG chooses)",
				e.TitleOf(first), first.llvm, e.TitleOf(m), m.llvm)
		}
	}
	if len(e.Modules) == 0 {
		return 0, nil
	}
	return e.Modules[0].llvm, nil
}

// TitleOf names the object that a module of a link came from.
func (e *Embedded) TitleOf(m BitcodeModule) string {
	for _, o := range e.Link.Objects() {
		if o.Module == m.Digest {
			return cmp.Or(o.Title(), "one object")
		}
	}
	return "one object"
}
