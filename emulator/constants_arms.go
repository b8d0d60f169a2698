package emulator

import (
	"encoding/binary"
	"math/bits"

	"github.com/sanshift/sanshift/internal/bundle/notes"
)

// loaded follows the constants that code puts together in registers, since ARM's comparisons have room for only small ones.
type loaded struct {
	values [32]uint64
	// since is the instruction at which each was last set, counted from 1.
	since [32]int
	now   int
	words []string
}

// lifetime is for how many instructions a register is taken to keep its constant, since other writes to registers are not
// decoded.
const lifetime = 32

func (l *loaded) set(register uint32, value uint64) {
	l.values[register], l.since[register] = value, l.now
}

// insert sets 16 of a register's bits.
func (l *loaded) insert(register, value, shift uint32) {
	l.set(register, l.values[register]&^(0xffff<<shift)|uint64(value)<<shift)
}

func (l *loaded) spell(value, size uint64) {
	l.words = append(l.words, notes.Spellings(value&(1<<(8*size)-1), size)...)
}

func (l *loaded) compare(size uint64, registers ...uint32) {
	for _, r := range registers {
		if l.since[r] != 0 && l.now-l.since[r] <= lifetime {
			l.spell(l.values[r], size)
		}
	}
}

// load takes a word from among the code.
func (l *loaded) load(register uint32, code []byte, at int) {
	if at >= 0 && at+4 <= len(code) {
		l.set(register, uint64(binary.LittleEndian.Uint32(code[at:])))
	}
}

func field(word uint32, lowest, count int) uint32 { return word >> lowest & (1<<count - 1) }

func comparedOnAArch64(code []byte) []string {
	var l loaded
	for at := 0; at+4 <= len(code); at += 4 {
		w := binary.LittleEndian.Uint32(code[at:])
		size, target, half, shift := uint64(4<<(w>>31)), field(w, 0, 5), field(w, 5, 16), 16*field(w, 21, 2)
		switch l.now++; {
		case w&0x7f800000 == 0x52800000: // movz
			l.set(target, uint64(half)<<shift)
		case w&0x7f800000 == 0x12800000: // movn
			l.set(target, ^(uint64(half) << shift))
		case w&0x7f800000 == 0x72800000: // movk
			l.insert(target, half, shift)
		case w&0x7f80001f == 0x7100001f: // cmp with a constant
			l.spell(uint64(field(w, 10, 12))<<(12*field(w, 22, 1)), size)
		case w&0x7f000000 == 0x6b000000, w&0x7fe00c10 == 0x7a400000, w&0x7f200000 == 0x4a000000: // subs, ccmp and eor
			l.compare(size, field(w, 5, 5), field(w, 16, 5))
		}
	}
	return l.words
}

// comparedOnARM reads the code in both instruction sets, since a stripped file does not tell them apart.
func comparedOnARM(code []byte) []string {
	var l loaded
	for at := 0; at+4 <= len(code); at += 4 {
		w := binary.LittleEndian.Uint32(code[at:])
		target, half := field(w, 12, 4), field(w, 16, 4)<<12|field(w, 0, 12)
		switch l.now++; {
		case w&0xfff00000 == 0xe3000000: // movw
			l.set(target, uint64(half))
		case w&0xfff00000 == 0xe3400000: // movt
			l.insert(target, half, 16)
		case w&0xffff0000 == 0xe59f0000: // ldr from after the pc
			l.load(target, code, at+8+int(field(w, 0, 12)))
		case w&0xfff0f000 == 0xe3500000: // cmp with a constant
			l.spell(uint64(bits.RotateLeft32(field(w, 0, 8), -2*int(field(w, 8, 4)))), 4)
		case w&0x0ff0fff0 == 0x01500000: // cmp
			l.compare(4, field(w, 16, 4), field(w, 0, 4))
		}
	}
	return append(l.words, comparedInThumb(code)...)
}

func comparedInThumb(code []byte) []string {
	var l loaded
	for at := 0; at+4 <= len(code); at += 2 {
		h := uint32(binary.LittleEndian.Uint16(code[at:]))
		w := h<<16 | uint32(binary.LittleEndian.Uint16(code[at+2:]))
		target, half := field(w, 8, 4), field(w, 16, 4)<<12|field(w, 26, 1)<<11|field(w, 12, 3)<<8|field(w, 0, 8)
		switch l.now++; {
		case w&0xfbf08000 == 0xf2400000: // movw
			l.set(target, uint64(half))
		case w&0xfbf08000 == 0xf2c00000: // movt
			l.insert(target, half, 16)
		case h>>11 == 0x09: // ldr from after the pc
			l.load(field(h, 8, 3), code, at&^3+4+4*int(field(h, 0, 8)))
		case h>>6 == 0x10a: // cmp of low registers
			l.compare(4, field(h, 0, 3), field(h, 3, 3))
		case h>>8 == 0x45: // cmp
			l.compare(4, field(h, 7, 1)<<3|field(h, 0, 3), field(h, 3, 4))
		}
		if h >= 0xe800 {
			at += 2
		}
	}
	return l.words
}
