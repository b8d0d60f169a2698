package bundle

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/target"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
)

// MaxMapSize is the largest coverage map that AFL's protocol can announce.
const MaxMapSize = 1 << 23

// Plugin is the name of QEMU's, which lies among the variants of a program without source.
const Plugin = "plugin"

// InspectedLibraries is the folder, among the libraries, of those that were linked for the inspecting variant.
const InspectedLibraries = "inspect"

// DifferenceCure goes with each of a manifest's Differences.
const DifferenceCure = "the bundle may behave otherwise than the program: compile it again, link it with sanshift-cc, and edit nothing after that"

// Manifest describes a bundle's content.
type Manifest struct {
	Version int `json:"version"`
	// Revision is that of the control block which the variants were compiled for.
	Revision uint32 `json:"revision"`
	Program  string `json:"program"`
	// Identity tells a rebuild of the program from another program.
	Identity target.Program `json:"identity"`
	Variants []string       `json:"variants"`
	// Pending are the variants that a quick first build has left for a later one. Such a bundle has no Dictionary and no
	// Instrumentation.
	Pending []string `json:"pending,omitempty"`
	// PluginEdges is the room in the map that the user has asked for, for libraries that are loaded by dlopen.
	PluginEdges int `json:"plugin_edges,omitempty"`
	// Edges is how many bytes of the coverage map are the program's own. The rest of MapSize is for its libraries.
	Edges   int `json:"edges"`
	MapSize int `json:"map_size"`
	// Libraries are those built with our compiler, by the names that the loader asks for.
	Libraries []string `json:"libraries,omitempty"`
	// LibraryPath lists the folders in which the other libraries were found.
	LibraryPath []string `json:"library_path,omitempty"`
	// OriginPath lists those that the program searches relative to its own, each beginning with Origin.
	OriginPath []string `json:"origin_path,omitempty"`
	// Written is where the bundle was put when it was built.
	Written    string `json:"written,omitempty"`
	Deferred   bool   `json:"deferred,omitempty"`
	Loops      bool   `json:"loops,omitempty"`
	SetsLocale bool   `json:"sets_locale,omitempty"`
	// ASanOptions is what the program's __asan_default_options returns.
	ASanOptions string `json:"asan_options,omitempty"`
	// LSanOptions and Suppressions are what its __lsan_default_options and __lsan_default_suppressions do.
	LSanOptions  string `json:"lsan_options,omitempty"`
	Suppressions string `json:"suppressions,omitempty"`
	// AddressSuppressions is what its __asan_default_suppressions does.
	AddressSuppressions string `json:"address_suppressions,omitempty"`
	// OracleLibraries are, for each oracle and for libFuzzer's variant, the libraries that were linked for it. They lie in a folder of its name.
	OracleLibraries map[string][]string `json:"oracle_libraries,omitempty"`
	// Named are the sanitizers besides ASan that flags have named, and that so check every input.
	Named []string `json:"named_sanitizers,omitempty"`
	// UndefinedChecks are those of UBSan in the code or in its oracle, by their names for -fsanitize.
	UndefinedChecks []string `json:"undefined_checks,omitempty"`
	// Source is the file that the bundle was built from, and LibrarySources are its libraries'.
	Source         Source   `json:"source"`
	LibrarySources []Source `json:"library_sources,omitempty"`
	// Architecture is set for a program without source, as QEMU names it. The
	// variants are then libraries to preload, and the first Library is the program.
	Architecture string `json:"architecture,omitempty"`
	Guest        Guest  `json:"guest,omitzero"`
	// Dictionary holds the program's compared constants, as AFL++ takes them.
	Dictionary []byte `json:"dictionary,omitempty"`
	// Inspection goes with the inspecting variant.
	Inspection *Inspection `json:"inspection,omitempty"`
	// Instrumentation is nil for a program without source, and while variants are pending.
	Instrumentation *Instrumentation `json:"instrumentation,omitempty"`
	// Fuzzer is the config.FuzzerName that the user has named, if the program is a harness that was linked for one.
	Fuzzer string `json:"engine,omitempty"`
	// DebugVariant is the variant whose symbols and lines the bundle's own file shows to other tools.
	DebugVariant string `json:"debug_variant,omitempty"`
	// Harness is set for a LLVMFuzzerTestOneInput, and Mutates if that has a custom mutator.
	Harness bool `json:"harness,omitempty"`
	Mutates bool `json:"mutates,omitempty"`
	// Differences say how the variants are not the ordinary program.
	Differences []string `json:"differences,omitempty"`
}

// Inspection describes the inspecting variant, whose map has a flag for each stretch of lines.
type Inspection struct {
	MapSize int `json:"map_size"`
	// Offsets are where in that map the libraries lie that were linked for the variant.
	Offsets map[string]int `json:"offsets,omitempty"`
}

// Source identifies a file, so that a stale bundle can be told.
type Source struct {
	Path     string `json:"path"`
	Modified int64  `json:"modified"`
}

// SourceOf describes a file as it is now. One that is gone was modified at 0.
func SourceOf(path string) Source {
	info, err := os.Stat(path)
	if err != nil {
		return Source{Path: path}
	}
	return Source{path, info.ModTime().UnixNano()}
}

// CheckOutput refuses to have a bundle written over the source, or over a device.
func (s Source) CheckOutput(path string) error {
	source, _ := os.Stat(s.Path)
	if output, err := os.Stat(path); err == nil && (os.SameFile(source, output) || !output.Mode().IsRegular()) {
		return fmt.Errorf("%s is the program itself, or no ordinary file: choose another name with -o", path)
	}
	return nil
}

// Has reports whether the bundle holds the variant.
func (m *Manifest) Has(variant string) bool { return slices.Contains(m.Variants, variant) }

// Stores lists those that the bundle was to have.
func (m *Manifest) Stores() []string {
	return slices.DeleteFunc(variants.Names(variants.Stores()), func(name string) bool { return !m.Has(name) && !slices.Contains(m.Pending, name) })
}

// Emulated reports whether the program came without source, and runs under QEMU.
func (m *Manifest) Emulated() bool { return m.Architecture != "" }

// IsInPlace reports whether a link has written the bundle in its program's place.
func (m *Manifest) IsInPlace() bool { return m.Fuzzer != "" && m.Written == m.Source.Path }

// Stale names the program or library that has been built again since the bundle was, if any has.
func (m *Manifest) Stale() string {
	for _, s := range append([]Source{m.Source}, m.LibrarySources...) {
		if SourceOf(s.Path).Modified > s.Modified && (s != m.Source || !m.IsInPlace()) {
			return s.Path
		}
	}
	return ""
}

// IsOutdated reports whether the variants speak another revision of the control block than this sanshift.
// Such a bundle still runs by itself, since it holds its own parent, but Open refuses it.
func (m *Manifest) IsOutdated() bool { return m.Revision != abi.Revision }

// Rebuild says how to bring the bundle up to date.
func (m *Manifest) Rebuild() string {
	if m.IsInPlace() {
		return "link it again"
	}
	return "run `sanshift build` again"
}

// libraryEntries are the paths of all libraries, below their folder.
func (m *Manifest) libraryEntries() []string {
	entries := slices.Clone(m.Libraries)
	for _, name := range m.Libraries {
		if m.Inspection != nil && m.Inspection.Offsets[name] != 0 {
			entries = append(entries, InspectedLibraries+"/"+name)
		}
		for _, variant := range variants.Names(traits.Registered()) {
			if slices.Contains(m.OracleLibraries[variant], name) {
				entries = append(entries, variant+"/"+name)
			}
		}
	}
	return entries
}

func (m *Manifest) valid() bool {
	notFileName := func(name string) bool { return !filepath.IsLocal(name) || filepath.Base(name) != name }
	inspectable := m.Inspection == nil || (m.Inspection.MapSize > 0 && m.Inspection.MapSize < 1<<30)
	emulable := !m.Emulated() || (len(m.Libraries) > 0 && !notFileName(m.Architecture) && m.Guest.fits())
	return emulable && m.Edges > 0 && m.MapSize >= m.Edges && m.MapSize <= MaxMapSize && inspectable && !slices.ContainsFunc(m.Libraries, notFileName)
}
