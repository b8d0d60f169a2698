package baseline

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// restoring finds changes in the private layer, and undoes them through the live tree, as the program could itself. An overlay
// must not be changed in any other way. So what an input has changed of the origin stays private, and gets its old content.
type restoring struct {
	*Baseline
	Options
}

// restore reports whether it has made or removed the name, which changes the time of its folder.
func (r restoring) restore(name string, n *node) (isRenewed bool, err error) {
	if r.IsTold && n != nil && !n.isTouched {
		return false, nil
	}
	now, exists, err := look(r.Own, name)
	switch {
	case err != nil || (n == nil && !exists):
		return false, err
	case n == nil:
		return true, r.remove(name)
	case !exists || r.isAnother(name, n, &now):
		return true, r.replace(name, n)
	case n.isFolder():
		return false, r.restoreFolder(name, n, &now)
	case n.stamp.vouchesFor(&now) && (!r.DistrustsTimes || n.kind() != unix.S_IFREG):
		return false, nil
	case n.kind() == unix.S_IFREG:
		return false, r.restoreFile(name, n, &now)
	}
	present, err := read(r.Own, name, &now)
	if err != nil || !bytes.Equal(present.content, n.content) || !n.hasStatus(&now) || now.Mtim != n.status.Mtim {
		return true, r.replace(name, n)
	}
	n.stamp = stampOf(&now)
	return false, nil
}

// isAnother reports whether a different entry has taken the node's name.
func (r restoring) isAnother(name string, n *node, now *unix.Stat_t) bool {
	switch {
	case now.Mode&unix.S_IFMT != n.kind():
		return true
	case n.stamp.inode != 0:
		return n.stamp.inode != now.Ino || (!n.isFolder() && now.Nlink > n.stamp.links)
	case n.isFolder():
		return hidesOrigin(r.Own, name)
	default:
		return now.Nlink > 1
	}
}

func (r restoring) remove(name string) error {
	if r.OnlyCompares {
		return ErrDiffers
	}
	return Remove(r.Live, name)
}

func (r restoring) replace(name string, n *node) error {
	if r.OnlyCompares {
		return ErrDiffers
	}
	whole := path.Join(r.Path, name)
	if name == "." || slices.ContainsFunc(r.Pinned, func(p string) bool { return p == whole || strings.HasPrefix(p, whole+"/") }) {
		return fmt.Errorf("%w: %s is in use", errSpoilt, whole)
	}
	if err := r.adoptAll(name, n); err != nil {
		return err
	}
	if err := Remove(r.Live, name); err != nil {
		return err
	}
	return cmp.Or(n.create(r.Live, name), r.restamp(name, n, true))
}

func (r restoring) restamp(name string, n *node, withChildren bool) error {
	now, _, err := look(r.Own, name)
	n.stamp = stampOf(&now)
	for child, below := range n.children {
		if withChildren && below != nil && err == nil {
			err = r.restamp(path.Join(name, child), below, true)
		}
	}
	return err
}

// unlock gives us the rights to an entry that the input may have taken away.
func (r restoring) unlock(name string, now *unix.Stat_t, rights uint32) error {
	if now.Mode&rights == rights || os.Geteuid() == 0 {
		return nil
	}
	now.Mode |= rights
	return unix.Fchmodat(r.Live, name, now.Mode&0o7777, 0)
}

func (r restoring) restoreFile(name string, n *node, now *unix.Stat_t) error {
	present, err := read(r.Own, name, now)
	hasContent := err == nil && bytes.Equal(present.content, n.content)
	switch {
	case hasContent && n.hasStatus(now) && now.Mtim == n.status.Mtim && len(present.attributes)+len(n.attributes) == 0:
		n.stamp = stampOf(now)
		return nil
	case r.OnlyCompares:
		return ErrDiffers
	}
	if err = r.unlock(name, now, 0o600); err == nil && !hasContent {
		err = with(r.Live, name, unix.O_WRONLY, n.writeContent)
	}
	return cmp.Or(err, n.setAttributes(r.Live, name, now), r.restamp(name, n, false))
}

func (r restoring) restoreFolder(name string, n *node, now *unix.Stat_t) error {
	isOurs := !r.IsShared || name != "."
	mayDiffer := isOurs && !n.stamp.vouchesFor(now)
	if mayDiffer {
		if r.OnlyCompares && !n.hasStatus(now) {
			return ErrDiffers
		}
		if err := r.removeOrAdoptNew(name, n, now); err != nil {
			return err
		}
	}
	for child, below := range n.children {
		isRenewed, err := r.restore(path.Join(name, child), below)
		if err != nil {
			return err
		}
		mayDiffer = mayDiffer || (isRenewed && isOurs)
		if !isOurs && below == nil {
			delete(n.children, child)
		}
	}
	switch {
	case !mayDiffer || r.OnlyCompares:
		return nil
	case now.Mtim == n.status.Mtim && now.Ctim.Nano() == n.stamp.changed && n.hasStatus(now) && !r.hasChangedSince(name, now):
		n.stamp = stampOf(now)
		return nil
	default:
		return cmp.Or(n.setAttributes(r.Live, name, now), r.restamp(name, n, false))
	}
}

func (r restoring) hasChangedSince(name string, before *unix.Stat_t) bool {
	now, _, err := look(r.Own, name)
	return err != nil || now.Mtim != before.Mtim
}

// removeOrAdoptNew deals with the names in a folder that the baseline does not know.
func (r restoring) removeOrAdoptNew(folder string, n *node, now *unix.Stat_t) error {
	if !r.OnlyCompares && now.Mode&0o700 != 0o700 && !n.hasStatus(now) {
		if err := r.unlock(folder, now, 0o700); err != nil {
			return err
		}
	}
	names, err := list(r.Own, folder)
	for _, child := range names {
		name := path.Join(folder, child)
		if _, isKnown := n.children[child]; isKnown || err != nil || (r.isInput(name) && r.canTakeInput(name)) {
			continue
		}
		var original *node
		if n.isMerged && !r.isInput(name) {
			original, err = r.adopt(name)
		}
		if original != nil {
			n.children[child] = original
		} else if err == nil {
			err = r.remove(name)
		}
	}
	return err
}

func (r restoring) canTakeInput(name string) bool {
	now, exists, err := look(r.Own, name)
	return err == nil && (!exists || (now.Mode&(unix.S_IFMT|0o600) == unix.S_IFREG|0o600 && now.Nlink == 1))
}

// adopt reads an entry of the origin, or gives nil if there is none.
func (r restoring) adopt(name string) (*node, error) {
	whole := path.Join(r.Path, name)
	status, exists, err := look(unix.AT_FDCWD, whole)
	if !exists {
		return nil, err
	}
	r.adopted++
	if status.Mode&unix.S_IFMT == unix.S_IFREG {
		r.adoptedBytes += status.Size
	}
	if r.adopted > maxAdopted || r.adoptedBytes > r.Limit/originShare {
		return nil, fmt.Errorf("%w: inputs have changed too much", errSpoilt)
	}
	n, err := read(unix.AT_FDCWD, whole, &status)
	n.isMerged = n.isFolder()
	return n, err
}

// adoptAll completes a node with all of the origin that shows through it.
func (r restoring) adoptAll(name string, n *node) error {
	if n == nil || !n.isMerged {
		return nil
	}
	n.isMerged = false
	names, err := list(unix.AT_FDCWD, path.Join(r.Path, name))
	for _, child := range names {
		if _, isKnown := n.children[child]; !isKnown && err == nil && !r.isInput(path.Join(name, child)) {
			n.children[child], err = r.adopt(path.Join(name, child))
		}
		if err == nil {
			err = r.adoptAll(path.Join(name, child), n.children[child])
		}
	}
	return err
}
