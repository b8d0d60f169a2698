package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
)

// place is where the program seems to lie, and where its shared libraries do.
type place struct {
	// folders are searched in this order.
	folders []string
	// unpacked holds the bundle's copies, and originals are the same files among the folders, if all are there.
	unpacked  string
	temporary bool
	originals []bundle.Source
	// ownLibraries are those that were linked for one variant.
	ownLibraries map[string][]string
}

// openPlace gives the variants the links by which they find the program's file, and each other.
func (h *Host) openPlace() error {
	if len(h.Bundle.Libraries) > 0 {
		folder, temporary, err := h.Bundle.UnpackLibraries()
		if err != nil {
			return err
		}
		if h.place.unpacked, h.place.temporary = folder, temporary; temporary {
			h.OnClose(func() error { return os.RemoveAll(folder) })
		}
	}
	if h.Bundle.Emulated() { // QEMU sees to the rest
		return nil
	}
	path, err := h.Bundle.Path()
	if err != nil {
		return fmt.Errorf("cannot find the bundle's path: %w: mount /proc", err)
	}
	own, links := h.Bundle.OwnPath(path), &h.block.Paths
	h.holdOpen(&links.Program, own)
	h.holdOpen(&links.Bundle, path)
	copy(links.Block[:], linkTo(int(h.blockFile.Fd())))
	if folders := slices.Concat(h.Bundle.OriginFolders(own), h.Bundle.LibraryPath); len(folders) > 0 {
		h.place.folders = slices.Concat(filepath.SplitList(h.Getenv("LD_LIBRARY_PATH")), folders)
	}
	h.place.originals, h.place.ownLibraries = h.Bundle.LibrariesIn(h.place.folders), h.Bundle.OracleLibraries
	return nil
}

// holdOpen leaves the link empty for a file that has just been deleted.
func (h *Host) holdOpen(link *[32]byte, path string) {
	if fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
		h.OnClose(func() error { return unix.Close(fd) })
		copy(link[:], linkTo(fd))
	}
}

// linkTo is how another process reaches one of our descriptors.
func linkTo(fd int) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd) }

// libraryPath prefers the originals for as long as they stay the same, since a library may look for files beside itself.
func (p *place) libraryPath(v *traits.Variant) []string {
	changed := func(s bundle.Source) bool { return bundle.SourceOf(s.Path) != s }
	switch {
	case p.unpacked == "" || p.folders == nil:
		return p.folders
	case v == variants.Inspector:
		return slices.Concat([]string{filepath.Join(p.unpacked, bundle.InspectedLibraries), p.unpacked}, p.folders)
	case p.ownLibraries[v.Name] != nil:
		return slices.Concat([]string{filepath.Join(p.unpacked, v.Name), p.unpacked}, p.folders)
	case p.originals == nil || slices.ContainsFunc(p.originals, changed):
		return slices.Concat([]string{p.unpacked}, p.folders)
	default:
		return p.folders
	}
}
