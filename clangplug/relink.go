package clangplug

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/toolchain"
)

// relink does a plan's link again, with the same linker and in a mirror of the files that it read.
type relink struct {
	builder
	code *code
	// compiled is the object of each module, by its digest.
	compiled map[string]string
	scratch  string
	// adapt, if set, may give another object in the place of each that the outermost link takes.
	adapt func(ctx context.Context, o *linkObject, path string) (string, error)
}

// linkCommand is a plan's options, as they are to be now, with words of ours around them.
type linkCommand struct {
	before  []string
	options options
	after   []string
}

func (r relink) run(ctx context.Context, plan *linkPlan, command linkCommand, out string) (err error) {
	linker, err := r.findLinker(plan.Linker)
	if err != nil {
		return err
	}
	m, err := newMirror(r.scratch, plan.Folder)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.remove()) }()
	s := &staging{relink: r, plan: plan, mirror: m}
	words, err := s.words(ctx, command.options.forAnotherLink())
	if err != nil {
		return err
	}
	if words, err = viaResponseFile(r.scratch, slices.Concat(command.before, words, command.after, []string{"-o", absolute(out)})); err != nil {
		return err
	}
	_, err = toolchain.RunIn(ctx, m.path("."), linker, words...)
	return err
}

// findLinker prefers LLVM's own program of that name.
func (b builder) findLinker(name string) (string, error) {
	for _, candidate := range []string{b.Tool(name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return absolute(path), nil
		}
	}
	return "", fmt.Errorf("cannot find the linker %s: install it, or link the program with another", name)
}

// staging lays out the files of one link.
type staging struct {
	relink
	plan   *linkPlan
	mirror *mirror
	// asArchives is set if the link may tell objects by the archives that they came from.
	asArchives bool
	folders    int
}

// words lays out all files, and gives the command line that finds them.
func (s *staging) words(ctx context.Context, all options) (words []string, err error) {
	s.asArchives = all.has("exclude-libs") || len(s.plan.Files) > 0
	moved, aliases := s.movedFiles()
	for i := 0; i < len(all); i++ {
		var next []string
		switch o := all[i]; {
		case o.steps[0].Object != nil:
			together := s.oneArchive(all[i:])
			i += len(together) - 1
			next, err = s.objects(ctx, together)
		case o.name == "library-path":
			next = s.searchFolder(o.value)
		default:
			for _, step := range o.steps {
				next = append(next, moved.Replace(step.Word))
			}
		}
		if err != nil {
			return nil, err
		}
		words = append(words, next...)
	}
	return slices.Concat(words, aliases, s.lastFolders()), s.otherFiles(moved)
}

// movedFiles gives the new place of each file that is named by an absolute path. The symbols of
// a data file are made of its path, so it moves only if it has changed, and then needs aliases.
func (s *staging) movedFiles() (moved *strings.Replacer, aliases []string) {
	paths := slices.Clone(s.plan.Emptied)
	for _, file := range s.plan.Files {
		if file.Data && filepath.IsAbs(file.Path) {
			if now, err := os.ReadFile(file.Path); err == nil && bytes.Equal(now, file.Content) {
				continue
			}
			for _, end := range []string{"start", "end", "size"} {
				aliases = append(aliases, "--defsym="+dataSymbol(file.Path, end)+"="+dataSymbol(s.mirror.path(file.Path), end))
			}
		}
		paths = append(paths, file.Path)
	}
	// Of two paths that begin alike, the longer must be tried first.
	slices.SortFunc(paths, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, path := range paths {
		if filepath.IsAbs(path) {
			pairs = append(pairs, path, s.mirror.path(path))
		}
	}
	return strings.NewReplacer(pairs...), aliases
}

var notInSymbols = regexp.MustCompile(`[^A-Za-z0-9]`)

func dataSymbol(path, end string) string {
	return "_binary_" + notInSymbols.ReplaceAllStringFunc(path, func(c string) string { return strings.Repeat("_", len(c)) }) + "_" + end
}

// otherFiles lays out all that is no object.
func (s *staging) otherFiles(moved *strings.Replacer) (err error) {
	for _, file := range s.plan.Files {
		if !file.Data {
			file.Content = []byte(moved.Replace(string(file.Content)))
		}
		err = errors.Join(err, unlessExists(s.mirror.create(file.Path, file.Content)))
	}
	for _, path := range s.plan.Emptied {
		err = errors.Join(err, unlessExists(s.mirror.create(path, []byte(archiveMagic))))
	}
	for _, path := range s.plan.Libraries {
		err = errors.Join(err, unlessExists(s.mirror.link(path, s.plan.absolute(path))))
	}
	for _, path := range s.plan.namelessLibraries() {
		err = errors.Join(err, unlessExists(s.mirror.link(filepath.Base(path), s.plan.absolute(path))))
	}
	return err
}

// searchFolder stands for one -L.
func (s *staging) searchFolder(folder string) []string {
	if strings.HasPrefix(folder, "=") { // below the sysroot
		return []string{"-L" + folder}
	}
	words := []string{"-L" + s.mirror.path(s.plan.absolute(folder))}
	if isSystemFolder(s.plan.absolute(folder)) {
		words = append(words, "-L"+s.plan.absolute(folder))
	}
	return words
}

// lastFolders serve the files that the linker found without a -L, and the libraries that other libraries need.
func (s *staging) lastFolders() (words []string) {
	add := func(word string) {
		if !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	for _, path := range slices.Concat(s.plan.Libraries, s.plan.Emptied) {
		add("-L" + s.mirror.path(filepath.Dir(s.plan.absolute(path))))
	}
	for _, folder := range s.plan.libraryFolders() {
		if !isSystemFolder(folder) {
			add("-L" + folder)
			add("--rpath-link=" + folder)
		}
	}
	return words
}

// oneArchive gives the first option's object, with those after it that go into one archive with it.
func (s *staging) oneArchive(all options) []*linkObject {
	first := all[0].steps[0].Object
	together := []*linkObject{first}
	for _, o := range all[1:] {
		next := o.steps[0].Object
		if !s.inArchive(first) || next == nil || next.Archive != first.Archive || next.Lazy != first.Lazy {
			break
		}
		together = append(together, next)
	}
	return together
}

func (s *staging) inArchive(o *linkObject) bool { return o.Lazy || (s.asArchives && o.Archive != "") }

// objects lays out one object, or an archive of several.
func (s *staging) objects(ctx context.Context, together []*linkObject) (words []string, err error) {
	for _, o := range together {
		path, err := s.make(ctx, o)
		if err == nil && s.adapt != nil {
			path, err = s.adapt(ctx, o, path)
		}
		if err == nil {
			path, err = s.name(o, path)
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
	archive := s.ownFolder(first.Archive)
	if err := s.mirror.makeFolder(folderOf(archive)); err != nil {
		return nil, err
	}
	if words, err = viaResponseFile(s.scratch, words); err != nil {
		return nil, err
	}
	// Every member that the first link took is taken again, even if the runtime has its symbols too.
	state := "--whole-archive"
	if first.Lazy {
		state = "--no-whole-archive"
	}
	archive = s.mirror.path(archive)
	return []string{"--push-state", state, archive, "--pop-state"}, s.Run(ctx, "llvm-ar", append([]string{"qcs", archive}, words...)...)
}

// name gives an object its old name, by which a script may place its sections.
func (s *staging) name(o *linkObject, path string) (string, error) {
	isFree := o.Archive == "" && !o.Lazy && o.Name != "" && !filepath.IsAbs(o.Name) && !slices.Contains(s.plan.Emptied, o.Name)
	if isFree && s.mirror.link(o.Name, path) == nil {
		return o.Name, nil
	}
	name := s.ownFolder(o.Name)
	return s.mirror.path(name), s.mirror.link(name, path)
}

// ownFolder is a path with the same base name, and that nothing else has.
func (s *staging) ownFolder(name string) string {
	if s.folders++; name == "" {
		name = "unnamed"
	}
	return fmt.Sprintf("/.sanshift/%d/%s", s.folders, filepath.Base(name))
}

// make gives the file that takes an object's place.
func (r relink) make(ctx context.Context, o *linkObject) (path string, err error) {
	switch {
	case o.Module != "":
		path = r.compiled[o.Module]
	case o.Link != nil:
		path, err = r.joinAgain(ctx, o.Link)
	case r.code.contents[o.Content] == nil:
		return "", fmt.Errorf("the copy of %s is missing: link again, and keep the section %s", o.title(), recordSection)
	default:
		if path, err = writeTemp(r.scratch, "*.o", r.code.contents[o.Content]); err == nil && !o.System {
			err = markUnchecked(path, o)
		}
	}
	if err != nil {
		return "", err
	}
	return r.edited(ctx, path, o.Edits, r.scratch)
}

// joinAgain does a `-r` step.
func (r relink) joinAgain(ctx context.Context, plan *linkPlan) (string, error) {
	out, err := writeTemp(r.scratch, "*.o", nil)
	if err != nil {
		return "", err
	}
	command := linkCommand{options: parseOptions(plan.Steps).withSymbols()}
	// Joining some of their pieces early would put the counters and their notes out of step. gold lacks the option.
	if !strings.Contains(filepath.Base(plan.Linker), "gold") {
		command.after = []string{"--unique"}
	}
	r.adapt = nil
	return out, r.run(ctx, plan, command, out)
}
