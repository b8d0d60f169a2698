package emulator

import (
	"debug/elf"

	"golang.org/x/arch/x86/x86asm"

	"github.com/sanshift/sanshift/internal/notes"
)

// architectures are the guests that the plugin and the runtime know, by QEMU's names.
// What those know of instructions stands in child/arch.
var architectures = map[elf.Machine]string{elf.EM_X86_64: "x86_64"}

// comparedConstants spells the numbers that the program's own code compares with.
func comparedConstants(file *elf.File) (words []string) {
	text := file.Section(".text")
	if text == nil {
		return nil
	}
	code, _ := text.Data() // a dictionary is only a help
	for len(code) > 0 {
		instruction, _ := x86asm.Decode(code, 64)
		if number, ok := instruction.Args[1].(x86asm.Imm); ok && instruction.Op == x86asm.CMP {
			size := uint64(instruction.DataSize / 8)
			words = append(words, notes.Spellings(uint64(number)&(1<<(8*size)-1), size)...)
		}
		code = code[max(instruction.Len, 1):]
	}
	return words
}
