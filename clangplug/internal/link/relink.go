package link

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// Relinker repeats a recorded link with other code in its objects. It runs the same linker, in a fake root that holds
// the files which the first link read.
type Relinker struct {
	LLVM     *toolchain.Toolchain
	Embedded *Embedded
	// Compiled is the path of each module's new object, by the module's digest.
	Compiled map[string]string
	Scratch  string
	// MarkUnchecked is called with the copy of each object that has no bitcode and is not a start file.
	MarkUnchecked func(path string, o *LinkedObject) error
	// Substitute, if set, sees each object of the final link, and returns the path to link in its place.
	Substitute func(ctx context.Context, o *LinkedObject, path string) (string, error)
}

// Invocation is the command line of a repeated link: the recorded one, changed as need be, between arguments of ours.
type Invocation struct {
	Before []string
	Line   CommandLine
	After  []string
}

// Run links out.
func (r Relinker) Run(ctx context.Context, recording *Recording, command Invocation, out string) (err error) {
	linker, err := FindLinker(r.LLVM, recording.Linker)
	if err != nil {
		return err
	}
	root, err := files.NewFakeRoot(r.Scratch, recording.Folder)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Remove()) }()
	s := &staging{Relinker: r, link: recording, root: root}
	words, err := s.words(ctx, command.Line.withoutOutputs())
	if err != nil {
		return err
	}
	if words, err = files.ViaResponseFile(r.Scratch, slices.Concat(command.Before, words, command.After, []string{"-o", files.Absolute(out)})); err != nil {
		return err
	}
	_, err = toolchain.RunIn(ctx, root.Path("."), linker, words...)
	return err
}

// FindLinker looks in LLVM's own folder first, and then on the PATH.
func FindLinker(llvm *toolchain.Toolchain, name string) (string, error) {
	for _, candidate := range []string{llvm.Tool(name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return files.Absolute(path), nil
		}
	}
	return "", fmt.Errorf("cannot find the linker %s: install it, or link the program with another", name)
}

// staging fills the fake root for one link.
type staging struct {
	Relinker
	link *Recording
	root *files.FakeRoot
	// asArchives is set if a script or --exclude-libs may refer to objects by their archive. Members are then packed
	// into an archive of the old name again.
	asArchives bool
	folders    int
}

// words puts all files in place, and returns the command line that finds them.
func (s *staging) words(ctx context.Context, line CommandLine) (words []string, err error) {
	s.asArchives = line.Has("exclude-libs") || len(s.link.Files) > 0
	moved, aliases := s.movedFiles()
	for i := 0; i < len(line); i++ {
		var next []string
		switch o := line[i]; {
		case o.args[0].Object != nil:
			together := s.sameArchive(line[i:])
			i += len(together) - 1
			next, err = s.placeObjects(ctx, together)
		case o.name == "library-path":
			next = s.searchFolder(o.value)
		default:
			for _, arg := range o.args {
				next = append(next, moved.Replace(arg.Word))
			}
		}
		if err != nil {
			return nil, err
		}
		words = append(words, next...)
	}
	return slices.Concat(words, aliases, s.lastFolders()), s.placeOtherFiles(moved)
}

// movedFiles returns a replacer that redirects absolute paths into the fake root. The symbols of a data file are
// derived from its path. So a data file is redirected only if the original has changed, and aliases then restore the
// old symbols.
func (s *staging) movedFiles() (moved *strings.Replacer, aliases []string) {
	paths := slices.Clone(s.link.Emptied)
	for _, file := range s.link.Files {
		if file.Data && filepath.IsAbs(file.Path) {
			if now, err := os.ReadFile(file.Path); err == nil && bytes.Equal(now, file.Content) {
				continue
			}
			for _, end := range []string{"start", "end", "size"} {
				aliases = append(aliases, "--defsym="+dataSymbol(file.Path, end)+"="+dataSymbol(s.root.Path(file.Path), end))
			}
		}
		paths = append(paths, file.Path)
	}
	// Of two paths that begin alike, the longer must be tried first.
	slices.SortFunc(paths, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, path := range paths {
		if filepath.IsAbs(path) {
			pairs = append(pairs, path, s.root.Path(path))
		}
	}
	return strings.NewReplacer(pairs...), aliases
}

var notInSymbols = regexp.MustCompile(`[^A-Za-z0-9]`)

func dataSymbol(path, end string) string {
	return "_binary_" + notInSymbols.ReplaceAllStringFunc(path, func(c string) string { return strings.Repeat("_", len(c)) }) + "_" + end
}

// placeOtherFiles puts scripts, data, empty archives and shared libraries in place.
func (s *staging) placeOtherFiles(moved *strings.Replacer) (err error) {
	for _, file := range s.link.Files {
		if !file.Data {
			file.Content = []byte(moved.Replace(string(file.Content)))
		}
		err = errors.Join(err, files.UnlessExists(s.root.Create(file.Path, file.Content)))
	}
	for _, path := range s.link.Emptied {
		err = errors.Join(err, files.UnlessExists(s.root.Create(path, []byte(files.ArchiveMagic))))
	}
	for _, path := range s.link.Libraries {
		err = errors.Join(err, files.UnlessExists(s.root.Symlink(path, s.link.Absolute(path))))
	}
	for _, path := range s.link.LibrariesWithoutSoname() {
		err = errors.Join(err, files.UnlessExists(s.root.Symlink(filepath.Base(path), s.link.Absolute(path))))
	}
	return err
}

// searchFolder redirects one -L into the fake root. A system folder is searched in its real place too.
func (s *staging) searchFolder(folder string) []string {
	if strings.HasPrefix(folder, "=") { // below the sysroot
		return []string{"-L" + folder}
	}
	words := []string{"-L" + s.root.Path(s.link.Absolute(folder))}
	if files.IsSystemFolder(s.link.Absolute(folder)) {
		words = append(words, "-L"+s.link.Absolute(folder))
	}
	return words
}

// lastFolders adds search folders for the files that the first link found without a -L, and for the libraries that
// other libraries need.
func (s *staging) lastFolders() (words []string) {
	add := func(word string) {
		if !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	for _, path := range slices.Concat(s.link.Libraries, s.link.Emptied) {
		add("-L" + s.root.Path(filepath.Dir(s.link.Absolute(path))))
	}
	for _, folder := range s.link.LibraryFolders() {
		if !files.IsSystemFolder(folder) {
			add("-L" + folder)
			add("--rpath-link=" + folder)
		}
	}
	return words
}

// sameArchive returns the line's first object, with those after it that belong in the same archive.
func (s *staging) sameArchive(line CommandLine) []*LinkedObject {
	first := line[0].args[0].Object
	together := []*LinkedObject{first}
	for _, o := range line[1:] {
		next := o.args[0].Object
		if !s.inArchive(first) || next == nil || next.Archive != first.Archive || next.Lazy != first.Lazy {
			break
		}
		together = append(together, next)
	}
	return together
}

func (s *staging) inArchive(o *LinkedObject) bool { return o.Lazy || (s.asArchives && o.Archive != "") }

// placeObjects puts one object in place, or an archive of several, and returns the arguments that link it.
func (s *staging) placeObjects(ctx context.Context, together []*LinkedObject) (words []string, err error) {
	for _, o := range together {
		path, err := s.rebuild(ctx, o)
		if err == nil && s.Substitute != nil {
			path, err = s.Substitute(ctx, o, path)
		}
		if err == nil {
			path, err = s.restoreName(o, path)
		}
		if err != nil {
			return nil, err
		}
		words = append(words, path)
	}
	first := together[0]
	if !s.inArchive(first) {
		return words, nil
	}
	archive := s.uniquePath(first.Archive)
	if err := s.root.MakeFolder(files.FolderOf(archive)); err != nil {
		return nil, err
	}
	if words, err = files.ViaResponseFile(s.Scratch, words); err != nil {
		return nil, err
	}
	// Every member that the first link took is taken again, even if the runtime has its symbols too.
	state := "--whole-archive"
	if first.Lazy {
		state = "--no-whole-archive"
	}
	archive = s.root.Path(archive)
	return []string{"--push-state", state, archive, "--pop-state"}, s.LLVM.Run(ctx, "llvm-ar", append([]string{"qcs", archive}, words...)...)
}

// restoreName links an object under its old name, since a linker script may select sections by file name.
func (s *staging) restoreName(o *LinkedObject, path string) (string, error) {
	isFree := o.Archive == "" && !o.Lazy && o.Name != "" && !filepath.IsAbs(o.Name) && !slices.Contains(s.link.Emptied, o.Name)
	if isFree && s.root.Symlink(o.Name, path) == nil {
		return o.Name, nil
	}
	name := s.uniquePath(o.Name)
	return s.root.Path(name), s.root.Symlink(name, path)
}

// uniquePath is a new path in the fake root with the same base name.
func (s *staging) uniquePath(name string) string {
	s.folders++
	return fmt.Sprintf("/.sanshift/%d/%s", s.folders, filepath.Base(cmp.Or(name, "unnamed")))
}

// rebuild makes the file that takes an object's place, and returns its path.
func (r Relinker) rebuild(ctx context.Context, o *LinkedObject) (path string, err error) {
	switch {
	case o.Module != "":
		path = r.Compiled[o.Module]
	case o.Link != nil:
		path, err = r.repeatPartialLink(ctx, o.Link)
	case r.Embedded.Copies[o.Copy] == nil:
		return "", fmt.Errorf("the copy of %s is missing: link again, and keep the section %s", o.Title(), RecordSection)
	default:
		if path, err = files.WriteTemp(r.Scratch, "*.o", r.Embedded.Copies[o.Copy]); err == nil && !o.System {
			err = r.MarkUnchecked(path, o)
		}
	}
	if err != nil {
		return "", err
	}
	return ApplyEdits(ctx, r.LLVM, path, o.Edits, r.Scratch)
}

// repeatPartialLink returns the path of the new output of a -r link.
func (r Relinker) repeatPartialLink(ctx context.Context, recording *Recording) (string, error) {
	out, err := files.WriteTemp(r.Scratch, "*.o", nil)
	if err != nil {
		return "", err
	}
	command := Invocation{Line: ParseCommandLine(recording.Args).WithSymbols()}
	// Without --unique, this link would merge some sections of edge counters early, and their order would no longer
	// match that of their line notes. gold lacks the option.
	if !strings.Contains(filepath.Base(recording.Linker), "gold") {
		command.After = []string{"--unique"}
	}
	r.Substitute = nil
	return out, r.Run(ctx, recording, command, out)
}
