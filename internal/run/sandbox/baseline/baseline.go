// Package baseline remembers how a tree of private files stood at a snapshot, and puts it back after an input.
//
// The input has had its way with the tree, so any folder may now be a link to anywhere. Every walk therefore goes from
// the top down, and enters a name only once it has seen that to be a folder.
package baseline

import (
	"errors"
	"iter"
	"maps"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrDiffers is the result of a comparison that has found something to undo.
var ErrDiffers = errors.New("the files have changed")

// errSpoilt is the cause when the files cannot be put back under the processes that use them.
var errSpoilt = errors.New("the files cannot be put back")

// What a tree may take over from its origin is bounded, since each restoring looks at all of it.
const (
	maxAdopted = 512
	// originShare is the part of the limit on writing that it may fill.
	originShare = 2
)

// Tree says where the files lie. The descriptors stay the caller's.
type Tree struct {
	// Path is where the program sees the top.
	Path string
	// Live is the top as the program sees it, and Own has only what is private: an overlay, and its upper layer.
	// With no overlay they are the same.
	Live, Own int
	// HasOrigin is set if what is not private shows through from Path as we see it.
	HasOrigin bool
	// IsShared is set for a folder that others use too. Only the names that Claim was given are ours.
	IsShared bool
	// IsTold is set if Touch hears of every change, so that nothing else has to be looked at.
	IsTold bool
	// Input is the path of a file that is written anew for each input.
	Input string
	// Limit is how many bytes may be written.
	Limit int64
}

// Baseline is one state of a tree.
type Baseline struct {
	*Tree
	top *node
	// What has been taken over from the origin.
	adopted      int
	adoptedBytes int64
}

// Take records the tree as it stands.
func (t *Tree) Take() (*Baseline, error) {
	return (&Baseline{Tree: t, top: &node{isTouched: true}}).Retake()
}

// Retake records it anew, and shares with the old state what cannot have changed.
func (b *Baseline) Retake() (*Baseline, error) {
	next := *b
	var err error
	next.top, err = b.capture(".", b.top, b.HasOrigin)
	return &next, err
}

// capture gives nil for a name that is absent. The node before is nil if the name is new.
func (b *Baseline) capture(name string, before *node, mayMerge bool) (*node, error) {
	if b.IsTold && before != nil && !before.isTouched {
		return before, nil
	}
	status, exists, err := look(b.Own, name)
	if !exists {
		return nil, err
	}
	n, err := read(b.Own, name, &status)
	if err != nil {
		return nil, err
	}
	n.stamp = stampOf(&status)
	n.isTouched = before == nil || before.isTouched
	if !n.isFolder() {
		return n, nil
	}
	n.isMerged = mayMerge && (name == "." || !hidesOrigin(b.Own, name)) && b.originIsFolder(name)
	var known map[string]*node
	if before != nil {
		known = before.children
	}
	names, err := b.namesIn(name, known)
	for _, child := range names {
		if err == nil && !b.isInput(path.Join(name, child)) {
			n.children[child], err = b.capture(path.Join(name, child), known[child], n.isMerged)
		}
	}
	return n, err
}

func (b *Baseline) namesIn(folder string, known map[string]*node) (names []string, err error) {
	if !b.IsShared || folder != "." {
		return list(b.Own, folder)
	}
	for name := range known {
		names = append(names, name)
	}
	return names, nil
}

func (t *Tree) isInput(name string) bool { return t.Input != "" && path.Join(t.Path, name) == t.Input }

func (t *Tree) originIsFolder(name string) bool {
	status, exists, _ := look(unix.AT_FDCWD, path.Join(t.Path, name)) // what we cannot see, the program cannot either
	return exists && status.Mode&unix.S_IFMT == unix.S_IFDIR
}

// Forget says that nothing has been touched so far.
func (b *Baseline) Forget() { b.top.setTouched(false) }

// Touch says that a path, which is relative to the top, may change from now on, with all that lies below it.
func (b *Baseline) Touch(name string) {
	n := b.top
	for part := range strings.SplitSeq(name, "/") {
		n.isTouched = true
		if part != "." {
			if n = n.children[part]; n == nil {
				return
			}
		}
	}
	n.setTouched(true)
}

// Claim makes a name in a shared folder ours. It must not exist yet.
func (b *Baseline) Claim(name string) {
	if !b.Owns(name) {
		b.top.children[name] = nil
	}
}

// Claimed are the names in a shared folder that are ours.
func (b *Baseline) Claimed() iter.Seq[string] { return maps.Keys(b.top.children) }

// Owns reports whether a name in a shared folder is ours.
func (b *Baseline) Owns(name string) bool {
	_, isClaimed := b.top.children[name]
	return isClaimed
}

// DiscardAllBut removes all that is ours at the top of the tree, but for what another state, which may be nil, owns.
func (b *Baseline) DiscardAllBut(other *Baseline) error {
	names, err := b.namesIn(".", b.top.children)
	for _, name := range names {
		if other == nil || !other.Owns(name) {
			err = errors.Join(err, Remove(b.Live, name))
		}
	}
	return err
}

// Options are the terms of one restoring.
type Options struct {
	// DistrustsTimes has every file's content compared, since a mapping changes that without changing its times.
	DistrustsTimes bool
	// OnlyCompares changes nothing, and fails with ErrDiffers. The times of folders do not count.
	OnlyCompares bool
	// Pinned are the paths that processes hold open. To replace one would part it from its descriptor.
	Pinned []string
}

// Restore puts the tree back. After an error other than ErrDiffers it must not be used again.
func (b *Baseline) Restore(o Options) error {
	_, err := restoring{b, o}.restore(".", b.top)
	return err
}
