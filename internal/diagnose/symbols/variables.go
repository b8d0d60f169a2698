package symbols

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"path/filepath"
)

// The operations by which DWARF gives a variable a fixed address: at once, or as an index into .debug_addr.
const (
	opAddr  = 0x03
	opAddrx = 0xa1
)

// Variable finds the global variable around an address, and gives its name as the Function. Each unit has to be read for
// that, unless the caller knows the variable's source file.
func (m *Module) Variable(address uint64, source string) (v Location) {
	if s := m.symbolAt(address); s != nil {
		v.Function, address, source = Demangle(s.Name), s.Value, cmp.Or(source, s.file)
	}
	if m.units != nil {
		guarded(func() { v.File, v.Line = m.units.definitionAt(address, source) })
	}
	return v
}

func (all *units) definitionAt(address uint64, source string) (file string, line int) {
	var head *dwarf.Entry
	isSourceKnown := source == ""
	for reader := all.data.Reader(); ; {
		entry, err := reader.Next()
		switch {
		case (entry == nil || err != nil) && isSourceKnown:
			return "", 0
		case entry == nil || err != nil: // the file was compiled under another name
			return all.definitionAt(address, "")
		case entry.Tag == dwarf.TagCompileUnit:
			head = entry
			if name, _ := entry.Val(dwarf.AttrName).(string); source != "" && filepath.Base(name) != filepath.Base(source) {
				reader.SkipChildren()
			} else {
				isSourceKnown = true
			}
		case entry.Tag == dwarf.TagVariable && head != nil && all.addressOf(entry, head, reader.AddressSize()) == address:
			// A static member of a class has its line at its declaration.
			if declaration, ok := entry.Val(dwarf.AttrSpecification).(dwarf.Offset); ok && entry.Val(dwarf.AttrDeclLine) == nil {
				reader.Seek(declaration)
				entry, _ = reader.Next() // the caller guards against damage
			}
			u := &unit{entry: head}
			all.readLines(u)
			return pathOf(u.files[number(entry, dwarf.AttrDeclFile, 0)]), number(entry, dwarf.AttrDeclLine, 0)
		}
	}
}

// addressOf gives 0 for a variable that has no fixed one.
func (all *units) addressOf(variable, unit *dwarf.Entry, size int) uint64 {
	expression, _ := variable.Val(dwarf.AttrLocation).([]byte)
	if len(expression) < 2 || (expression[0] != opAddr && expression[0] != opAddrx) {
		return 0
	}
	word := expression[1:]
	if expression[0] == opAddrx {
		index, _ := binary.Uvarint(word)
		word = all.file.section(".debug_addr")[number(unit, dwarf.AttrAddrBase, 0)+int(index)*size:]
	}
	if size == 4 {
		return uint64(all.file.ByteOrder.Uint32(word))
	}
	return all.file.ByteOrder.Uint64(word)
}
