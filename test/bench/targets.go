package main

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color/palette"
	"image/gif"
	"image/jpeg"
	"image/png"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// target is a program to measure.
type target struct {
	name string
	args []string
	// tool is its name among binutils' programs. Any other is compiled with flags.
	tool  string
	cxx   bool
	flags []string
	seeds func() ([][]byte, error)
	// replayOnly targets have no campaign: their seeds are their corpus.
	replayOnly bool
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
	cmd := exec.Command("clang-19", "-O1", "-c", "-x", "c", "-", "-o", "-")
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

// build is one of the three ways to compile a target.
type build struct {
	name, cc, cxx string
	env           []string
}

var (
	plainBuild = build{"plain", "afl-clang-fast", "afl-clang-fast++", nil}
	asanBuild  = build{"asan", "afl-clang-fast", "afl-clang-fast++", []string{"AFL_USE_ASAN=1"}}
	ourBuild   = build{"sanshift", "sanshift-cc", "sanshift-c++", nil}
)

func (b build) run(folder string, argv ...string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = folder
	// AFL++'s compiler would raise the optimisation level.
	cmd.Env = slices.Concat(os.Environ(), b.env, []string{"AFL_DONT_OPTIMIZE=1", "AFL_QUIET=1", "ASAN_OPTIONS=detect_leaks=0", "CC=" + b.cc, "CFLAGS=-O2 -g"})
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out[max(0, len(out)-2000):])
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// program returns the target's executable. Compiled programs are kept; a bundle is always made anew.
func (b *bench) program(t target, how build) (string, error) {
	key := t.name + "." + how.name
	if path := b.programs[key]; path != "" {
		return path, nil
	}
	path := filepath.Join(b.folder, key)
	var err error
	if t.tool != "" {
		path = filepath.Join(b.folder, "binutils-"+how.name, "binutils", t.tool)
	}
	switch {
	case exists(path):
	case t.tool != "":
		err = b.buildBinutils(how)
	case t.cxx:
		err = how.run("", slices.Concat([]string{how.cxx, "-O2", "-g", "-o", path}, t.flags)...)
	default:
		err = how.run("", slices.Concat([]string{how.cc, "-O2", "-g", "-o", path}, t.flags)...)
	}
	if err == nil && how.name == ourBuild.name {
		bundle, started := filepath.Join(b.folder, t.name+".fuzz"), time.Now()
		err = how.run("", "sanshift", "build", path, "-o", bundle)
		log.Printf("sanshift build of %s took %v", t.name, time.Since(started).Round(time.Second))
		path = bundle
	}
	b.programs[key] = path
	return path, err
}

func (b *bench) buildBinutils(how build) error {
	log.Printf("building binutils with %s %s", how.cc, how.env)
	tarballs, _ := filepath.Glob("/usr/src/binutils/binutils-*.tar.xz")
	if tarballs == nil {
		return errors.New("no binutils source: apt-get install binutils-source")
	}
	source := filepath.Join(b.folder, strings.TrimSuffix(filepath.Base(tarballs[0]), ".tar.xz"))
	if !exists(source) {
		if err := how.run(b.folder, "tar", "xf", tarballs[0]); err != nil {
			return err
		}
	}
	configure := []string{filepath.Join(source, "configure"), "--without-zstd", "--without-debuginfod"}
	for part := range strings.FieldsSeq("gdb gdbserver sim ld gold gas gprof gprofng nls shared werror plugins libctf") {
		configure = append(configure, "--disable-"+part)
	}
	folder := filepath.Join(b.folder, "binutils-"+how.name)
	if err := errors.Join(os.MkdirAll(folder, 0o755), how.run(folder, configure...)); err != nil {
		return err
	}
	return how.run(folder, "make", fmt.Sprint("-j", runtime.NumCPU()), "all-binutils", "MAKEINFO=true")
}
