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

// fingerprintSection holds one line of JSON for each shape. Only `-r` args pass it on.
const (
	fingerprintSection = ".sanshift.fingerprint"
	shfExclude         = elf.SectionFlag(0x80000000)
)

// fingerprint is an object as it was when we made it. Tools such as objcopy change an
// object and not its bitcode, and the shape shows what they did.
type fingerprint struct {
	// Modules are the digests of all that it carries.
	Modules []string `json:"modules"`
	// Link is the `-r` step that made it, which has joined the Covers fingerprints before this one.
	Link     *Recording `json:"link,omitempty"`
	Replaces int        `json:"replaces,omitempty"`
	// Digest is the digest of its code and data.
	Digest  string        `json:"digest"`
	Symbols []symbolEntry `json:"symbols"`
}

type symbolEntry struct {
	Name string `json:"n"`
	// Location tells the symbol whatever its name: where it is defined, or else first used.
	Location   string      `json:"l"`
	Undefined  bool        `json:"u,omitempty"`
	Bind       elf.SymBind `json:"b,omitempty"`
	Visibility elf.SymVis  `json:"v,omitempty"`
}

// sourceLocation is the location of the symbols that name source files.
const sourceLocation = "source"

// AddFingerprint adds its shape to an object that carries bitcode. The recording is that of a `-r` step.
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
	// Assembly that we wrote comes without one, so a shape means that the file is not new.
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

// readFingerprints gives more than one if another program than ours has joined objects.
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

// ContentDigest is the digest of a file's code and data. It leaves out what stripping changes, and
// the loader's tables, which an installation may edit.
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

// fingerprintOf gives the content and symbols that an object has now. Neither depends on
// the numbers of sections and symbols, or on debug information, which stripping changes.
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
		if location = files.Digest([]byte(location))[:12]; kind == elf.STT_FILE {
			location = sourceLocation
		}
		f.Symbols = append(f.Symbols, symbolEntry{symbol.Name, location, symbol.Section == elf.SHN_UNDEF, elf.ST_BIND(symbol.Info), elf.ST_VISIBILITY(symbol.Other)})
	}
	return f, err
}

// firstUses gives a location that refers to each symbol, by the symbol's number.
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

// originOf says how to make an object again from the bitcode that it carries, or that this cannot
// be done. That is not known for an object without a shape.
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
		origin = LinkedObject{Link: &Recording{Linker: llvmLinker, Folder: "/", Args: WordArgs("-r")}}
		for _, f := range fingerprints {
			piece := f.origin()
			origin.Link.Args = append(origin.Link.Args, Arg{Object: &piece})
		}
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

// origin is the object before any edit.
func (f fingerprint) origin() LinkedObject {
	switch {
	case f.Link != nil:
		return LinkedObject{Link: f.Link}
	case len(f.Modules) == 1:
		return LinkedObject{Module: f.Modules[0]}
	}
	// Several of our assembly files were assembled as one.
	recording := &Recording{Linker: llvmLinker, Folder: "/", Args: WordArgs("-r")}
	for _, module := range f.Modules {
		recording.Args = append(recording.Args, Arg{Object: &LinkedObject{Module: module}})
	}
	return LinkedObject{Link: recording}
}
