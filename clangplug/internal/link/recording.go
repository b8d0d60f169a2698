package link

import (
	"debug/elf"
	"iter"
	"path/filepath"
	"slices"
)

// Recording is a link, kept so that it can be done again with other code in the
// objects: the linker's whole command line, and the files that the linker said it read.
// Paths are as the linker spelled them.
type Recording struct {
	Linker string `json:"linker"`
	// Folder is the one that the linker ran in.
	Folder string `json:"folder"`
	Args   []Arg  `json:"args"`
	// Files are scripts, lists and data.
	Files []savedFile `json:"files,omitempty"`
	// Emptied are the archives and objects that the command line still leads to,
	// though all that was taken from them is among the args.
	Emptied []string `json:"emptied,omitempty"`
	// Libraries are the shared ones that are not the system's. They stay where they are.
	Libraries []string `json:"libraries,omitempty"`
	// Digest is the digest of the code and data that the link gave.
	Digest string `json:"digest,omitempty"`
}

// Arg is an object or any other word of the command line. The objects are in the
// order in which the linker loaded them, which is that of their constructors.
type Arg struct {
	Word   string        `json:"word,omitempty"`
	Object *LinkedObject `json:"object,omitempty"`
}

type savedFile struct {
	Path    string `json:"path"`
	Content []byte `json:"content"`
	// Data is set for an input of the format "binary", whose path makes its symbols.
	Data bool `json:"data,omitempty"`
}

// LinkedObject is made from one of Module, Link and Content.
type LinkedObject struct {
	Name    string `json:"name,omitempty"`
	Archive string `json:"archive,omitempty"`
	// Module is the digest of a module.
	Module string `json:"module,omitempty"`
	// Link is the `-r` step that made the object.
	Link *Recording `json:"link,omitempty"`
	// Edits were made to its symbols since.
	Edits []SymbolEdit `json:"edits,omitempty"`
	// Copy is the digest of an object that is linked as it is, and so unchecked.
	Copy string `json:"copy,omitempty"`
	// Changed says why an object's own bitcode no longer stands for it.
	Changed string `json:"changed,omitempty"`
	// System is set for a start file.
	System bool `json:"system,omitempty"`
	// Lazy is set for a member that is to be linked only if needed.
	Lazy bool `json:"lazy,omitempty"`
}

// Title is how messages call the object.
func (o *LinkedObject) Title() string {
	if o.Archive == "" {
		return o.Name
	}
	return filepath.Base(o.Archive) + "(" + filepath.Base(o.Name) + ")"
}

func WordArgs(words ...string) (args []Arg) {
	for _, word := range words {
		args = append(args, Arg{Word: word})
	}
	return args
}

func objectArgs(objects ...*LinkedObject) (args []Arg) {
	for _, object := range objects {
		args = append(args, Arg{Object: object})
	}
	return args
}

// Objects visits the recording's objects, and those that went into them.
func (r *Recording) Objects() iter.Seq[*LinkedObject] {
	return func(yield func(*LinkedObject) bool) { r.visit(yield) }
}

func (r *Recording) visit(yield func(*LinkedObject) bool) bool {
	for _, arg := range r.Args {
		if arg.Object != nil && (!yield(arg.Object) || (arg.Object.Link != nil && !arg.Object.Link.visit(yield))) {
			return false
		}
	}
	return true
}

// Absolute finds a path from the linker's folder.
func (r *Recording) Absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(r.Folder, path)
}

// LibrariesWithoutSoname are those without a soname.
func (r *Recording) LibrariesWithoutSoname() []string {
	return slices.DeleteFunc(slices.Clone(r.Libraries), func(path string) bool {
		file, err := elf.Open(r.Absolute(path))
		if err != nil {
			return true // the linker will say so
		}
		defer file.Close()
		return Soname(file) != ""
	})
}

// LibraryFolders are where the shared libraries may find the ones that they need.
func (r *Recording) LibraryFolders() (folders []string) {
	for _, o := range ParseCommandLine(r.Args) {
		if o.name == "library-path" || o.name == "rpath-link" {
			for _, folder := range filepath.SplitList(o.value) {
				folders = append(folders, r.Absolute(folder))
			}
		}
	}
	for _, library := range r.Libraries {
		folders = append(folders, filepath.Dir(r.Absolute(library)))
	}
	return folders
}
