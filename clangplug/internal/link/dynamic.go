package link

import (
	"cmp"
	"debug/elf"
	"path/filepath"
	"strings"
)

func withOrigin(text, origin string) string {
	return strings.NewReplacer("$ORIGIN", origin, "${ORIGIN}", origin).Replace(text)
}

func RunPath(file *elf.File, origin string) []string {
	old, _ := file.DynString(elf.DT_RPATH)
	current, _ := file.DynString(elf.DT_RUNPATH)
	return filepath.SplitList(withOrigin(strings.Join(append(old, current...), ":"), origin))
}

func Soname(file *elf.File) string {
	names, _ := file.DynString(elf.DT_SONAME)
	return cmp.Or(names...)
}
