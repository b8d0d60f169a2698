package link

import (
	"cmp"
	"debug/elf"
	"path/filepath"
	"strings"
)

// withOrigin expands $ORIGIN as the dynamic loader does.
func withOrigin(text, origin string) string {
	return strings.NewReplacer("$ORIGIN", origin, "${ORIGIN}", origin).Replace(text)
}

// RunPath lists the folders of DT_RPATH and DT_RUNPATH, with the origin in the place of $ORIGIN.
func RunPath(file *elf.File, origin string) []string {
	old, _ := file.DynString(elf.DT_RPATH)
	current, _ := file.DynString(elf.DT_RUNPATH)
	return filepath.SplitList(withOrigin(strings.Join(append(old, current...), ":"), origin))
}

// Soname is empty for a library that has none.
func Soname(file *elf.File) string {
	names, _ := file.DynString(elf.DT_SONAME)
	return cmp.Or(names...)
}
