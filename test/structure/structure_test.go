// Package structure tests the shape of the source tree.
package structure

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/profiler"
)

const module = "github.com/sanshift/sanshift/"

// sources reads the product's files that have one of the extensions.
func sources(t *testing.T, extensions ...string) map[string]string {
	root, files := os.DirFS("../.."), map[string]string{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && slices.Contains([]string{".git", "bin", "dist", "examples", "test", "testdata"}, entry.Name()):
			return fs.SkipDir
		case slices.Contains(extensions, path.Ext(name)) && !strings.HasSuffix(name, "_test.go"):
			var text []byte
			text, err = fs.ReadFile(root, name)
			files[name] = string(text)
		}
		return err
	})
	if err != nil || len(files) < 50 {
		t.Fatalf("found %d files: %v", len(files), err)
	}
	return files
}

func goFiles(t *testing.T) map[string]*ast.File {
	files := map[string]*ast.File{}
	for name, text := range sources(t, ".go") {
		var err error
		if files[name], err = parser.ParseFile(token.NewFileSet(), name, text, 0); err != nil {
			t.Fatal(err)
		}
	}
	return files
}

// layerOf finds a folder among layers, each a list of patterns.
func layerOf(t *testing.T, layers []string, folder string) int {
	for i, layer := range layers {
		for pattern := range strings.FieldsSeq(layer) {
			if matches, _ := path.Match(pattern, folder); matches {
				return i
			}
		}
	}
	t.Errorf("%s is in no layer", folder)
	return -1
}

// A package imports only from the layers before its own.
var goLayers = []string{
	"internal/abi internal/bundle/traits internal/toolchain/* internal/text/* internal/web/pages internal/run/sandbox/baseline internal/workdir/corpus internal/share/tally internal/bundle/notes internal/diagnose/symbols report gate metadata",
	"internal/bundle/target internal/toolchain internal/workdir/saved internal/share/bucket internal/run/sandbox",
	"child minshadow internal/diagnose/explain internal/bugs internal/share/ledger",
	"rbtree token internal/share/shared",
	"internal/bundle/variants internal/diagnose/leaks",
	"profiler internal/bundle",
	"internal/config internal/run/judge",
	"internal/run/reporter",
	"internal/run/runner internal/frontend/alone internal/run/sampler internal/web/monitor internal/workdir",
	"internal/run/engine",
	"internal/run/replay",
	"internal/frontend/afl internal/frontend/byhand internal/frontend/libfuzzer forksrv",
	"clangplug/internal/files clangplug/internal/sanitize", "clangplug/internal/link clangplug/internal/cargo", "clangplug/internal/builder", "clangplug/internal/wrapper",
	"internal/frontend/parent clangplug emulator internal/bugs/triage internal/tools/* internal/web/daemon",
	"internal/campaign/* internal/web/status",
	"internal/campaign",
	"cmd/*",
}

func TestImportsPointOneWay(t *testing.T) {
	for name, file := range goFiles(t) {
		folder := path.Dir(name)
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if ours, found := strings.CutPrefix(imported, module); found && layerOf(t, goLayers, ours) >= layerOf(t, goLayers, folder) {
				t.Errorf("%s imports %s", name, ours)
			}
			if slices.Contains(strings.Fields("judge sampler leaks bugs tally"), path.Base(folder)) && slices.Contains([]string{"os", "os/exec", "syscall", "context"}, imported) {
				t.Errorf("%s needs no process, but imports %s", name, imported)
			}
		}
	}
}

// A module of the runtime is a folder. It includes and calls only itself, and the layers before its own.
var cLayers = []string{
	"child/abi", "child/arch", "child/host", "child/base",
	"child/replace child/gate child/comparisons",
	"child/identity child/stacks",
	"child/heap", "child/libc", "child/server", "child/network", "child/rewind", "child/leaks", "child/start",
	"child/program child/stock minshadow/child rbtree/child",
	"child/compiled",
	"child/* child/*/* */child emulator/plugin",
}

var include = regexp.MustCompile(`#include "(.*)"`)

func TestIncludesPointOneWay(t *testing.T) {
	files := sources(t, ".c", ".h")
	var follow func(chain []string)
	follow = func(chain []string) {
		for _, found := range include.FindAllStringSubmatch(files[chain[len(chain)-1]], -1) {
			if slices.Contains(chain, found[1]) {
				t.Fatalf("%v includes %s again", chain, found[1])
			}
			follow(append(chain, found[1]))
		}
	}
	for name, text := range files {
		if strings.HasPrefix(name, "clangplug/pass/") {
			continue
		}
		follow([]string{name})
		for _, found := range include.FindAllStringSubmatch(text, -1) {
			from, to := path.Dir(name), path.Dir(found[1])
			if from != to && layerOf(t, cLayers, to) >= layerOf(t, cLayers, from) {
				t.Errorf("%s includes %s", name, found[1])
			}
		}
	}
}

func TestTheProcessorAndTheEmulatorHaveOnePlaceEach(t *testing.T) {
	// An __asm__ that is empty, or only names a symbol or a section, is no instruction.
	instruction := regexp.MustCompile(`__asm__( volatile)?\s*\(\s*"[^".][^"]*[ %][^"]*"|\bREG_[ER]\w+|__x86_64__|__builtin_ia32`)
	emulated := regexp.MustCompile(`\bEMULATED\b`)
	for name, text := range sources(t, ".c", ".h") {
		if found := instruction.FindString(text); found != "" && path.Dir(name) != "child/arch" {
			t.Errorf("%s has %s", name, found)
		}
		if emulated.MatchString(text) != (name == "child/host/host.h") {
			t.Errorf("%s: EMULATED belongs in child/host/host.h alone", name)
		}
	}
}

// The profiler exports the stores' names, for integrators.
var storeConstants = map[string]profiler.Store{
	"RBTree": profiler.RBTree, "MinShadow": profiler.MinShadow, "Token": profiler.Token, "TokenLite": profiler.TokenLite, "ASan": profiler.ASan,
}

func TestOnlyItsTraitsNameAStoreOrOracle(t *testing.T) {
	for name, store := range storeConstants {
		if !slices.Contains(config.Stores, store) {
			t.Errorf("profiler.%s is no store", name)
		}
	}
	names := variants.Names(slices.Concat(variants.Stores(), variants.Oracles()))
	for name, file := range goFiles(t) {
		check := func(e ast.Expr) {
			if literal, ok := e.(*ast.BasicLit); ok && slices.Contains(names, strings.Trim(literal.Value, `"`)) {
				t.Errorf("%s goes by the name %s", name, literal.Value)
			}
		}
		ast.Inspect(file, func(node ast.Node) bool {
			switch n := node.(type) {
			case *ast.SelectorExpr:
				if from, ok := n.X.(*ast.Ident); ok && from.Name == "profiler" && storeConstants[n.Sel.Name] != "" {
					t.Errorf("%s goes by the name %s", name, n.Sel.Name)
				}
			case *ast.BinaryExpr:
				check(n.X)
				check(n.Y)
			case *ast.CaseClause:
				for _, e := range n.List {
					check(e)
				}
			case *ast.CallExpr:
				if callee, ok := n.Fun.(*ast.SelectorExpr); ok && len(n.Args) > 0 && slices.Contains([]string{"Has", "Named", "Require", "Contains", "Index"}, callee.Sel.Name) {
					check(n.Args[len(n.Args)-1])
				}
			}
			return true
		})
	}
}

func TestOnlyWorkdirKnowsTheFoldersPaths(t *testing.T) {
	names := regexp.MustCompile(`(^|/)(queue|_resume|crashes.*|hangs-\w+|fuzzer_stats|plot_data|cmdline|fastresume\.bin|\.synced|\.state|shrunk|sequences|reports|` +
		`status\.json|bugs\.(txt|json|sarif)|report\.txt|secondary|\.log|\.campaign|\.sanshift-scratch|shared-unrepeated)($|/)`)
	inWorkdir := 0
	for name, file := range goFiles(t) {
		ast.Inspect(file, func(node ast.Node) bool {
			literal, ok := node.(*ast.BasicLit)
			if !ok || literal.Kind != token.STRING {
				return true
			}
			// Messages and metrics may use the words, and /proc has a cmdline too.
			text, _ := strconv.Unquote(literal.Value)
			switch {
			case strings.Contains(text, " ") || strings.HasPrefix(text, "/proc/") || !names.MatchString(text) || path.Base(name) == "metrics.go":
			case path.Dir(name) == "internal/workdir":
				inWorkdir++
			default:
				t.Errorf("%s spells %q", name, text)
			}
			return true
		})
	}
	if inWorkdir < 20 {
		t.Errorf("only %d of the names are in workdir, so this test has gone stale", inWorkdir)
	}
}
