package compile

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

// snapshot copies the checkout as it stands into a new git repository.
func snapshot(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "checkout")
	kit.Succeed(t, kit.Root, "TO="+dir, "bash", "-ec", `mkdir "$TO"; tar c --exclude=./.git --exclude=./bin --exclude=./dist . | tar x -C "$TO"; cd "$TO"
		git init -q; git add -A; git -c user.name=test -c user.email=test@example.invalid commit -qm snapshot; git tag v0.0.1`)
	return dir
}

func TestInstalledCommandsNeedNoCheckout(t *testing.T) {
	t.Parallel()
	for name, install := range map[string]string{
		// The module cache is a scratch one, filled from the real one, which so never learns of this version.
		"go install": `export GOPROXY="file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)" GOMODCACHE="$PWD/modules" GOFLAGS='-modcacherw -trimpath'
			export GOPRIVATE=github.com/sanshift GOSUMDB=off GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$CHECKOUT.insteadOf" GIT_CONFIG_VALUE_0=https://github.com/sanshift/sanshift
			GOBIN="$PWD/bin" go install github.com/sanshift/sanshift/cmd/...@v0.0.1; rm -rf modules`,
		"archive": `make -C "$CHECKOUT" dist; tar xf "$CHECKOUT"/dist/*.tar.gz --strip-components=1`,
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			kit.Write(t, dir, "in/seed", "NAME=Ada\n")
			o := kit.Succeed(t, dir, "CHECKOUT="+snapshot(t), "CGO_ENABLED=0", "bash", "-ec", install+`
				cp "$CHECKOUT/examples/demo/greet.c" .; rm -rf "$CHECKOUT"; PATH="$PWD/bin:$PATH"
				sanshift-cc greet.c -o greet; sanshift build greet
				AFL_BENCH_UNTIL_CRASH=1 afl-fuzz -V 120 -t 1000 -i in -o out -- ./greet.fuzz @@ > log
				sanshift --version; sanshift tune --help; sanshift completion bash > completion; source completion; sanshift __complete da`)
			for _, want := range []string{"sanshift version v0.0.1\n", "Examples:\n  sanshift tune prog.fuzz", "\ndaemon\t"} {
				if !strings.Contains(o.Stdout, want) || len(kit.CrashesIn(dir)) == 0 {
					t.Errorf("want %q and a crash, got %v", want, o)
				}
			}
		})
	}
}

func TestTheExampleFuzzerWorksInAModuleOfItsOwn(t *testing.T) {
	t.Parallel()
	dir, root := t.TempDir(), kit.Root
	kit.Write(t, dir, "main.go", kit.Read(t, root, "examples/fuzzer/main.go"))
	kit.Write(t, dir, "go.sum", kit.Read(t, root, "go.sum"))
	kit.Write(t, dir, "go.mod", strings.Replace(kit.Read(t, root, "go.mod"), "module github.com/sanshift/sanshift", "module outside", 1)+
		"require github.com/sanshift/sanshift v0.0.0\nreplace github.com/sanshift/sanshift => "+root+"\n")
	if o := kit.Succeed(t, dir, "CGO_ENABLED=0", "go", "run", ".", "-seed", "NAME=Ada", kit.Greet(t), "@@"); !strings.Contains(o.Stdout, "in copy_name") {
		t.Error(o)
	}
	kit.WantBug(t, kit.Run(t, dir, kit.Greet(t), "crash"), "heap-buffer-overflow")
}
