package clangplug

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sanshift/sanshift/internal/toolchain"
	"github.com/sanshift/sanshift/internal/traits"
	"github.com/sanshift/sanshift/internal/variants"
)

// compileModules returns, for each pipeline, the object of each module by its digest.
func (b builder) compileModules(ctx context.Context, modules []module, pipelines []traits.Pipeline, step func()) (map[traits.Pipeline]map[string]string, error) {
	plugin, err := b.plugin(ctx)
	if err != nil {
		return nil, err
	}
	objects := map[traits.Pipeline]map[string]string{}
	for _, pipeline := range pipelines {
		objects[pipeline] = map[string]string{}
	}
	// The largest first, so that no core waits for one straggler.
	modules = slices.SortedStableFunc(slices.Values(modules), func(a, b module) int { return len(b.bitcode) - len(a.bitcode) })
	var lock sync.Mutex
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, m := range modules {
		for _, pipeline := range pipelines {
			group.Go(func() error {
				defer step()
				path, err := b.compileModule(groupCtx, plugin, m, pipeline)
				if err != nil && groupCtx.Err() == nil {
					return fmt.Errorf("cannot compile %s with the %s pipeline: %w", b.sourceOf(ctx, m), pipeline, err)
				}
				lock.Lock()
				defer lock.Unlock()
				objects[pipeline][m.digest] = path
				return err
			})
		}
	}
	return objects, group.Wait()
}

func (b builder) compileModule(ctx context.Context, plugin string, m module, pipeline traits.Pipeline) (string, error) {
	instrument := []string{"-load-pass-plugin=" + plugin, "-passes=sanshift-" + string(pipeline)}
	if pipeline != traits.StockChecks {
		// This makes the frames' writes to the shadow easy for our pass to find.
		instrument = append(instrument, "-asan-force-dynamic-shadow")
	}
	if !m.assembly.isPlain() {
		// To write bitcode, opt would parse the assembly, and knows neither its dialect nor its files.
		instrument = append(instrument, "-S")
	}
	generate := []string{"-O2", "-function-sections", "-data-sections", "-disable-verify", "-relocation-model=static"}
	if pipeline == traits.LibraryChecks || pipeline == variants.LibFuzzer.LibraryPipeline || pipeline == traits.Inspection {
		generate[len(generate)-1] = "-relocation-model=pic"
	}
	key := digest([]byte(strings.Join(slices.Concat(instrument, generate), "\n")), []byte(m.digest))
	return b.Cached("objects/"+key+".o", func(out string) error {
		original, instrumented := out+".in", out+".bc"
		defer os.Remove(original)
		defer os.Remove(instrumented)
		if err := os.WriteFile(original, m.bitcode, 0o644); err != nil {
			return err
		}
		if err := b.Run(ctx, "opt", append(instrument, original, "-o", instrumented)...); err != nil {
			return err
		}
		if m.assembly.isPlain() {
			return b.Run(ctx, "llc", append(generate, "-filetype=obj", instrumented, "-o", out)...)
		}
		return b.generateWithAssembly(ctx, m.assembly, append(generate, absolute(instrumented)), absolute(out))
	})
}

var sourceLine = regexp.MustCompile(`(?m)^source_filename = "(.*)"$`)

// sourceOf finds a module's name for a message. It is slow.
func (b builder) sourceOf(ctx context.Context, m module) string {
	if path, err := writeTemp("", "sanshift-*.bc", m.bitcode); err == nil {
		defer os.Remove(path)
		text, _ := toolchain.RunIn(ctx, "", b.Tool("llvm-dis"), path, "-o", "-")
		if match := sourceLine.FindStringSubmatch(text); match != nil {
			return match[1]
		}
	}
	return "a module whose bitcode cannot be read"
}
