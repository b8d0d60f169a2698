package symbols

import (
	"bytes"
	"debug/dwarf"
	"encoding/binary"
	"path"
)

// The library joins a file's name in DWARF 5 to its folder even if it is absolute, and no
// relative folder to the compiler's. So that one table is read here.

// mendPaths corrects the names of a unit's files.
func (f *mappedFile) mendPaths(unit *dwarf.Entry, files []*dwarf.LineFile) {
	h := lineTableHeader{rest: f.section(".debug_line")[number(unit, dwarf.AttrStmtList, 0):], order: f.ByteOrder}
	h.texts = map[uint64][]byte{formStrp: f.section(".debug_str"), formLineStrp: f.section(".debug_line_str")}
	for i, path := range h.paths() {
		files[i].Name = path
	}
}

// lineTableHeader is the unread rest of a line table's header. Reading past its end panics.
type lineTableHeader struct {
	rest       []byte
	order      binary.ByteOrder
	offsetSize int
	// texts are the sections that a form points into.
	texts map[uint64][]byte
}

// The forms that the table can have, and the kinds of content that matter.
const (
	formData2, formData4, formData8, formString, formBlock, formData1 = 0x05, 0x06, 0x07, 0x08, 0x09, 0x0b
	formStrp, formUdata, formData16, formLineStrp                     = 0x0e, 0x0f, 0x1e, 0x1f

	contentPath, contentFolder = 1, 2
)

var formSizes = map[uint64]int{formData1: 1, formData2: 2, formData4: 4, formData8: 8, formData16: 16}

func (h *lineTableHeader) take(size int) (taken []byte) {
	taken, h.rest = h.rest[:size], h.rest[size:]
	return taken
}

func (h *lineTableHeader) fixed(size int) uint64 {
	switch taken := h.take(size); size {
	case 1:
		return uint64(taken[0])
	case 2:
		return uint64(h.order.Uint16(taken))
	case 4:
		return uint64(h.order.Uint32(taken))
	default:
		return h.order.Uint64(taken)
	}
}

func (h *lineTableHeader) varying() uint64 {
	value, size := binary.Uvarint(h.rest)
	h.take(max(size, 1))
	return value
}

func (h *lineTableHeader) value(form uint64) (text string, number uint64) {
	switch form {
	case formString:
		return string(bytes.TrimSuffix(h.take(bytes.IndexByte(h.rest, 0)+1), []byte{0})), 0
	case formStrp, formLineStrp:
		text, _, _ := bytes.Cut(h.texts[form][h.fixed(h.offsetSize):], []byte{0})
		return string(text), 0
	case formUdata:
		return "", h.varying()
	case formBlock:
		h.take(int(h.varying()))
		return "", 0
	default:
		return "", h.fixed(formSizes[form])
	}
}

// list reads the folders, or the files that lie in them.
func (h *lineTableHeader) list(folders []string) (paths []string) {
	formats := make([][2]uint64, h.fixed(1))
	for i := range formats {
		formats[i] = [2]uint64{h.varying(), h.varying()}
	}
	for count := min(h.varying(), uint64(len(h.rest))); count > 0; count-- {
		name, folder := "", uint64(0)
		for _, format := range formats {
			switch text, number := h.value(format[1]); format[0] {
			case contentPath:
				name = text
			case contentFolder:
				folder = number
			}
		}
		switch {
		case path.IsAbs(name):
		case folders != nil:
			name = path.Join(folders[folder], name)
		case paths != nil: // the first folder is the compiler's own
			name = path.Join(paths[0], name)
		}
		paths = append(paths, path.Clean(name))
	}
	return paths
}

// paths gives those of the line table's files, or nil before DWARF 5.
func (h *lineTableHeader) paths() []string {
	const wideMark, fieldsBeforeOpcodes = 0xffffffff, 5
	h.offsetSize = 4
	if h.fixed(4) == wideMark {
		h.offsetSize = 8
		h.take(8)
	}
	if h.fixed(2) < 5 {
		return nil
	}
	h.take(2 + h.offsetSize + fieldsBeforeOpcodes)
	h.take(int(h.fixed(1)) - 1)
	return h.list(h.list(nil))
}
