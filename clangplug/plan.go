package clangplug

import (
	"debug/elf"
	"iter"
	"path/filepath"
	"slices"
)

// linkPlan is a link, kept so that it can be done again with other code in the
// objects: the linker's whole command line, and the files that the linker said it read.
// Paths are as the linker spelled them.
type linkPlan struct {
	Linker string `json:"linker"`
	// Folder is the one that the linker ran in.
	Folder string `json:"folder"`
	Steps  []step `json:"steps"`
	// Files are scripts, lists and data.
	Files []carriedFile `json:"files,omitempty"`
	// Emptied are the archives and objects that the command line still leads to,
	// though all that was taken from them is among the steps.
	Emptied []string `json:"emptied,omitempty"`
	// Libraries are the shared ones that are not the system's. They stay where they are.
	Libraries []string `json:"libraries,omitempty"`
	// Content is the digest of the code and data that the link gave.
	Content string `json:"content,omitempty"`
}

// step is an object or any other word of the command line. The objects are in the
// order in which the linker loaded them, which is that of their constructors.
type step struct {
	Word   string      `json:"word,omitempty"`
	Object *linkObject `json:"object,omitempty"`
}

type carriedFile struct {
	Path    string `json:"path"`
	Content []byte `json:"content"`
	// Data is set for an input of the format "binary", whose path makes its symbols.
	Data bool `json:"data,omitempty"`
}

// linkObject is made from one of Module, Link and Content.
type linkObject struct {
	Name    string `json:"name,omitempty"`
	Archive string `json:"archive,omitempty"`
	// Module is the digest of a module.
	Module string `json:"module,omitempty"`
	// Link is the `-r` step that made the object.
	Link *linkPlan `json:"link,omitempty"`
	// Edits were made to its symbols since.
	Edits []symbolEdit `json:"edits,omitempty"`
	// Content is the digest of an object that is linked as it is, and so unchecked.
	Content string `json:"content,omitempty"`
	// Changed says why an object's own bitcode no longer stands for it.
	Changed string `json:"changed,omitempty"`
	// System is set for a start file.
	System bool `json:"system,omitempty"`
	// Lazy is set for a member that is to be linked only if needed.
	Lazy bool `json:"lazy,omitempty"`
}

// title is how messages call the object.
func (o *linkObject) title() string {
	if o.Archive == "" {
		return o.Name
	}
	return filepath.Base(o.Archive) + "(" + filepath.Base(o.Name) + ")"
}

func wordSteps(words ...string) (steps []step) {
	for _, word := range words {
		steps = append(steps, step{Word: word})
	}
	return steps
}

func objectSteps(objects ...*linkObject) (steps []step) {
	for _, object := range objects {
		steps = append(steps, step{Object: object})
	}
	return steps
}

// objects visits the plan's objects, and those that went into them.
func (p *linkPlan) objects() iter.Seq[*linkObject] {
	return func(yield func(*linkObject) bool) { p.visit(yield) }
}

func (p *linkPlan) visit(yield func(*linkObject) bool) bool {
	for _, s := range p.Steps {
		if s.Object != nil && (!yield(s.Object) || (s.Object.Link != nil && !s.Object.Link.visit(yield))) {
			return false
		}
	}
	return true
}

// absolute finds a path from the linker's folder.
func (p *linkPlan) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(p.Folder, path)
}

// namelessLibraries are those without a soname.
func (p *linkPlan) namelessLibraries() []string {
	return slices.DeleteFunc(slices.Clone(p.Libraries), func(path string) bool {
		file, err := elf.Open(p.absolute(path))
		if err != nil {
			return true // the linker will say so
		}
		defer file.Close()
		return soname(file) != ""
	})
}

// libraryFolders are where the shared libraries may find the ones that they need.
func (p *linkPlan) libraryFolders() (folders []string) {
	for _, o := range parseOptions(p.Steps) {
		if o.name == "library-path" || o.name == "rpath-link" {
			for _, folder := range filepath.SplitList(o.value) {
				folders = append(folders, p.absolute(folder))
			}
		}
	}
	for _, library := range p.Libraries {
		folders = append(folders, filepath.Dir(p.absolute(library)))
	}
	return folders
}
