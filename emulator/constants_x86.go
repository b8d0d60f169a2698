package emulator

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/sanshift/sanshift/internal/bundle/notes"
)

// comparedOnX86 also takes each constant of 64 bits, since no comparison has room for one.
func comparedOnX86(code []byte) (words []string) {
	for len(code) > 0 {
		instruction, _ := x86asm.Decode(code, 64)
		number, ok := instruction.Args[1].(x86asm.Imm)
		if isWide := instruction.Op == x86asm.MOV && int64(int32(number)) != int64(number) && instruction.DataSize == 64; ok && (instruction.Op == x86asm.CMP || isWide) {
			size := uint64(instruction.DataSize / 8)
			words = append(words, notes.Spellings(uint64(number)&(1<<(8*size)-1), size)...)
		}
		code = code[max(instruction.Len, 1):]
	}
	return words
}
