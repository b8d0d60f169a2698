package link

import (
	"debug/elf"
	"path/filepath"
	"slices"
)

// Recording is a recorded link: the linker's whole command line, and the files that the linker said it read. That is
// enough to repeat it with other code in the objects. Paths are as the linker printed them.
type Recording struct {
	Linker string `json:"linker"`
	// Folder is the one that the linker ran in.
	Folder string `json:"folder"`
	Args   []Arg  `json:"args"`
	// Files are copies of linker scripts, symbol lists and data files.
	Files []savedFile `json:"files,omitempty"`
	// Emptied are archives and objects that the command line still leads to, as by -l or a script. All that the
	// linker took from them is among Args already, so a repeated link finds empty archives at these paths.
	Emptied []string `json:"emptied,omitempty"`
	// Libraries are the shared libraries that are not the system's. They are not copied.
	Libraries []string `json:"libraries,omitempty"`
	// HasRuntime is set if the link also had a sanitizer's runtime or libFuzzer, which is not recorded.
	HasRuntime bool `json:"has_runtime,omitempty"`
	// Fuzzer is the one that SANSHIFT_ENGINE named.
	Fuzzer string `json:"engine,omitempty"`
	// Digest is the output's [ContentDigest], which shows whether it was patched later.
	Digest string `json:"digest,omitempty"`
}

// Arg is either an object or any other word of a command line. Objects stand in the order in which the linker loaded
// them, because that decides the order of their constructors.
type Arg struct {
	Word   string        `json:"word,omitempty"`
	Object *LinkedObject `json:"object,omitempty"`
}

type savedFile struct {
	Path    string `json:"path"`
	Content []byte `json:"content"`
	// Data is set for an input of `--format binary`. The linker derives symbol names from such a file's path.
	Data bool `json:"data,omitempty"`
}

// LinkedObject is an object that a link has loaded, and says how to make it again. Exactly one of Module, Link and
// Copy is set.
type LinkedObject struct {
	Name    string `json:"name,omitempty"`
	Archive string `json:"archive,omitempty"`
	// Module is the digest of the bitcode to compile.
	Module string `json:"module,omitempty"`
	// Link is the partial link (-r) to repeat.
	Link *Recording `json:"link,omitempty"`
	// Edits are what objcopy has done to its symbols since it was made.
	Edits []SymbolEdit `json:"edits,omitempty"`
	// Copy is a key of [Embedded.Copies]. Such an object is linked as it is, and so has no checks.
	Copy string `json:"copy,omitempty"`
	// Changed says why the object was copied although it has bitcode.
	Changed string `json:"changed,omitempty"`
	// System is set for a start file, such as crt1.o.
	System bool `json:"system,omitempty"`
	// Lazy is set for an archive's member that the linker is to take only if it needs it.
	Lazy bool `json:"lazy,omitempty"`
}

// Title is the object's name in messages, such as "libz.a(crc32.o)".
func (o *LinkedObject) Title() string {
	if o.Archive == "" {
		return o.Name
	}
	return filepath.Base(o.Archive) + "(" + filepath.Base(o.Name) + ")"
}

// WordArgs makes an Arg of each word.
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

// Objects lists the link's objects, including those inside partial links.
func (r *Recording) Objects() (objects []*LinkedObject) {
	for _, arg := range r.Args {
		if arg.Object != nil {
			objects = append(objects, arg.Object)
			if arg.Object.Link != nil {
				objects = append(objects, arg.Object.Link.Objects()...)
			}
		}
	}
	return objects
}

// Absolute resolves a path against the linker's working folder.
func (r *Recording) Absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(r.Folder, path)
}

// LibrariesWithoutSoname lists those that a program would need by the path on its command line.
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
