package link

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// Additions are words around the command line that are left out of the recording, with the files that they name. They
// give the output its runtime, and each variant has another.
type Additions struct {
	Before, After []string
	// Fallbacks is an archive on the command line whose members are left out too.
	Fallbacks string
}

// names reports whether a word of the additions ends in the path.
func (a Additions) names(path string) bool {
	return slices.ContainsFunc(slices.Concat(a.Before, a.After), func(word string) bool { return strings.HasSuffix(word, path) && filepath.IsAbs(path) })
}

// Capture records one link. Call Run, and then Embed.
type Capture struct {
	LLVM  *toolchain.Toolchain
	trace linkTrace
	// Line is the command line as clang gave it.
	Line CommandLine
	// output holds the records that the linker has concatenated from the objects.
	output    *Embedded
	Additions Additions

	// kept are the records of the objects that had to be copied.
	kept     []record
	archives map[string]*tracedArchive
}

// Run runs the linker. It reports whether that loaded any file, as it does not for --version.
func (c *Capture) Run(ctx context.Context, linker string, words []string, scratch string) (linked bool, err error) {
	c.trace, err = traceLink(ctx, c.LLVM, linker, slices.Concat(c.Additions.Before, words, c.Additions.After), scratch)
	c.trace.loaded = slices.DeleteFunc(c.trace.loaded, func(file loadedFile) bool { return c.Additions.names(file.path) })
	c.trace.read = slices.DeleteFunc(c.trace.read, c.Additions.names)
	return len(c.trace.loaded) > 0, err
}

// Embed completes the recording, and adds it to the link's output, which is the open file. If that is a shared library
// with bitcode, Embed first calls instrument, which must replace the output by one whose checks suit any program.
func (c *Capture) Embed(file *elf.File, recording *Recording, words []string, instrument func(library *Embedded) error) (*Embedded, error) {
	err := c.embed(file, recording, words, instrument)
	return c.output, err
}

func (c *Capture) embed(file *elf.File, recording *Recording, words []string, instrument func(library *Embedded) error) error {
	output := c.Line.Last("output", "a.out")
	var unreadable error
	c.output, unreadable = ReadEmbedded(output, file)
	// If the output's records cannot be read, then neither can those of some input, and that is the file to name.
	err := c.record(recording, words)
	if err != nil || unreadable != nil {
		return cmp.Or(err, unreadable)
	}
	c.output.Link = recording
	if _, err := c.output.LLVMRelease(); err != nil {
		return err
	}
	if c.Line.Has("relocatable") {
		if err := appendSection(output, RecordSection, 0, formatRecords(c.kept...)); err != nil {
			return err
		}
		return AddFingerprint(output, recording)
	}
	if recording.Digest, err = ContentDigest(file); err != nil {
		return err
	}
	encoded, err := json.Marshal(recording)
	if err != nil {
		return err
	}
	records := formatRecords(append(c.kept, record{linkRecord, encoded})...)
	if c.Line.Has("shared") && len(c.output.Modules) > 0 && !HasMemoryChecks(file) {
		// The instrumented library needs the records too, since `sanshift build` links it again for some variants.
		joined, err := joinedSections(file, RecordSection)
		if err != nil {
			return err
		}
		records = append(joined, records...)
		if err := instrument(c.output); err != nil {
			return err
		}
	}
	return appendSection(output, RecordSection, 0, records)
}

// HasMemoryChecks reports whether a shared library calls MSan's runtime. Such a one stays as clang has made it.
func HasMemoryChecks(library *elf.File) bool {
	symbols, _ := library.DynamicSymbols()
	return slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == "__msan_init" })
}

func (c *Capture) record(recording *Recording, words []string) error {
	c.archives = map[string]*tracedArchive{}
	args, named, err := c.args(words)
	if err != nil {
		return err
	}
	recording.Folder, recording.Args, recording.HasRuntime = files.Absolute("."), args, c.Additions.Before != nil
	data := c.Line.dataFiles()
	for _, path := range c.readPaths(words) {
		if named[filepath.Clean(path)] || (c.isSystem(path) && c.archives[filepath.Clean(path)] == nil) {
			continue
		}
		switch kind, isData := files.TypeOf(path), slices.Contains(data, filepath.Clean(path)); {
		case kind == files.Other || isData:
			content, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			recording.Files = append(recording.Files, savedFile{path, content, isData})
		case kind == files.Library:
			if err := checkVersion(path); err != nil {
				return err
			}
			recording.Libraries = append(recording.Libraries, path)
		default:
			recording.Emptied = append(recording.Emptied, path)
		}
	}
	return nil
}

// args merges the loaded objects into the command line, and also returns the paths of those that it named. Such an
// object takes the place of its word. Any other, such as an archive's member, follows the object that was loaded
// before it. That way no library comes before an object that needs it.
func (c *Capture) args(words []string) (args []Arg, named map[string]bool, err error) {
	named, data, done := map[string]bool{}, c.Line.dataFiles(), 0
	for _, file := range c.trace.loaded {
		path := filepath.Clean(file.path)
		var objects []*LinkedObject
		if file.member != "" {
			objects, err = c.member(path, file.member)
		} else if files.TypeOf(path) == files.Object && !slices.Contains(data, path) {
			if at := slices.IndexFunc(words[done:], func(word string) bool { return filepath.Clean(word) == path }); at >= 0 {
				args, done, named[path] = append(args, WordArgs(words[done:done+at]...)...), done+at+1, true
			} else if c.isSystem(path) {
				continue
			}
			objects, err = c.file(file.path)
		}
		if err != nil {
			return nil, nil, err
		}
		args = append(args, objectArgs(objects...)...)
	}
	return append(args, WordArgs(words[done:]...)...), named, nil
}

// readPaths lists the files that the linker read. A linker may report "a/../b" as "b", so a file is also listed under
// each path by which the command line names it.
func (c *Capture) readPaths(words []string) (paths []string) {
	seen, tidy := map[string]bool{}, map[string]bool{}
	add := func(path string) {
		if !seen[path] {
			paths, seen[path], tidy[filepath.Clean(path)] = append(paths, path), true, true
		}
	}
	for _, path := range c.trace.read {
		add(path)
	}
	for _, file := range c.trace.loaded {
		add(file.path)
	}
	for _, word := range words {
		if at := strings.IndexByte(word, '/'); at >= 0 && tidy[filepath.Clean(word[at:])] {
			add(word[at:])
		}
	}
	return paths
}

// isSystem reports whether a file belongs to the system or the toolchain, so that a later link will find it again.
func (c *Capture) isSystem(path string) bool {
	sysroot := c.Line.Last("sysroot", "")
	return files.IsSystemFolder(path) || files.IsRustLibrary(path) || isSanitizerRuntime(path) || (sysroot != "" && strings.HasPrefix(files.Absolute(path), files.Absolute(sysroot)+"/"))
}

func (c *Capture) file(path string) ([]*LinkedObject, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return c.describe(LinkedObject{Name: path, System: c.isSystem(path)}, content)
}

// describe says how to make an object again: from its bitcode if possible, and otherwise from a copy. An object with
// bitcode but no fingerprint is taken to be unedited, and gives one entry for each of its modules.
func (c *Capture) describe(o LinkedObject, content []byte) ([]*LinkedObject, error) {
	file, err := elf.NewFile(bytes.NewReader(content))
	if err == nil && file.Section(RecordSection) != nil {
		embedded, err := ReadEmbedded(o.Title(), file)
		if err != nil {
			return nil, err
		}
		origin, known, err := originOf(file, embedded)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w: compile it again", o.Title(), err)
		case !known:
			return embedded.allObjects(o.Name, o.Archive), nil
		case origin.Changed == "":
			origin.Name, origin.Archive = o.Name, o.Archive
			return []*LinkedObject{&origin}, nil
		}
		o.Changed = origin.Changed
	}
	kind := objectRecord
	if o.Lazy {
		kind = memberRecord
	}
	if o.Copy = files.Digest(content); c.output.Copies[o.Copy] == nil {
		c.kept, c.output.Copies[o.Copy] = append(c.kept, record{kind, content}), content
	}
	return []*LinkedObject{&o}, nil
}
