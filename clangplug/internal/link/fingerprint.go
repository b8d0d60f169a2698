package link

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
)

// fingerprintSection holds one line of JSON for each fingerprint. It is marked SHF_EXCLUDE, so partial links keep it
// and final links drop it.
const (
	fingerprintSection = ".sanshift.fingerprint"
	shfExclude         = elf.SectionFlag(0x80000000)
)

// fingerprint describes an object as it was when sanshift-cc wrote it. Tools such as objcopy change an object's
// machine code and symbols, but not its bitcode. Comparing the object with its fingerprint shows what they did.
type fingerprint struct {
	// Modules are the digests of the object's modules.
	Modules []string `json:"modules"`
	// Link is the partial link that made the object, if any. The output of such a link also inherits the fingerprints
	// of its inputs, and Replaces says how many of the lines before this one those are.
	Link     *Recording `json:"link,omitempty"`
	Replaces int        `json:"replaces,omitempty"`
	// Digest is the object's ContentDigest.
	Digest  string        `json:"digest"`
	Symbols []symbolEntry `json:"symbols"`
}

type symbolEntry struct {
	Name string `json:"n"`
	// Location identifies the symbol even if it is renamed. It is a hash of where the symbol is defined or, if it is
	// undefined, of its first relocation.
	Location   string      `json:"l"`
	Undefined  bool        `json:"u,omitempty"`
	Bind       elf.SymBind `json:"b,omitempty"`
	Visibility elf.SymVis  `json:"v,omitempty"`
}

// sourceLocation is the Location of all STT_FILE symbols.
const sourceLocation = "source"

// AddFingerprint adds its fingerprint to an object that has bitcode. The recording is nil, except after a partial
// link.
func AddFingerprint(path string, recording *Recording) error {
	file, err := elf.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	embedded, err := ReadEmbedded(path, file)
	if err != nil || (len(embedded.Modules) == 0 && recording == nil) {
		return err
	}
	earlier, err := readFingerprints(file)
	// A compile's output has no fingerprint yet. If this file has one, the compile did not write it.
	if err != nil || (len(earlier) > 0 && recording == nil) {
		return err
	}
	f, err := fingerprintOf(file)
	if err != nil {
		return err
	}
	f.Modules, f.Link, f.Replaces = embedded.digests(), recording, len(earlier)
	line, err := json.Marshal(f)
	if err != nil {
		return err
	}
	return appendSection(path, fingerprintSection, shfExclude, append(line, '\n'))
}

// readFingerprints gives more than one if a linker has joined objects without sanshift-cc, as in a plain `ld -r`.
func readFingerprints(file *elf.File) (fingerprints []fingerprint, err error) {
	text, err := joinedSections(file, fingerprintSection)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(text) {
		var f fingerprint
		if err := json.Unmarshal(line, &f); err != nil || f.Replaces < 0 || f.Replaces > len(fingerprints) {
			return nil, errors.New("its section " + fingerprintSection + " is damaged")
		}
		fingerprints = append(fingerprints[:len(fingerprints)-f.Replaces], f)
	}
	return fingerprints, nil
}

// ContentDigest is the digest of a file's code and data. It ignores what stripping changes, and the dynamic loader's
// tables, which an install step may edit.
func ContentDigest(file *elf.File) (string, error) {
	var contents []string
	for _, section := range file.Sections {
		holdsContent := slices.Contains([]elf.SectionType{elf.SHT_PROGBITS, elf.SHT_NOBITS, elf.SHT_INIT_ARRAY, elf.SHT_FINI_ARRAY}, section.Type)
		if !holdsContent || section.Flags&elf.SHF_ALLOC == 0 || section.Size == 0 || section.Name == ".eh_frame" || section.Name == ".interp" {
			continue
		}
		var data []byte
		if section.Type != elf.SHT_NOBITS {
			var err error
			if data, err = section.Data(); err != nil {
				return "", err
			}
		}
		contents = append(contents, files.Digest(fmt.Append(nil, section.Name, section.Size, section.Flags&(elf.SHF_WRITE|elf.SHF_EXECINSTR)), data))
	}
	slices.Sort(contents)
	return files.Digest([]byte(strings.Join(contents, ""))), nil
}

// fingerprintOf describes an object as it is now. The result depends neither on the numbering of sections and symbols
// nor on debug information, because stripping changes those.
func fingerprintOf(file *elf.File) (f fingerprint, err error) {
	if f.Digest, err = ContentDigest(file); err != nil {
		return f, err
	}
	names, counts := make([]string, len(file.Sections)), map[string]int{}
	for i, section := range file.Sections {
		names[i] = fmt.Sprint(section.Name, " ", counts[section.Name])
		counts[section.Name]++
	}
	uses, err := firstUses(file, names)
	symbols, _ := file.Symbols()
	for i, symbol := range symbols {
		location, kind := uses[uint32(i+1)], elf.ST_TYPE(symbol.Info)
		if symbol.Section != elf.SHN_UNDEF {
			location = fmt.Sprint(symbol.Section, symbol.Value, symbol.Size)
			if symbol.Section < elf.SHN_LORESERVE && int(symbol.Section) < len(names) {
				location = fmt.Sprint(names[symbol.Section], " ", symbol.Value, symbol.Size)
			}
		}
		if location == "" || symbol.Name == "" || kind == elf.STT_SECTION || strings.HasPrefix(symbol.Name, ".L") {
			continue
		}
		location = files.Digest([]byte(location))[:12]
		if kind == elf.STT_FILE {
			location = sourceLocation
		}
		f.Symbols = append(f.Symbols, symbolEntry{symbol.Name, location, symbol.Section == elf.SHN_UNDEF, elf.ST_BIND(symbol.Info), elf.ST_VISIBILITY(symbol.Other)})
	}
	return f, err
}

// firstUses describes the first relocation that refers to each symbol, by the symbol's index.
func firstUses(file *elf.File, names []string) (map[uint32]string, error) {
	uses := map[uint32]string{}
	for _, section := range file.Sections {
		if section.Type != elf.SHT_RELA || int(section.Info) >= len(names) || file.Sections[section.Info].Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		data, err := section.Data()
		if err != nil {
			return nil, err
		}
		for size := binary.Size(elf.Rela64{}); len(data) >= size; data = data[size:] {
			if symbol := elf.R_SYM64(binary.LittleEndian.Uint64(data[8:])); uses[symbol] == "" {
				uses[symbol] = fmt.Sprint("use in ", names[section.Info], " ", binary.LittleEndian.Uint64(data))
			}
		}
	}
	return uses, nil
}

// originOf says how to make an object again from its bitcode, or in Changed why that cannot be done. Neither is known
// unless fingerprints cover all its modules. They do not if the object was a temporary file of a compile-and-link
// command, or if another tool assembled the output of `sanshift-cc -S`.
func originOf(file *elf.File, embedded *Embedded) (origin LinkedObject, known bool, err error) {
	fingerprints, err := readFingerprints(file)
	var covered []string
	for _, f := range fingerprints {
		covered = append(covered, f.Modules...)
	}
	if err != nil || len(fingerprints) == 0 || !slices.Equal(covered, embedded.digests()) {
		return origin, false, err
	}
	now, err := fingerprintOf(file)
	if err != nil {
		return origin, false, err
	}
	origin, changed := fingerprints[0].origin(), ""
	switch {
	case len(fingerprints) > 1:
		origin = partialLink(fingerprints, fingerprint.origin)
		origin.Edits, changed = editsByName(fingerprints, now.Symbols)
	case now.Digest != fingerprints[0].Digest:
		changed = "its code or data is not what was compiled"
	default:
		origin.Edits, changed = editsByLocation(fingerprints[0].Symbols, now.Symbols)
	}
	if changed != "" {
		origin = LinkedObject{Changed: changed}
	}
	return origin, true, nil
}

// origin says how to make the object as it was before any edit.
func (f fingerprint) origin() LinkedObject {
	switch {
	case f.Link != nil:
		return LinkedObject{Link: f.Link}
	case len(f.Modules) == 1:
		return LinkedObject{Module: f.Modules[0]}
	}
	// Several of our assembly files were assembled as one.
	return partialLink(f.Modules, func(digest string) LinkedObject { return LinkedObject{Module: digest} })
}

// partialLink describes an object that a plain `ld -r` makes of the pieces.
func partialLink[Piece any](pieces []Piece, describe func(Piece) LinkedObject) LinkedObject {
	recording := &Recording{Linker: llvmLinker, Folder: "/", Args: WordArgs("-r")}
	for _, piece := range pieces {
		recording.Args = append(recording.Args, Arg{Object: new(describe(piece))})
	}
	return LinkedObject{Link: recording}
}
