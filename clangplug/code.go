package clangplug

import (
	"context"
	"crypto/sha256"
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sanshift/sanshift/internal/traits"
	"github.com/sanshift/sanshift/internal/variants"
)

// code is what a program or library carries.
type code struct {
	modules          []module
	objects, members []namedFile
	plan             *linkPlan
}

// module is one translation unit.
type module struct {
	bitcode []byte
	oracles map[string][]byte
}

func readCode(file *elf.File) (*code, error) {
	records, err := readRecords(file)
	if err != nil {
		return nil, err
	}
	c, name := &code{}, ""
	for _, r := range records {
		switch {
		case r.kind == bitcodeRecord:
			c.modules = append(c.modules, module{r.content, map[string][]byte{}})
		case r.kind == nameRecord:
			name = string(r.content)
		case r.kind == objectRecord:
			c.objects, name = append(c.objects, namedFile{name, r.content}), ""
		case r.kind == memberRecord:
			c.members, name = append(c.members, namedFile{name, r.content}), ""
		case r.kind == linkRecord:
			if err := json.Unmarshal(r.content, &c.plan); err != nil {
				return nil, err
			}
		case slices.Contains(variants.Names(variants.Oracles()), r.kind) && len(c.modules) > 0:
			c.modules[len(c.modules)-1].oracles[r.kind] = r.content
		}
	}
	return c, nil
}

// compileModules returns, for each pipeline, the object of each module.
func (b builder) compileModules(ctx context.Context, modules []module, pipelines []traits.Pipeline, step func()) (map[traits.Pipeline][]string, error) {
	plugin, err := b.plugin(ctx)
	if err != nil {
		return nil, err
	}
	objects := map[traits.Pipeline][]string{}
	for _, pipeline := range pipelines {
		objects[pipeline] = make([]string, len(modules))
	}
	// The largest first, so that no core waits for one straggler.
	order := make([]int, len(modules))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(modules[b].bitcode) - len(modules[a].bitcode) })
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, i := range order {
		for _, pipeline := range pipelines {
			group.Go(func() (err error) {
				defer step()
				objects[pipeline][i], err = b.compileModule(ctx, plugin, modules[i].bitcode, pipeline)
				return err
			})
		}
	}
	return objects, group.Wait()
}

func (b builder) compileModule(ctx context.Context, plugin string, bitcode []byte, pipeline traits.Pipeline) (string, error) {
	instrument := []string{"-load-pass-plugin=" + plugin, "-passes=sanshift-" + string(pipeline)}
	if pipeline != traits.StockChecks {
		// This makes the frames' writes to the shadow easy for our pass to find.
		instrument = append(instrument, "-asan-force-dynamic-shadow")
	}
	generate := []string{"-O2", "-filetype=obj", "-function-sections", "-data-sections", "-disable-verify", "-relocation-model=static"}
	if pipeline == traits.LibraryChecks || pipeline == traits.Inspection {
		generate[len(generate)-1] = "-relocation-model=pic"
	}
	key := sha256.New()
	key.Write([]byte(strings.Join(slices.Concat(instrument, generate), "\n")))
	key.Write(bitcode)
	return b.Cached(fmt.Sprintf("objects/%x.o", key.Sum(nil)[:16]), func(out string) error {
		original, instrumented := out+".in", out+".bc"
		defer os.Remove(original)
		defer os.Remove(instrumented)
		if err := os.WriteFile(original, bitcode, 0o644); err != nil {
			return err
		}
		if err := b.Run(ctx, "opt", append(instrument, original, "-o", instrumented)...); err != nil {
			return err
		}
		return b.Run(ctx, "llc", append(generate, instrumented, "-o", out)...)
	})
}

// foreignInputs writes out the objects that have no bitcode, for a linker.
func (b builder) foreignInputs(ctx context.Context, c *code, folder string) ([]string, error) {
	objects, err := writeObjects(folder, c.objects)
	if err != nil || len(c.members) == 0 {
		return objects, err
	}
	members, err := writeObjects(folder, c.members)
	if err != nil {
		return nil, err
	}
	if members, err = viaResponseFile(folder, members); err != nil {
		return nil, err
	}
	archive := filepath.Join(folder, "foreign.a")
	return append(objects, archive), b.Run(ctx, "llvm-ar", append([]string{"qcs", archive}, members...)...)
}

// otherInputs are the clang driver's arguments for all that a link needs besides the modules.
func (b builder) otherInputs(ctx context.Context, c *code, folder string) ([]string, error) {
	inputs, err := b.foreignInputs(ctx, c, folder)
	if err != nil {
		return nil, err
	}
	args, err := c.plan.linkArgs(folder)
	for _, arg := range args {
		inputs = append(inputs, "-Xlinker", arg)
	}
	return inputs, err
}

// runDriver links with clang, or with clang++ if the first link did.
func (b builder) runDriver(ctx context.Context, plan *linkPlan, folder string, args []string) error {
	args, err := viaResponseFile(folder, args)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(plan.Args, func(arg string) bool { return strings.Contains(arg, "c++") }) {
		return b.Run(ctx, "clang++", args...)
	}
	return b.Run(ctx, "clang", args...)
}

func writeObjects(folder string, objects []namedFile) (paths []string, err error) {
	for _, object := range objects {
		path, err := writeTemp(folder, "*.o", object.content)
		if err == nil {
			err = markUnchecked(path, object.name)
		}
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}
