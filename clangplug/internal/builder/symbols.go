package builder

import (
	"debug/elf"
	"slices"
)

func symbolsOf(path string) []elf.Symbol {
	file, err := elf.Open(path)
	if err != nil {
		return nil // another compiler's bitcode
	}
	defer file.Close()
	symbols, _ := file.Symbols()
	return symbols
}

// undefined lists what an object needs of others.
func undefined(symbols []elf.Symbol) (names []string) {
	for _, symbol := range symbols {
		if symbol.Section == elf.SHN_UNDEF {
			names = append(names, symbol.Name)
		}
	}
	return names
}

func defines(symbols []elf.Symbol, names ...string) bool {
	return slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Section != elf.SHN_UNDEF && slices.Contains(names, s.Name) })
}
