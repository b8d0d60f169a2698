package detect

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

// cutSections truncates a file after its last segment, as sstrip does. Some tools leave the header pointing at the lost table.
func cutSections(t *testing.T, path string, mendsHeader bool) {
	file, err := elf.Open(path)
	kit.Check(t, err)
	defer file.Close()
	content, end := []byte(kit.Read(t, path)), uint64(0)
	for _, p := range file.Progs {
		end = max(end, p.Off+p.Filesz)
	}
	if mendsHeader && file.Class == elf.ELFCLASS32 {
		clear(content[0x20:0x24])
		clear(content[0x30:0x34])
	} else if mendsHeader {
		clear(content[0x28:0x30])
		clear(content[0x3c:0x40])
	}
	kit.Check(t, os.WriteFile(path, content[:end], 0o755))
}

const overflows = "#include <stdlib.h>\nint main(void) { char *volatile name = malloc(8); name[8] = 1; }"

func TestAProgramNeedsNoSections(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "main.c", overflows)
	kit.Shell(t, dir, "gcc main.c -o moved; gcc -no-pie -Wl,--hash-style=sysv main.c -o fixed; gcc -static main.c -o static; gcc -static-pie main.c -o static-pie")
	for name, mendsHeader := range map[string]bool{"moved": true, "fixed": false} {
		cutSections(t, filepath.Join(dir, name), mendsHeader)
		if o := kit.Succeed(t, dir, "sanshift", "build", "--binary", name); strings.Contains(o.Stderr, "warning") {
			t.Error(o)
		}
		kit.WantBug(t, kit.Run(t, dir, "./"+name+".fuzz"), "heap-buffer-overflow")
	}
	// A static program's symbols go with its sections.
	for _, name := range []string{"static", "static-pie"} {
		cutSections(t, filepath.Join(dir, name), true)
		kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "build", "--binary", name), "statically linked and stripped")
	}
}

func TestFirmwareNeedsNoSectionsInItsLibraries(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "main.c", overflows)
	kit.Shell(t, dir, fmt.Sprintf(`mkdir -p root/lib; cp /usr/%[1]s/lib/{ld-linux-armhf.so.3,libc.so.6} root/lib; %[1]s-gcc main.c -o prog
		gcc -shared -fPIC %[2]s/examples/harness/record.c -o librecord.so; printf Rx >short`, kit.Armhf.Triple, kit.Root))
	for _, name := range []string{"prog", "root/lib/ld-linux-armhf.so.3", "root/lib/libc.so.6", "librecord.so"} {
		cutSections(t, filepath.Join(dir, name), true)
	}
	kit.Succeed(t, dir, "sanshift", "build", "--binary", "--sysroot", "root", "prog")
	kit.WantBug(t, kit.Run(t, dir, "./prog.fuzz"), "heap-buffer-overflow")
	kit.Succeed(t, dir, "sanshift", "build", "--binary", "librecord.so", "--harness", filepath.Join(kit.Root, "examples/harness/harness.c"), "-o", "record.fuzz")
	kit.WantBug(t, kit.Run(t, dir, "./record.fuzz", "short"), "heap-buffer-overflow")
}

func TestAGuestKeepsWhatQEMUIsToldToSet(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "shim.c", "#include <unistd.h>\n__attribute__((constructor)) static void greet(void) { write(1, \"shim \", 5); }")
	kit.Write(t, dir, "main.c", `#include <stdio.h>
		#include <stdlib.h>
		int main(void) { printf("%s %s", getenv("KEPT") ?: "-", getenv("DROPPED") ?: "-"), fflush(stdout); char *volatile name = malloc(8); name[8] = 1; }`)
	kit.Shell(t, dir, "mkdir lib; gcc -w -shared -fPIC shim.c -o lib/shim.so; gcc main.c -Wl,-rpath,'$ORIGIN' -o prog; sanshift build --binary prog")
	for want, variables := range map[string][]string{
		"shim yes -": {"QEMU_SET_ENV=KEPT=yes,LD_PRELOAD=shim.so,LD_LIBRARY_PATH=" + filepath.Join(dir, "lib")},
		"- -":        {"QEMU_UNSET_ENV=DROPPED,LD_PRELOAD", "DROPPED=yes", "LD_PRELOAD=" + filepath.Join(dir, "lib/shim.so")},
	} {
		o := kit.Run(t, dir, append(variables, "./prog.fuzz")...)
		kit.WantBug(t, o, "heap-buffer-overflow")
		if o.Stdout != want {
			t.Errorf("want %q, got %v", want, o)
		}
	}
}
