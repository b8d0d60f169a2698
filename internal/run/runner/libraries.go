package runner

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
)

// libraries is where the program's shared libraries lie.
type libraries struct {
	// folders are searched in this order.
	folders []string
	// unpacked holds the bundle's copies, and originals are the same files among the folders, if all are there.
	unpacked  string
	originals []bundle.Source
	// ofVariant are those that were linked for one variant, by its name.
	ofVariant map[string][]string
}

func (h *Host) unpackLibraries() error {
	if len(h.Spec.Bundle.Libraries) == 0 {
		return nil
	}
	folder, temporary, err := h.Spec.Bundle.UnpackLibraries()
	h.libraries.unpacked, h.Reporter.HasTemporaryModules = folder, temporary
	if temporary {
		h.OnClose(func() error { return os.RemoveAll(folder) })
	}
	return err
}

// searchPath prefers the originals for as long as they stay the same, since a library may look for files beside itself.
func (l *libraries) searchPath(v *traits.Variant) []string {
	changed := func(s bundle.Source) bool { return bundle.SourceOf(s.Path) != s }
	switch {
	case l.unpacked == "" || l.folders == nil:
		return l.folders
	case v == variants.Inspector:
		return slices.Concat([]string{filepath.Join(l.unpacked, bundle.InspectedLibraries), l.unpacked}, l.folders)
	case l.ofVariant[v.Name] != nil:
		return slices.Concat([]string{filepath.Join(l.unpacked, v.Name), l.unpacked}, l.folders)
	case l.originals == nil || slices.ContainsFunc(l.originals, changed):
		return slices.Concat([]string{l.unpacked}, l.folders)
	default:
		return l.folders
	}
}
