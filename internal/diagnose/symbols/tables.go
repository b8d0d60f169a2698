package symbols

import (
	"debug/dwarf"
	"debug/elf"
	"runtime"
)

// EachLineTable visits those of an ELF file, or of the debug file that it names, along with the file that has them.
func EachLineTable(path string, visit func(*elf.File, *dwarf.LineReader)) {
	guarded(func() {
		file := openFile(path)
		if file == nil {
			return
		}
		file = file.debugFile()
		defer runtime.KeepAlive(file)
		info, err := file.DWARF()
		if err != nil {
			return
		}
		for units := info.Reader(); ; units.SkipChildren() {
			unit, err := units.Next()
			if unit == nil || err != nil {
				return
			}
			if rows, err := info.LineReader(unit); rows != nil && err == nil {
				file.mendPaths(unit, rows.Files())
				visit(file.File, rows)
			}
		}
	})
}
