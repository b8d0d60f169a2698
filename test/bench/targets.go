package main

import (
	"bytes"
	"errors"
	"image"
	"image/color/palette"
	"image/gif"
	"image/jpeg"
	"image/png"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/toolchain"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// target is a program to measure.
type target struct {
	// sanitizers, if set, is the flag that a checked harness for libFuzzer gets.
	sanitizers string
	name       string
	args       []string
	// tool is its name among binutils' programs. Any other is compiled with flags.
	tool  string
	cxx   bool
	flags []string
	seeds func() ([][]byte, error)
	// isRust is set for a program of test/bench/crates.
	isRust bool
	// replayOnly targets have no campaign: their seeds are their corpus.
	replayOnly bool
	// like names a target whose program this one shares.
	like  string
	plant *plant
	// recipe builds it from Debian's source, with these variables.
	recipe    string
	recipeEnv []string
	// release, if set, is the one whose upstream archive is built, without Debian's patches.
	release string
	// jails is set for a program that changes files, and so runs only in a jail. It is the folder of its campaigns.
	jails string
	// socket is where a server takes its input.
	socket string
	// foreign is set for Debian's build of an installed program for another processor.
	foreign *foreign
	// An installed program has no source, and an extra one was given by a flag.
	installed, extra bool
}

const sources = "test/bench/targets/"

var targets = []target{
	{name: "nm", tool: "nm-new", args: []string{"@@"}, seeds: objectSeed},
	{name: "cxxfilt", tool: "cxxfilt", seeds: texts("_ZN3foo3barIiEEvRKT_PFicE\n", "_ZNSt6vectorIiSaIiEE9push_backERKi\n")},
	{name: "objdump", tool: "objdump", args: []string{"-d", "@@"}, seeds: objectSeed},
	{name: "duktape", flags: []string{"-I/usr/share/duktape", sources + "duktape.c", "/usr/share/duktape/duktape.c", "-lm"}, args: []string{"@@"},
		seeds: texts(`var a = [3, 1, 2].reverse().map(function (x) { return x * 2.5; }); JSON.stringify({a: a, s: "x".concat(a).replace(/\d/g, "n")})`)},
	{name: "stb_image", flags: []string{sources + "stb_image.c", "-lm"}, args: []string{"@@"}, seeds: imageSeeds},
	{name: "json", cxx: true, flags: []string{sources + "json.cpp"}, args: []string{"@@"}, seeds: jsonSeeds},
	{name: "harness", cxx: true, flags: []string{"-DHARNESS", "-fsanitize=fuzzer", sources + "json.cpp"}, seeds: jsonSeeds},
	{name: "shifting", flags: []string{sources + "shifting.c"}, args: []string{"@@"}, seeds: lightThenHeavy, replayOnly: true},
}

var planted = target{name: "planted", flags: []string{sources + "planted.c"}, args: []string{"@@"},
	seeds: texts("N\x05aliceT\x02\x01\x01L\x02\x01\x02E\x0fplain text hereC\x00U\x00Z\x02ab")}

var jsonSeeds = texts(`{"name": "caf\u00e9", "list": [1, -2.5e3, true, null], "inner": {"a": [], "b": "text"}}`)

func texts(all ...string) func() ([][]byte, error) {
	return func() (seeds [][]byte, _ error) {
		for _, text := range all {
			seeds = append(seeds, []byte(text))
		}
		return seeds, nil
	}
}

func lightThenHeavy() ([][]byte, error) {
	return append(slices.Repeat([][]byte{[]byte("\x00 is light")}, 5000), slices.Repeat([][]byte{[]byte("\x20 is heavy")}, 5000)...), nil
}

func objectSeed() ([][]byte, error) {
	llvm, err := toolchain.Find()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(llvm.Tool("clang"), "-O1", "-c", "-x", "c", "-", "-o", "-")
	cmd.Stdin = strings.NewReader("int total; int puts(const char *); int add(int n) { puts(\"adding\"); return total += n; }")
	object, err := cmd.Output()
	return [][]byte{object}, err
}

func imageSeeds() ([][]byte, error) {
	picture := image.NewPaletted(image.Rect(0, 0, 8, 8), palette.WebSafe[:16])
	for i := range picture.Pix {
		picture.Pix[i] = uint8(i * 7 % 16)
	}
	var asPNG, asGIF, asJPEG bytes.Buffer
	err := errors.Join(png.Encode(&asPNG, picture), gif.Encode(&asGIF, picture, nil), jpeg.Encode(&asJPEG, picture, nil))
	return [][]byte{asPNG.Bytes(), asGIF.Bytes(), asJPEG.Bytes()}, err
}

func (b *bench) addTool(line string) error {
	words := strings.Fields(line)
	if len(words) == 0 {
		return errors.New("name one of binutils' programs")
	}
	b.extra = append(b.extra, target{name: words[0], tool: words[0], args: words[1:], seeds: objectSeed, extra: true})
	return nil
}

func (b *bench) addSource(line string) error {
	words := strings.Fields(line)
	if len(words) < 2 {
		return errors.New("give a folder of seeds, and a C file whose program takes the input's name")
	}
	seeds := func() ([][]byte, error) { return corpus.Sequence(words[0]) }
	b.extra = append(b.extra, target{name: strings.TrimSuffix(filepath.Base(words[1]), ".c"), flags: words[1:], args: []string{"@@"}, seeds: seeds, extra: true})
	return nil
}
