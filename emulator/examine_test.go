package emulator

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle"
)

func TestOnlyAConstantThatIsComparedIsAWord(t *testing.T) {
	const magic = "\x0d\xf0\xed\x5e"
	// Each puts 0x5eedf00d into a register, and compares that.
	for name, c := range map[string]struct {
		read          func([]byte) []string
		load, compare string
	}{
		"aarch64": {comparedOnAArch64, "a1019e52 a1ddab72", "1f00016b"},
		"arm":     {comparedOnARM, "0d100fe3 ed1e45e3", "010050e1"},
		"thumb":   {comparedOnARM, "4ff20d01 c5f6ed61", "8842"},
	} {
		for text, want := range map[string]bool{c.load + c.compare: true, c.load: false} {
			code, err := hex.DecodeString(strings.ReplaceAll(text, " ", "") + "00000000")
			if words := c.read(code); err != nil || slices.Contains(words, magic) != want {
				t.Errorf("%s, %s: got %q, %v", name, text, words, err)
			}
		}
	}
}

func TestMessagesAreNoKeywords(t *testing.T) {
	got := keywords([]byte("GET \x00cannot open the file\x00%s: bad\x00\x01\x02<!DOCTYPE\x00\x80abc\x00main.c\x00--help\x00IHDR\x00IHDR\x00ab\x00"))
	if want := []string{"GET ", "IHDR", "<!DOCTYPE"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAPatchStopsShortOfTheNextFunction(t *testing.T) {
	for complete, want := range map[bool]uint64{true: 16, false: 1} {
		all := withRoom([]codeSymbol{
			{name: "next", address: 0x110, size: 8, room: 8}, {name: "free", address: 0x100, size: 1, room: 1},
			{name: "memcpy", address: 0x200, size: 64, room: 64}, {name: "memmove", address: 0x200, size: 64, room: 64},
			{name: "inner", address: 0x204, size: 8, room: 8}, {name: "free", address: 0x80, size: 9, room: 9, hidden: true},
		}, complete)
		own := ownFunctions(all, []string{"malloc", "free", "memmove", "memcpy"})
		if !slices.Equal(own, []bundle.OwnFunction{{Name: "free", Address: 0x100, Room: want}, {Name: "memmove", Address: 0x200, Room: 4}}) {
			t.Errorf("with all symbols %v: got %+v", complete, own)
		}
	}
}

func TestOnlyLibcMayReadAhead(t *testing.T) {
	var all []codeSymbol
	for i, name := range strings.Fields("strlen __strlen_avx2 strlen_of_mine string __memchr_neon strtol") {
		all = append(all, codeSymbol{name: name, address: 0x101 + 16*uint64(i), size: 16})
	}
	if got := readingAhead(all); !slices.Equal(got, []abi.Span{{Begin: 0x100, End: 0x120}, {Begin: 0x140, End: 0x150}}) {
		t.Errorf("got %#v", got)
	}
}
