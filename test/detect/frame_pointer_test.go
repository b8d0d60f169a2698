package detect

import (
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

// Code without frame pointers may keep any number in that register, as glibc's regexec does.
func TestANegativeFramePointerIsNoCrash(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "main.c", `__asm__(".text; allocate: push %rbp; mov $-8, %rbp; mov $1, %edi; call malloc@PLT; pop %rbp; ret");
		void *allocate(void), free(void *);
		int main(void) { free(allocate()); }`)
	kit.Shell(t, dir, "sanshift-cc main.c -o prog; sanshift build -q --stores minshadow prog; ./prog.fuzz")
}
