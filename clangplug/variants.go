package clangplug

import (
	"slices"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// variant is one way to instrument and link a program.
type variant struct {
	name     string
	pipeline string
	// store lists the sources of its store. A stock sanitizer's variant has none.
	store []string
	// defines are for the runtime.
	defines   []string
	sanitizer string
}

var (
	shadowStore = []string{"minshadow/child/shadow.c"}
	tokenStore  = []string{"rbtree/child/tree.c", "token/child/token.c"}
)

var variants = []variant{
	{name: bundle.Plain, pipeline: noChecks, store: []string{"metadata/child/no_store.c"}, defines: []string{"-DUNCHECKED"}},
	{name: bundle.Inspect, pipeline: inspecting, store: []string{"metadata/child/no_store.c", "forksrv/child/comparisons.c"}, defines: []string{"-DUNCHECKED", "-DINSPECTING"}},
	{name: "minshadow", pipeline: shadowChecks, store: shadowStore, defines: []string{"-DINLINE_SHADOW"}},
	{name: "rbtree", pipeline: callChecks, store: []string{"rbtree/child/*.c"}},
	{name: bundle.Counter, pipeline: callChecks, store: shadowStore, defines: []string{"-DCOUNTING"}},
	{name: "token", pipeline: "token", store: tokenStore},
	{name: "token-lite", pipeline: "token-lite", store: tokenStore, defines: []string{"-DTOKEN_LITE"}},
	{name: "asan", pipeline: stockChecks, sanitizer: "address", defines: []string{"-DSTOCK", "-DINLINE_SHADOW"}},
	// A module that was compiled without the oracle joins it unchecked.
	{name: bundle.Undefined, pipeline: noChecks, sanitizer: "undefined", defines: []string{"-DSTOCK", "-DUNCHECKED"}},
	{name: bundle.Memory, pipeline: noChecks, sanitizer: "memory", defines: []string{"-DSTOCK", "-DUNCHECKED"}},
}

// runtime lists what the variant is linked with, before the program's objects.
func (v variant) runtime() []part {
	sources := slices.Concat(
		toolchain.ChildSources("internal/control", "base"),
		toolchain.ChildSources("gate", "gate"),
		toolchain.ChildSources("forksrv", "start", "template", "code", "exchange", "edges", "input", "harness"),
	)
	if v.store == nil {
		sources = append(sources, toolchain.ChildSources("forksrv", "stock", "no_rewind")...)
	} else {
		sources = slices.Concat(sources, v.store,
			toolchain.ChildSources("metadata", "start", "heap", "huge", "malloc", "new", "traces", "unwind", "finding", "checks", "frames", "stacks", "threads",
				"signals", "globals", "manual", "mappings", "libc"),
			toolchain.ChildSources("forksrv", "rewind", "sites", "trap", "calls", "pages", "journal", "descriptors", "memory_file", "process"))
		if !slices.Contains(v.defines, "-DUNCHECKED") {
			sources = append(sources, toolchain.ChildSources("metadata", "formats", "stdio")...)
		}
	}
	if v.sanitizer == "address" {
		sources = append(sources, toolchain.ChildSources("clangplug", "stock_hooks")...)
	}
	flags := append([]string{"-fPIE", "-fvisibility=hidden"}, v.defines...)
	return []part{
		childPart("edges_begin"),
		{name: v.name, sources: sources, flags: flags, private: true},
		childPart("hooks", v.defines...),
	}
}

// linkFlags are the clang driver's, for the variant.
func (v variant) linkFlags() []string {
	flags := []string{
		"-fuse-ld=lld", "-no-pie", "-Wl,--wrap=main,--export-dynamic-symbol=__sanshift_hooks,--export-dynamic-symbol=__sanshift_log_*,--allow-shlib-undefined",
		"-Wl,-z,now,-z,nostart-stop-gc,--enable-new-dtags",
	}
	if v.sanitizer != "" {
		return append(flags, "-fsanitize="+v.sanitizer)
	}
	return flags
}
