package clangplug

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// shapeSection holds one line of JSON for each shape. Only `-r` steps pass it on.
const (
	shapeSection = ".sanshift.shape"
	shfExclude   = elf.SectionFlag(0x80000000)
)

// shape is an object as it was when we made it. Tools such as objcopy change an
// object and not its bitcode, and the shape shows what they did.
type shape struct {
	// Modules are the digests of all that it carries.
	Modules []string `json:"modules"`
	// Link is the `-r` step that made it, which has joined the Covers shapes before this one.
	Link   *linkPlan `json:"link,omitempty"`
	Covers int       `json:"covers,omitempty"`
	// Content is the digest of its code and data.
	Content string        `json:"content"`
	Symbols []shapeSymbol `json:"symbols"`
}

type shapeSymbol struct {
	Name string `json:"n"`
	// Place tells the symbol whatever its name: where it is defined, or else first used.
	Place      string      `json:"p"`
	Undefined  bool        `json:"u,omitempty"`
	Bind       elf.SymBind `json:"b,omitempty"`
	Visibility elf.SymVis  `json:"v,omitempty"`
}

// sourcePlace is the place of the symbols that name source files.
const sourcePlace = "source"

// noteShape adds its shape to an object that carries bitcode. The plan is that of a `-r` step.
func noteShape(path string, plan *linkPlan) error {
	file, err := elf.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	carried, err := readCode(path, file)
	if err != nil || (len(carried.modules) == 0 && plan == nil) {
		return err
	}
	earlier, err := readShapes(file)
	// Assembly that we wrote comes without one, so a shape means that the file is not new.
	if err != nil || (len(earlier) > 0 && plan == nil) {
		return err
	}
	s, err := measure(file)
	if err != nil {
		return err
	}
	s.Modules, s.Link, s.Covers = carried.digests(), plan, len(earlier)
	line, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return appendSection(path, shapeSection, shfExclude, append(line, '\n'))
}

// readShapes gives more than one if another program than ours has joined objects.
func readShapes(file *elf.File) (shapes []shape, err error) {
	text, err := joinedSections(file, shapeSection)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(text) {
		var s shape
		if err := json.Unmarshal(line, &s); err != nil || s.Covers < 0 || s.Covers > len(shapes) {
			return nil, errors.New("its section " + shapeSection + " is damaged")
		}
		shapes = append(shapes[:len(shapes)-s.Covers], s)
	}
	return shapes, nil
}

// contentOf is the digest of a file's code and data. It leaves out what stripping changes, and
// the loader's tables, which an installation may edit.
func contentOf(file *elf.File) (string, error) {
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
		contents = append(contents, digest(fmt.Append(nil, section.Name, section.Size, section.Flags&(elf.SHF_WRITE|elf.SHF_EXECINSTR)), data))
	}
	slices.Sort(contents)
	return digest([]byte(strings.Join(contents, ""))), nil
}

// measure gives the content and symbols that an object has now. Neither depends on
// the numbers of sections and symbols, or on debug information, which stripping changes.
func measure(file *elf.File) (s shape, err error) {
	if s.Content, err = contentOf(file); err != nil {
		return s, err
	}
	names, counts := make([]string, len(file.Sections)), map[string]int{}
	for i, section := range file.Sections {
		names[i] = fmt.Sprint(section.Name, " ", counts[section.Name])
		counts[section.Name]++
	}
	uses, err := firstUses(file, names)
	symbols, _ := file.Symbols()
	for i, symbol := range symbols {
		place, kind := uses[uint32(i+1)], elf.ST_TYPE(symbol.Info)
		if symbol.Section != elf.SHN_UNDEF {
			place = fmt.Sprint(symbol.Section, symbol.Value, symbol.Size)
			if symbol.Section < elf.SHN_LORESERVE && int(symbol.Section) < len(names) {
				place = fmt.Sprint(names[symbol.Section], " ", symbol.Value, symbol.Size)
			}
		}
		if place == "" || symbol.Name == "" || kind == elf.STT_SECTION || strings.HasPrefix(symbol.Name, ".L") {
			continue
		}
		if place = digest([]byte(place))[:12]; kind == elf.STT_FILE {
			place = sourcePlace
		}
		s.Symbols = append(s.Symbols, shapeSymbol{symbol.Name, place, symbol.Section == elf.SHN_UNDEF, elf.ST_BIND(symbol.Info), elf.ST_VISIBILITY(symbol.Other)})
	}
	return s, err
}

// firstUses gives a place that refers to each symbol, by the symbol's number.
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
func originOf(file *elf.File, carried *code) (origin linkObject, known bool, err error) {
	shapes, err := readShapes(file)
	var covered []string
	for _, s := range shapes {
		covered = append(covered, s.Modules...)
	}
	if err != nil || len(shapes) == 0 || !slices.Equal(covered, carried.digests()) {
		return origin, false, err
	}
	now, err := measure(file)
	if err != nil {
		return origin, false, err
	}
	origin, changed := shapes[0].origin(), ""
	switch {
	case len(shapes) > 1:
		origin = linkObject{Link: &linkPlan{Linker: llvmLinker, Folder: "/", Steps: wordSteps("-r")}}
		for _, s := range shapes {
			piece := s.origin()
			origin.Link.Steps = append(origin.Link.Steps, step{Object: &piece})
		}
		origin.Edits, changed = editsByName(shapes, now.Symbols)
	case now.Content != shapes[0].Content:
		changed = "its code or data is not what was compiled"
	default:
		origin.Edits, changed = editsByPlace(shapes[0].Symbols, now.Symbols)
	}
	if changed != "" {
		origin = linkObject{Changed: changed}
	}
	return origin, true, nil
}

// origin is the object before any edit.
func (s shape) origin() linkObject {
	switch {
	case s.Link != nil:
		return linkObject{Link: s.Link}
	case len(s.Modules) == 1:
		return linkObject{Module: s.Modules[0]}
	}
	// Several of our assembly files were assembled as one.
	plan := &linkPlan{Linker: llvmLinker, Folder: "/", Steps: wordSteps("-r")}
	for _, module := range s.Modules {
		plan.Steps = append(plan.Steps, step{Object: &linkObject{Module: module}})
	}
	return linkObject{Link: plan}
}
