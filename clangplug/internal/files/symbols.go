package files

import (
	"debug/elf"
	"slices"
)

// SymbolsOf lists those of an object. Anything but an ELF file has none, such as another compiler's bitcode.
func SymbolsOf(path string) []elf.Symbol {
	file, err := elf.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	symbols, _ := file.Symbols()
	return symbols
}

// Defines reports whether one of the names has a definition among the symbols.
func Defines(symbols []elf.Symbol, names ...string) bool {
	return slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Section != elf.SHN_UNDEF && slices.Contains(names, s.Name) })
}
