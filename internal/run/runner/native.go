package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/traits"
)

// native launches a variant as an executable of its own.
type native struct{ host *Host }

func (native) signals() (cancel, stall unix.Signal) { return abi.SignalCancel, 33 }

func (n native) symbolFile(v *traits.Variant) string {
	if path := n.host.unpacked[v.Name]; path != "" || !n.host.Spec.Has(v) {
		return path
	}
	file, err := n.host.executable(v.Name)
	if err != nil {
		return "" // its frames keep their offsets
	}
	return linkTo(int(file.Fd()))
}

func (n native) command(l launch) (c launchCommand, err error) {
	h := n.host
	// A debugger needs a file with a name, and so does a stock sanitizer that symbolizes by itself.
	c.argv = h.Spec.Argv
	if l.debugger != nil || (l.variant.Stock != nil && !l.captured) {
		c.path, err = h.unpackToDisk(l.variant.Name)
	} else {
		c.path, err = h.pass(l, l.variant.Name, abi.FDExecutable)
	}
	if err != nil {
		return c, err
	}
	env, forLoader := h.environment(l)
	env, forLoader = h.configureStockHandlers(l, env, forLoader)
	if l.debugger != nil { // it reorders the variables, so the variant could not tell which to drop
		c.path, c.argv = l.debugger[0], slices.Concat(l.debugger, []string{c.path}, h.Spec.Argv[1:])
	} else {
		// The variant drops them by filling their place with entries of two words each.
		forLoader = append(forLoader, []string{"__SANSHIFT_PAD="}[:len(forLoader)%2]...)
		h.block.Mailboxes[l.mailbox].ExtraEnv = uint32(len(forLoader))
	}
	c.env = append(env, forLoader...)
	return c, nil
}

// open gives the variants the links by which they find the program's file, and each other.
func (n native) open() error {
	h := n.host
	path, err := h.Spec.Bundle.Path()
	if err != nil {
		return fmt.Errorf("cannot find the bundle's path: %w: mount /proc", err)
	}
	own := h.Spec.Bundle.OwnPath(path)
	h.links = []uintptr{h.holdOpen(own), h.holdOpen(path), h.blockFile.Fd()}
	for mailbox := range h.block.Paths {
		h.setPaths(mailbox, func(i int) string { return linkTo(int(h.links[i])) })
	}
	if folders := slices.Concat(h.Spec.Bundle.OriginFolders(own), h.Spec.Bundle.LibraryPath); len(folders) > 0 {
		h.libraries.folders = slices.Concat(filepath.SplitList(h.Spec.Getenv("LD_LIBRARY_PATH")), folders)
	}
	h.libraries.originals, h.libraries.ofVariant = h.Spec.Bundle.LibrariesIn(h.libraries.folders), h.Spec.Bundle.OracleLibraries
	return nil
}

// noFile stands for a descriptor that is not open.
const noFile = ^uintptr(0)

// holdOpen gives noFile for one that has just been deleted.
func (h *Host) holdOpen(path string) uintptr {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return noFile
	}
	h.OnClose(func() error { return unix.Close(fd) })
	return uintptr(fd)
}

// setPaths takes the path to each of the links.
func (h *Host) setPaths(mailbox int, pathTo func(link int) string) {
	paths := &h.block.Paths[mailbox]
	*paths = abi.Paths{}
	for i, to := range [][]byte{paths.Program[:], paths.Bundle[:], paths.Block[:]} {
		if h.links[i] != noFile {
			copy(to, pathTo(i))
		}
	}
}

// linkTo is how another process reaches one of our descriptors.
func linkTo(fd int) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd) }
