package symbols

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sanshift/sanshift/internal/toolchain"
)

// build runs a script that makes the file p from testdata, with the tools of our LLVM.
func build(t *testing.T, script string) (program string) {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs LLVM")
	}
	llvm, err := toolchain.Find()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+llvm.Tool("")+":"+os.Getenv("PATH"))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return filepath.Join(dir, "p")
}

// addressesOf spreads a few thousand over the code.
func addressesOf(t *testing.T, program string) (all []uint64) {
	t.Helper()
	file, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text := file.Section(".text")
	for address := text.Addr; address < text.Addr+text.Size; address += text.Size/4000 | 1 {
		all = append(all, address)
	}
	return all
}

// agree lets our paths be clean, and lets us read a name that LLVM gives up on. The C++ library's
// names are in no bug's id, and some differ further on, in how packs are written.
func agree(ours, llvms Location) bool {
	llvms.Function = Demangle(llvms.Function)
	for _, s := range []*Location{&ours, &llvms} {
		if s.File = path.Clean(s.File); strings.Contains(s.File, "/include/c++/") {
			s.Function = s.Function[:min(len(s.Function), 10)]
		}
	}
	return ours == llvms
}

// agreeWithLLVM counts the addresses that have a line, and those that lie in inlined code.
func agreeWithLLVM(t *testing.T, program string) (lines, inlined int) {
	t.Helper()
	addresses, questions := addressesOf(t, program), &bytes.Buffer{}
	for _, address := range addresses {
		fmt.Fprintf(questions, "%#x\n", address)
	}
	cmd := exec.Command(toolchain.Symbolizer(""), "--output-style=JSON", "--inlines", "--demangle", "--no-debuginfod", "--obj="+program)
	cmd.Stdin = questions
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	m, answers := Open(program), json.NewDecoder(bytes.NewReader(out))
	for _, address := range addresses {
		var answer struct {
			Symbol []struct {
				FunctionName, FileName  string
				Line, Column, StartLine int
			}
		}
		if err := answers.Decode(&answer); err != nil {
			t.Fatal(err)
		}
		var want []Location
		for _, s := range answer.Symbol {
			want = append(want, Location{s.FunctionName, s.FileName, s.Line, s.Column, s.StartLine, false})
		}
		got := m.At(address)
		if !slices.EqualFunc(got, want, agree) {
			t.Fatalf("at %#x:\n got %v\nwant %v", address, got, want)
		}
		lines, inlined = lines+min(got[0].Line, 1), inlined+min(len(got)-1, 1)
	}
	return lines, inlined
}

func TestWeAgreeWithLLVM(t *testing.T) {
	const apart = "; objcopy --only-keep-debug p p.debug; strip p; objcopy --add-gnu-debuglink=p.debug p"
	for name, script := range map[string]string{
		"C":                  "clang -O0 -g p.c -o p",
		"C, optimised":       "clang -O2 -g p.c -o p",
		"DWARF 4":            "clang -O2 -gdwarf-4 -no-pie p.c -o p",
		"only lines":         "clang -O2 -gline-tables-only -fdebug-info-for-profiling p.c -o p",
		"compressed":         "clang -O2 -g -gz p.c -o p",
		"dropped code":       "clang -O2 -g -ffunction-sections -fuse-ld=lld -Wl,--gc-sections p.c -o p",
		"a relative source":  "mkdir build; cd build; clang -O2 -g ../p.c -o ../p",
		"an absolute source": `here=$PWD; cd /usr; clang -O2 -g "$here/p.c" -o "$here/p"`,
		"relative folders":   `mkdir build; cd build; gcc -O2 -g -fdebug-prefix-map="$PWD"=./build ../p.c -o ../p`,
		"64-bit offsets":     "gcc -O2 -g -gdwarf64 p.c -o p",
		"a debug link":       "clang -O2 -g p.c -o p" + apart,
		"split":              "clang -O2 -g -gsplit-dwarf p.c -o p",
		"split by gcc":       "gcc -O2 -g -gsplit-dwarf p.c -o p",
		"gcc and LTO":        "gcc -O2 -g -flto p.c -o p",
		"C++":                "clang++ -O0 -g p.cpp -o p",
		"C++, optimised":     "clang++ -O2 -g p.cpp -o p",
		"C++ by gcc":         "g++ -O2 -g -shared -fPIC p.cpp -o p",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if lines, inlined := agreeWithLLVM(t, build(t, script)); lines < 100 || (inlined < 20 && strings.Contains(script, "-O2")) {
				t.Errorf("only %d addresses have a line, and %d are inlined", lines, inlined)
			}
		})
	}
	// Its debug information, if that is installed, is found by its build id.
	agreeWithLLVM(t, build(t, `ln -s "$(gcc -print-file-name=libc.so.6)" p`))
	if lines, _ := agreeWithLLVM(t, build(t, "clang -O2 -g p.c -o p"+apart+"; echo >>p.debug")); lines > 0 {
		t.Error("a debug file with another checksum was used")
	}
}

func TestNamesAreSpelledAsByLLVM(t *testing.T) {
	for name, want := range map[string]string{
		"main":                    "main",
		"_Znot":                   "_Znot",
		"_Z1fPv.constprop.0.cold": "f(void*) (.constprop.0.cold)",
		"_ZlsIiEvR1ST_":           "void operator<<<int>(S&, int)",
		"_Z4isr1IiEvT_":           "void isr1<int>(int)",
		"_Z1fIiENSt9enable_ifIXsr3std11is_integralIT_EE5valueEvE4typeERS1_": "std::enable_if<std::is_integral<int>::value, void>::type f<int>(int&)",
	} {
		if got := Demangle(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestADamagedFileCostsOnlyNames(t *testing.T) {
	program := build(t, "clang -O2 -g p.c -o p")
	addresses, damaged := addressesOf(t, program), program+".damaged"
	whole, err := os.ReadFile(program)
	if err != nil {
		t.Fatal(err)
	}
	wantAnswers := func(m *Module) {
		for _, address := range addresses {
			if len(m.At(address)) == 0 || m.Start(address) > address {
				t.Fatalf("no answer at %#x", address)
			}
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		content := slices.Clone(whole)
		for range 20 {
			content[len(content)-1-random.IntN(len(content)/2)] = byte(random.Uint32())
		}
		if err := os.WriteFile(damaged, content, 0o600); err != nil {
			t.Fatal(err)
		}
		wantAnswers(Open(damaged))
	}
	m := Open(program)
	if err := errors.Join(os.Truncate(program, 0), syscall.Mkfifo(program+".pipe", 0o600)); err != nil {
		t.Fatal(err)
	}
	wantAnswers(m)
	wantAnswers(Open(program + ".pipe"))
}
