package afl

import (
	"debug/elf"
	"os"
	"os/exec"
	"slices"

	"github.com/sanshift/sanshift/internal/bundle"
)

// peer is a program that the fuzzer runs beside us, and that is no bundle.
type peer struct {
	path        string
	sharedInput bool
}

// foreignPeers begins with the fuzzer's target, if that is one. Every bundle of a campaign must come to the same list.
func foreignPeers(t aflTool) (peers []peer) {
	programs := t.programs()
	for i, name := range programs {
		// With no bundle among the others, the target is a wrapper that became us.
		if !isBundle(name) && (i > 0 || slices.ContainsFunc(programs[1:], isBundle)) {
			peers = append(peers, peer{name, asksForSharedInput(resolve(name))})
		}
	}
	return peers
}

func isBundle(name string) bool {
	path := resolve(name)
	_, err := bundle.ReadManifest(path)
	return err == nil || isSelf(path)
}

// isSanitizer reports whether afl-fuzz runs this process for SAND's -w, and not as its target.
func isSanitizer(t aflTool) bool {
	named := func(name string) bool { return isSelf(resolve(name)) }
	return !IsCmpLog() && slices.ContainsFunc(t.options['w'], named) && !named(t.target)
}

func resolve(name string) string {
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	return name
}

func isSelf(path string) bool {
	self, _ := os.Stat("/proc/self/exe")
	info, err := os.Stat(path)
	return err == nil && os.SameFile(self, info)
}

// asksForSharedInput reads the switch that a harness sets for AFL++'s runtime. It is exported, and so survives strip.
func asksForSharedInput(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	symbol, found := definition(file, "__afl_sharedmem_fuzzing")
	if !found || int(symbol.Section) >= len(file.Sections) {
		return false
	}
	var value [4]byte
	section := file.Sections[symbol.Section]
	if section.Type == elf.SHT_PROGBITS && section.ReaderAt != nil {
		_, _ = section.ReadAt(value[:], int64(symbol.Value-section.Addr)) // it stays off
	}
	return value != [4]byte{}
}

func definition(file *elf.File, name string) (elf.Symbol, bool) {
	for _, table := range []func() ([]elf.Symbol, error){file.DynamicSymbols, file.Symbols} {
		symbols, _ := table()
		if at := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name && s.Section != elf.SHN_UNDEF }); at >= 0 {
			return symbols[at], true
		}
	}
	return elf.Symbol{}, false
}
